//! What a link to the lesson holds, and the part of the diagram that it shows.

use flatlab_shared::dynamics::{Map, Window};
use flatlab_web::controls::{Stops, within};
use flatlab_web::link;
use serde::{Deserialize, Serialize};

pub const SHAPES: &[(u32, &str)] = &[(1, "One valley"), (3, "Three"), (4, "Four")];
pub const GAPS: Stops = &[1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-3, 1e-2];
pub const MAX_ZOOM: u32 = 256;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub s: u32,
    pub lr: f64,
    pub start: f64,
    /// From the first start to the second.
    pub gap: f64,
    pub zoom: u32,
    /// The learning rate in the middle of a zoomed diagram.
    pub across: f64,
    /// The weight there.
    pub up: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self::of_shape(4)
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        SHAPES.iter().any(|it| it.0 == self.s)
            && [self.lr, self.across].iter().all(|it| (0.0..=self.top_rate()).contains(it))
            && [self.start, self.up].iter().all(|it| (0.0..=1.0).contains(it))
            && within(GAPS, self.gap)
            && (1..=MAX_ZOOM).contains(&self.zoom)
    }
}

/// From 100 to 1,000 round numbers within the ends.
pub fn stops([low, high]: [f64; 2]) -> Vec<f64> {
    let scale = 10f64.powi((99.9 / (high - low)).log10().ceil() as i32);
    let [first, last] = [(low * scale - 1e-6).ceil(), (high * scale + 1e-6).floor()];
    // A quotient of whole numbers prints as briefly as it was meant.
    (first as u32..=last as u32).map(|it| f64::from(it) / scale).collect()
}

impl Settings {
    pub fn of_shape(s: u32) -> Self {
        let (lr, start) = match s {
            1 => (1.0, 0.3),
            3 => (0.025, 0.08),
            _ => (0.025, 0.3),
        };
        Self { s, lr, start, gap: 1e-6, zoom: 1, across: lr, up: 0.5 }
    }

    pub fn map(&self) -> Map {
        Map { s: self.s.into(), lr: self.lr }
    }

    /// Somewhat past the rate at which orbits escape.
    pub fn top_rate(&self) -> f64 {
        if self.s == 1 { 4.0 } else { 0.04 }
    }

    /// It always holds the learning rate.
    pub fn window(&self) -> Window {
        let part = |centre: f64, whole: f64| {
            let size = whole / f64::from(self.zoom);
            let low = (centre - size / 2.0).clamp(0.0, whole - size);
            [low, low + size]
        };
        let [low, high] = part(self.across, self.top_rate());
        let is_held = (low - 1e-12..=high + 1e-12).contains(&self.lr);
        Window {
            s: self.s.into(),
            lr: if is_held { [low, high] } else { part(self.lr, self.top_rate()) },
            w: part(self.up, 1.0),
            rates: 501,
            rows: 300,
            // A closer look catches fewer of each orbit's points, and shows any that have not settled.
            starts: 20 * (self.zoom as usize / 4).clamp(1, 6),
            steps: if self.zoom < 8 { 1000 } else { 2000 },
        }
    }
}
