//! What the browser's lessons compute, apart from how they draw it.
//!
//! A page describes the picture that it wants in a [`Request`], and the [`Engine`] trains as far as
//! that needs. A reply depends on its request alone, so a link reproduces a scene, and the native
//! build can be asked for the same numbers. Only the engine needs burn.

pub mod batch;
pub mod boundary;
#[cfg(feature = "engine")]
mod engine;
pub mod keepsake;
pub mod logits;
pub mod points;
pub mod published;
pub mod race;
pub mod rescale;
pub mod shaker;

#[cfg(feature = "engine")]
pub use engine::Engine;
use serde::{Deserialize, Serialize};

/// One picture of one scene.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// What is trained. Another scene starts afresh.
    pub scene: Scene,
    /// How far training has got, counted from 0 in the scene's own strides.
    pub frame: u32,
    /// The one setting that changes the picture and not the training: ε, or for a rescaling, α.
    pub dial: f64,
}

/// Each lesson's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is described in its module")]
pub enum Scene {
    Boundary(boundary::Scene),
    Rescale(rescale::Scene),
    Batch(batch::Scene),
    Race(race::Scene),
    Logits(logits::Scene),
    Keepsake(keepsake::Scene),
}

/// What each lesson draws.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is described in its module")]
pub enum Picture {
    Boundary(boundary::Picture),
    Rescale(rescale::Picture),
    Batch(batch::Picture),
    Race(race::Picture),
    Logits(logits::Picture),
    Keepsake(String),
}

impl Picture {
    /// Whether no frame follows this one.
    pub fn is_last(&self) -> bool {
        match self {
            Self::Boundary(it) => it.epoch >= boundary::EPOCHS,
            Self::Batch(it) => it.step + 1 >= batch::STEPS,
            Self::Race(it) => it.is_over(),
            Self::Rescale(_) | Self::Logits(_) | Self::Keepsake(_) => true,
        }
    }
}
