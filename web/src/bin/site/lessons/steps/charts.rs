//! The pictures of two orbits, from nearby starts.

use flatlab_results::chart::{Axis, Kind, Mark, Plot};
use flatlab_results::colour::{Colour, GREEN, GREY, ORANGE, RED};
use flatlab_results::figures::orbit;
use flatlab_shared::dynamics::{Orbit, running_averages};

/// The steps that are played.
pub const PLAYED: usize = 100;
/// How many of the latest are bold.
const TRAIL: usize = 6;
/// How many steps show where an orbit ends up.
const SETTLED: usize = 48;
const STARTS: [(&str, Colour); 2] = [("First start", ORANGE), ("Second start", GREEN)];

/// The latest points up to `step`, or up to the escape.
fn trail(orbit: &Orbit, step: usize) -> &[f64] {
    let end = orbit.path.len().min(step + 1);
    &orbit.path[end.saturating_sub(TRAIL + 1)..end]
}

pub fn cobweb([orbit, _]: &[Orbit; 2], step: usize) -> Plot {
    let (range, skipped) =
        (orbit::weight_range(orbit), if orbit.diverged { 0 } else { orbit.burn_in });
    let settled = Vec::from_iter(orbit.map.path(orbit.start).skip(skipped).take(SETTLED + 1));
    let latest = orbit::cobweb_line(trail(orbit, step), range);
    let marks = [
        Kind::Faint.of("", ORANGE, orbit::cobweb_line(&settled, range)),
        Kind::Dots.of("", ORANGE, latest.last().copied()),
        Kind::Line.of("", ORANGE, latest),
    ];
    orbit::cobweb(orbit.map, range, marks)
}

pub fn loss([orbit, _]: &[Orbit; 2], step: usize) -> Plot {
    let point = |w: f64| [w, orbit.map.loss(w)[0]];
    let iterates = trail(orbit, step).iter().take_while(|it| (0.0..=1.0).contains(*it));
    let iterates = Vec::from_iter(iterates.map(|&w| point(w)));
    Plot {
        x: Axis::new("Weight"),
        y: Axis::new("Loss"),
        marks: vec![
            Kind::Line.of("Loss", GREY, orbit::samples([0.0, 1.0]).map(point)),
            Kind::Dots.of("", ORANGE, iterates.last().copied()),
            Kind::Faint.of("", ORANGE, iterates),
        ],
    }
}

/// The second's line is dashed, so that the first shows where the two agree.
fn lines(orbits: &[Orbit; 2], line: impl Fn(&Orbit) -> Vec<[f64; 2]>) -> Vec<Mark> {
    let each = orbits.iter().zip(STARTS).zip([Kind::Line, Kind::Dashed]);
    each.map(|((orbit, (name, colour)), kind)| kind.of(name, colour, line(orbit))).collect()
}

/// The points of an orbit, up to the last before it runs away.
fn bounded(orbit: &Orbit) -> impl Iterator<Item = f64> {
    orbit.map.path(orbit.start).take_while(|it| (-0.05..=1.05).contains(it))
}

pub fn trajectories(orbits: &[Orbit; 2], step: usize) -> Plot {
    let path = |it: &Orbit| (0..=PLAYED).zip(bounded(it)).map(|(at, w)| [at as f64, w]).collect();
    by_step(
        Axis::new("Weight").covering(orbit::weight_range(&orbits[0])),
        lines(orbits, path),
        step,
    )
}

/// From the start, until either runs away.
pub fn distances([first, second]: &[Orbit; 2]) -> impl Iterator<Item = f64> {
    bounded(first).zip(bounded(second)).map(|(a, b)| (a - b).abs())
}

pub fn distance(orbits: &[Orbit; 2], step: usize) -> Plot {
    let points = (0..=PLAYED).zip(distances(orbits)).map(|(at, it)| [at as f64, it]);
    let y = Axis::new("Distance").logarithmic().covering([1.0]);
    by_step(y, vec![Kind::Line.of("Distance", RED, points)], step)
}

fn by_step(y: Axis, mut marks: Vec<Mark>, step: usize) -> Plot {
    marks.push(Mark::vertical("", GREY, step as f64));
    Plot { x: Axis::count("Step").covering([0.0, PLAYED as f64]), y, marks }
}

pub fn averages(orbits: &[Orbit; 2]) -> Plot {
    let line = |it: &Orbit| {
        let all = running_averages(bounded(it).take(Orbit::STEPS).map(|w| it.map.loss(w)[0]));
        let further = |&at: &usize| (at < all.len()).then(|| (at + 1 + at / 16).min(all.len()));
        let counts = std::iter::successors((!all.is_empty()).then_some(1), further);
        counts.map(|count| [count as f64, all[count - 1]]).collect()
    };
    Plot {
        x: Axis::count("Steps averaged").logarithmic().covering([1.0, Orbit::STEPS as f64]),
        y: Axis::new("Average loss").covering([0.0]),
        marks: lines(orbits, line),
    }
}
