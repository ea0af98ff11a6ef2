//! What a link to the lesson holds.

use flatlab_web::controls::within;
use flatlab_web::link;
use serde::{Deserialize, Serialize};

use crate::parts::NOISES;
use crate::place::tab_storage;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claim {
    Resnet18,
    Resnet50,
    Absolute,
    Normalized,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Without {
    None,
    HighestSgd,
    HighestFsfp,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Auto,
    Yes,
    No,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub claim: Claim,
    pub without: Without,
    pub seed: u32,
    pub noise: f64,
    pub header: Answer,
    pub index: Answer,
    pub probabilities: Answer,
    pub key: String,
    pub columns: String,
    pub ignore: String,
    pub label: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            claim: Claim::Resnet50,
            without: Without::None,
            seed: 0,
            noise: 0.1,
            header: Answer::Auto,
            index: Answer::Auto,
            probabilities: Answer::Auto,
            key: String::new(),
            columns: String::new(),
            ignore: String::new(),
            label: String::new(),
        }
    }
}

/// Under this key the tab keeps the answers with which it last read a file, across Back and a reload.
const USED: &str = "flatlab answers";

impl Settings {
    /// All that is said of how to read a file.
    pub fn answers(&self) -> String {
        let Self { claim, without, seed, noise, .. } = Self::default();
        link::fragment("", &Self { claim, without, seed, noise, ..self.clone() })
            .unwrap_or_default()
    }

    pub fn note_a_file(&self) -> Option<()> {
        tab_storage()?.set_item(USED, &self.answers()).ok()
    }

    pub fn have_met_a_file(&self) -> bool {
        tab_storage().and_then(|it| it.get_item(USED).ok()?) == Some(self.answers())
    }

    /// Drops what was said of how to read a file.
    pub fn forget_answers(&mut self) {
        let Self { claim, without, seed, noise, .. } = *self;
        *self = Self { claim, without, seed, noise, ..Self::default() };
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        within(NOISES, self.noise)
    }
}
