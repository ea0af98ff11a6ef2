//! The papers' bounds for a saved model.

use std::cell::RefCell;

use anyhow::Result;
use flatlab_results::stored::measures::{AsTrained, Split};
use flatlab_results::stored::weights;
use flatlab_shared::measure::Landscape;
use flatlab_shared::measure::bounds::{Bounds, Inputs, bounds};
use flatlab_shared::network::Model;
use pollster::block_on;
use serde::Serialize;
use serde_json::json;

use super::subject::Subject;
use crate::console;
use crate::progress::Progress;

/// The bounds, with all that they rest on.
#[derive(Serialize)]
pub struct MeasuredBounds {
    /// Each beside the gap that it bounds.
    #[serde(flatten)]
    pub bounds: Bounds,
    /// What was assumed.
    pub inputs: Inputs,
    /// The flags for want of which some bounds are left out.
    pub missing: Vec<&'static str>,
    /// The training images that were measured.
    pub train_examples: usize,
    /// How those depart from the data set's, if they do.
    pub as_trained: Option<AsTrained>,
    /// The test images that were measured.
    pub test_examples: usize,
}

/// Works the bounds out, and keeps them with the run. Without a `prior`, a run's initial weights serve.
pub fn bounds_of(
    subject: &Subject,
    prior: Option<Model>,
    chosen: &Inputs,
) -> Result<MeasuredBounds> {
    subject.require(Split::Train)?;
    let (model, prior) = (&subject.source.model, prior.or_else(|| subject.source.initial_model()));
    // Only a prior's numbers count. One with other tensors is refused below.
    let structure = model.architecture().structure();
    let prior = prior.map(|prior| prior.clone().with(structure).unwrap_or(prior));
    let left_out = subject.source.run.as_ref().is_some_and(|it| it.1.recipe.leave_out.is_some());
    let trained_on = subject.trained_on.map(|count| count - usize::from(left_out));
    let inputs = Inputs { trained_on, ..chosen.clone() };
    inputs.check()?;

    let splits = [Split::Train, Split::Test].map(|split| subject.images(split));
    let [train_examples, test_examples] = splits.map(|images| images.labels().len());
    let passes = 1 + inputs.samples;
    console::note(format!(
        "evaluating both splits {passes} times; {}",
        subject.store.destination()
    ));
    let bounds = {
        let work = passes * (train_examples + test_examples);
        let progress = RefCell::new(Progress::new("bounds", 0, work as u64));
        let advance = |images: usize| progress.borrow_mut().advance(images as u64);
        let [train, test] = splits.map(|images| block_on(Landscape::new(model, images, &advance)));
        block_on(bounds([&train?, &test?], prior.as_ref(), &inputs))?
    };
    let wants = [
        ("--beta", inputs.beta.is_none()),
        ("--loss-cap", inputs.loss_cap.is_none()),
        ("--prior", prior.is_none()),
    ];
    let missing = wants.into_iter().filter(|it| it.1).map(|it| it.0).collect();
    let key = json!([inputs, prior.map(|prior| weights::digest(&prior.to_state_dict()))]);
    let as_trained = subject.store.as_trained(Split::Train);
    let found =
        MeasuredBounds { bounds, inputs, missing, train_examples, as_trained, test_examples };
    subject.store.keep_report("bounds", key, &json!(found));
    Ok(found)
}
