//! The paper's own runs, flatlab's, and the visitor's own logits.

mod own;
mod paper;
mod rerun;

use flatlab_web::controls::within;
use flatlab_web::link::{self, Link};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::Lesson;
use crate::parts::{LinkNotice, NOISES};

pub const LESSON: Lesson = Lesson {
    route: "evidence",
    name: "Evidence",
    question: "What do the paper’s own numbers show?",
    lead: "The paper lists five runs of each method on CIFAR-100. If FSFP made no difference, which runs \
           are called FSFP and which SGD would be chance. So deal the names out in every possible way, \
           and see how often chance does as well.",
    view,
};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    claim: paper::Claim,
    without: paper::Without,
    seed: u32,
    noise: f64,
    header: own::Answer,
    index: own::Answer,
    key: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            claim: paper::Claim::Resnet50,
            without: paper::Without::None,
            seed: 0,
            noise: 0.1,
            header: own::Answer::Auto,
            index: own::Answer::Auto,
            key: String::new(),
        }
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        within(NOISES, self.noise)
    }
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    view! { <LinkNotice problem />{paper::view(settings)}{rerun::view()}{own::view(settings)} }
        .into_any()
}
