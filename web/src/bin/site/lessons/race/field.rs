//! How far each run of a race has got, and whose turn is next.

use flatlab_web::lessons::race::{Arrival, Leg, METHODS, Picture, Scene, Standing};

use super::saved;

/// A run's legs take turns with the other runs': its first is number `place`, and so on round the field.
pub struct Field {
    pub scene: Scene,
    /// The race before any training, once a worker has described it.
    start: Option<Picture>,
    standings: Vec<Option<Standing>>,
    /// While the race is paused, only the turns before this are taken.
    allowed: usize,
}

impl Field {
    /// From where the tab last had this race, or from its start.
    pub fn resumed(scene: Scene) -> Self {
        let places = 0..METHODS.len() * scene.seeds as usize;
        let standings = places.map(|place| saved::load(&scene, place)).collect();
        Self { scene, start: None, standings, allowed: 0 }
    }

    pub fn forget(&self) {
        (0..self.standings.len()).for_each(|place| _ = saved::forget(place));
    }

    /// The number of each unfinished run's next turn.
    fn turns(&self) -> impl Iterator<Item = usize> {
        let turn = |(place, standing): (usize, &Option<Standing>)| match standing {
            Some(it) if it.checkpoint.is_empty() => None,
            Some(it) => Some(it.run.history.len() * self.standings.len() + place),
            None => Some(place),
        };
        self.standings.iter().enumerate().filter_map(turn)
    }

    /// Allows every run a stride or, since a ResNet's takes seconds, only the one that is furthest behind.
    pub fn step(&mut self) {
        let round = if self.scene.shape.is_some() { self.standings.len() } else { 1 };
        let next = self.turns().min().unwrap_or(0).max(self.allowed);
        self.allowed = (next + 1).next_multiple_of(round);
    }

    /// The leg that is furthest behind, of the runs that are not `under_way`, with its strides. Before
    /// any, one of no strides fetches the race's start.
    pub fn next(&self, is_playing: bool, under_way: &[usize]) -> Option<(Leg, u32)> {
        let (count, race) = (self.standings.len(), self.scene.clone());
        let is_free = |turn: &usize| !under_way.contains(&(turn % count));
        let turn = self.turns().filter(is_free).min().filter(|&it| is_playing || it < self.allowed);
        match turn.map(|it| it % count) {
            Some(place) => Some((Leg { race, place, from: self.standings[place].clone() }, 1)),
            None if self.start.is_none() && under_way.is_empty() => {
                Some((Leg { race, place: 0, from: None }, 0))
            }
            None => None,
        }
    }

    pub fn arrive(&mut self, place: usize, Arrival { standing, start }: Arrival) {
        self.start = Some(start);
        if standing.run.epoch() > 0 || standing.run.has_diverged {
            saved::save(&self.scene, place, &standing);
            self.standings[place] = Some(standing);
        }
    }

    pub fn picture(&self) -> Option<Picture> {
        let mut picture = self.start.clone()?;
        for (run, standing) in picture.runs.iter_mut().zip(&self.standings) {
            standing.as_ref().inspect(|it| run.clone_from(&it.run));
        }
        Some(picture)
    }
}
