//! What a link to the lesson holds.

use flatlab_shared::recipe::Recipe;
use flatlab_web::controls::within;
use flatlab_web::lessons::points::Shape;
use flatlab_web::lessons::surface::REACH;
use flatlab_web::link;
use serde::{Deserialize, Serialize};

use crate::decision_plot::SHAPES;
use crate::parts::RHOS;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub points: Shape,
    pub rho: f64,
    pub seed: u32,
    /// The point's distance from the minimum, along the first direction and the second.
    pub x: f64,
    pub y: f64,
    /// In degrees.
    pub turn: f64,
}

impl Default for Settings {
    fn default() -> Self {
        let rho = Recipe::default().rho;
        Self { points: Shape::Spirals, rho, seed: 0, x: 0.0, y: 0.0, turn: 30.0 }
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        SHAPES.iter().any(|it| it.0 == self.points)
            && within(RHOS, self.rho)
            && [self.x, self.y].iter().all(|it| it.abs() <= REACH)
            && (0.0..360.0).contains(&self.turn)
    }
}

impl Settings {
    /// The point, as shares of the way across the surface.
    pub fn place(&self) -> [f32; 2] {
        [self.x, self.y].map(|it| (0.5 + it / (2.0 * REACH)) as f32)
    }

    /// Puts it that many `hundredths` of the way across.
    pub fn move_to(&mut self, hundredths: [u32; 2]) {
        [self.x, self.y] = hundredths.map(|it| (f64::from(it.min(100)) - 50.0) * REACH / 50.0);
    }

    pub fn turn_by(&mut self, degrees: f64) {
        self.turn = (self.turn + degrees.round() + 360.0) % 360.0;
    }
}
