//! Shares a race's legs out among workers, one for each core.
//!
//! A worker gets its next leg as it reports its last. No timer is involved, so a hidden tab races on.

use flatlab_web::lessons::{Picture, Request, Scene, race};
use js_sys::Date;
use leptos::prelude::*;
use wasm_bindgen::JsValue;

use super::field::Field;
use crate::connection::{Connection, Reply, stopped};

const FASHION_PNGS: [&str; 2] = ["fashion/train.png", "fashion/test.png"];
/// Each worker holds its own copy of the engine, which a phone has to find memory for.
const MOST_WORKERS: usize = 6;
/// Drawing takes a core from the workers, so while they are busy it waits this long between pictures.
const REDRAW_MS: f64 = 300.0;

/// A leg that is under way.
struct Job {
    /// Which [`State::round`] it belongs to.
    round: u32,
    place: usize,
    began: f64,
}

#[derive(Default)]
struct Worker {
    connection: Option<Connection>,
    job: Option<Job>,
    /// It gets no more legs until the race starts again.
    has_failed: bool,
}

struct State {
    field: Field,
    /// Counts the fresh starts, so that a leg of an earlier one is dropped.
    round: u32,
    workers: Vec<Worker>,
    drawn_at: f64,
}

#[derive(Clone, Copy)]
pub struct Crew {
    state: StoredValue<State, LocalStorage>,
    playing: RwSignal<bool>,
    /// The race so far.
    pub picture: RwSignal<Option<race::Picture>>,
    /// Why it has stopped.
    pub problem: RwSignal<Option<String>>,
    /// Whether any leg is under way.
    pub is_busy: RwSignal<bool>,
    /// How long the race has lately waited for each leg.
    pub seconds_a_leg: RwSignal<f64>,
}

impl Crew {
    pub fn new(scene: Memo<race::Scene>, playing: RwSignal<bool>) -> Self {
        let cores = (window().navigator().hardware_concurrency() as usize).clamp(1, MOST_WORKERS);
        let workers = (0..cores).map(|_| Worker::default()).collect();
        let field = Field::resumed(scene.get_untracked());
        let crew = Self {
            state: StoredValue::new_local(State { field, round: 0, workers, drawn_at: 0.0 }),
            playing,
            picture: RwSignal::new(None),
            problem: RwSignal::new(None),
            is_busy: RwSignal::new(true),
            seconds_a_leg: RwSignal::new(0.0),
        };
        Effect::watch(move || scene.get(), move |scene, _, _| crew.restart(scene.clone()), false);
        Effect::watch(move || playing.track(), move |(), _, _| crew.deal(), true);
        crew
    }

    fn restart(self, scene: race::Scene) {
        self.state.update_value(|state| {
            state.field.forget();
            state.workers.iter_mut().for_each(|it| it.has_failed = false);
            (state.field, state.round) = (Field::resumed(scene), state.round + 1);
        });
        self.problem.set(None);
        self.picture.set(None);
        self.deal();
    }

    pub fn reset(self) {
        self.restart(self.state.with_value(|it| it.field.scene.clone()));
    }

    pub fn step(self) {
        self.state.update_value(|it| it.field.step());
        self.deal();
    }

    /// Gives each idle worker a leg, while there are any, and shows the race if it is time to.
    fn deal(self) {
        let mut state = self.state.write_value();
        let State { field, round, workers, drawn_at } = &mut *state;
        let pngs = FASHION_PNGS.into_iter().filter(|_| field.scene.shape.is_none());
        while let Some(idle) = workers.iter().position(|it| it.job.is_none() && !it.has_failed) {
            let jobs = workers.iter().flat_map(|it| &it.job).filter(|it| it.round == *round);
            let under_way = Vec::from_iter(jobs.map(|it| it.place));
            let next = field.next(self.playing.get_untracked(), &under_way);
            let Some((leg, frame)) = next.filter(|_| self.problem.read_untracked().is_none())
            else {
                break;
            };
            let (worker, place) = (&mut workers[idle], leg.place);
            if worker.connection.is_none() {
                worker.connection = Connection::open(move |reply| self.receive(idle, reply));
            }
            let request = Request { frame, ..Request::of(Scene::Race(leg.into()), 0.0) };
            match Connection::send(&worker.connection, &request, pngs.clone().map(JsValue::from)) {
                Ok(()) => worker.job = Some(Job { round: *round, place, began: Date::now() }),
                Err(cause) => self.problem.set(Some(stopped(cause))),
            }
        }
        let is_busy = workers.iter().any(|it| it.job.is_some());
        let is_first = self.picture.read_untracked().is_none();
        if !is_busy || is_first || Date::now() - *drawn_at > REDRAW_MS {
            self.picture.set(field.picture());
            *drawn_at = Date::now();
        }
        self.is_busy.maybe_update(|it| std::mem::replace(it, is_busy) != is_busy);
    }

    fn receive(self, worker: usize, reply: Result<Reply, String>) {
        let mut state = self.state.write_value();
        let State { field, round, workers, .. } = &mut *state;
        let busy = workers.iter().filter(|it| it.job.is_some()).count();
        let job = workers[worker].job.take().filter(|it| it.round == *round);
        if reply.is_err() {
            workers[worker] = Worker { has_failed: true, ..Worker::default() };
        }
        match (job, reply) {
            (Some(job), Ok(Ok(Picture::Race(arrival)))) => {
                let seconds = (Date::now() - job.began) / 1000.0 / busy as f64;
                let weight = if arrival.standing.run.history.len() > 1 { 0.1 } else { 0.5 };
                self.seconds_a_leg.update_untracked(|it| *it += weight * (seconds - *it));
                field.arrive(job.place, arrival);
            }
            (Some(_), Ok(Err(cause))) => self.problem.set(Some(cause)),
            // Until then the others take its legs, as where a phone has no memory for them all.
            (_, Err(cause)) if workers.iter().all(|it| it.has_failed) => {
                self.problem.set(Some(stopped(cause) + " Reload the page to resume."));
            }
            _ => {}
        }
        drop(state);
        self.deal();
    }
}
