//! The paper's own runs, flatlab's, and the visitor's own logits.

mod offer;
mod own;
mod paper;
mod rerun;
mod settings;

use flatlab_web::link::Link;
use leptos::prelude::*;
use settings::Settings;

use crate::lesson::Lesson;
use crate::parts::LinkNotice;

pub const LESSON: Lesson = Lesson {
    route: "evidence",
    name: "Evidence",
    question: "What do the paper’s own numbers show?",
    lead: "The paper lists five runs of each method on CIFAR-100. If FSFP made no difference, which runs \
           are called FSFP and which SGD would be chance. So deal the names out in every possible way, \
           and see how often chance does as well.",
    view,
};

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    view! { <LinkNotice problem />{paper::view(settings)}{rerun::view()}{own::view(settings)} }
        .into_any()
}
