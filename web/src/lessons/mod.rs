//! What the browser's lessons compute, apart from how they draw it.
//!
//! A page describes the picture that it wants in a [`Request`], and the engine trains as far as
//! that needs. A reply depends on its request alone, so a link reproduces a scene, and the native
//! build can be asked for the same numbers. Nothing here needs burn.

pub mod batch;
pub mod boundary;
pub mod dropped;
pub mod logits;
pub mod points;
pub mod published;
pub mod race;
pub mod rescale;
pub mod result_page;
pub mod surface;
pub mod trials;

use serde::{Deserialize, Serialize};

/// One picture of one scene.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// What is trained. Another scene starts afresh.
    pub scene: Scene,
    /// How far training has got, counted from 0 in the scene's own strides.
    pub frame: u32,
    /// A setting that changes the picture and not the training: the noise scale ε, or a
    /// rescaling's α.
    pub scale: f64,
    /// Another such: a place on a loss surface.
    #[serde(default)]
    pub point: [f64; 2],
}

impl Request {
    /// The first frame of `scene`.
    pub fn of(scene: Scene, scale: f64) -> Self {
        Self { scene, frame: 0, scale, point: [0.0; 2] }
    }
}

/// Each lesson's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is described in its module")]
pub enum Scene {
    Boundary(boundary::Scene),
    Rescale(rescale::Scene),
    Batch(batch::Scene),
    Surface(surface::Scene),
    Race(Box<race::Leg>),
    Verdict(race::Picture),
    Logits(logits::Scene),
    ResultPage(result_page::Scene),
}

/// What each lesson draws.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is described in its module")]
pub enum Picture {
    Boundary(boundary::Picture),
    Rescale(rescale::Picture),
    Batch(batch::Picture),
    Surface(surface::Picture),
    Race(race::Arrival),
    Verdict(race::Verdict),
    Logits(logits::Picture),
    ResultPage(String),
}

impl Picture {
    /// Whether no frame follows this one.
    pub fn is_last(&self) -> bool {
        match self {
            Self::Boundary(it) => it.epoch >= boundary::EPOCHS,
            Self::Batch(it) => it.step + 1 >= batch::STEPS,
            _ => true,
        }
    }
}
