//! `flatlab bounds`.

use std::cell::RefCell;
use std::path::PathBuf;

use crate::cli::model::ModelFlags;
use crate::cli::output::Output;
use anyhow::Result;
use flatlab::console;
use flatlab::progress::Progress;
use flatlab::run::Source;
use flatlab_results::digits::{figure, percent};
use flatlab_results::render::terminal::table;
use flatlab_results::stored::measures::Split;
use flatlab_results::stored::weights;
use flatlab_shared::measure::Landscape;
use flatlab_shared::measure::bounds::{Bound, Bounds, Inputs, bounds};
use pollster::block_on;
use serde_json::json;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  flatlab bounds runs/fsfp --beta 0.013
  flatlab bounds trained.pt --data cifar100 --prior initial.pt"
)]
pub struct Flags {
    /// The training algorithm's stability coefficient [default: 0, the best that it could be]
    #[arg(long)]
    beta: Option<f64>,
    /// Cut each example's loss off here [default: the loss of guessing, ln(classes)]
    #[arg(long, value_name = "NATS")]
    loss_cap: Option<f64>,
    /// The chance that a bound may fail [default: 0.05]
    #[arg(long)]
    delta: Option<f64>,
    /// The standard deviation of the prior and the posterior, on every weight [default: 0.01]
    #[arg(long)]
    radius: Option<f64>,
    /// Draws from the posterior [default: 5]
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// The weights that training began from [default: a run's own]
    #[arg(long, value_name = "MODEL")]
    prior: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let given = flags.prior.as_deref().map(Source::read).transpose()?;
    let subject = flags.model.open()?;
    let model = &subject.source.model;
    let prior = given.map(|it| it.model).or_else(|| subject.source.initial_model());
    let mut inputs = Inputs::new(model.architecture().classes);
    inputs.beta = flags.beta.unwrap_or(inputs.beta);
    inputs.loss_cap = flags.loss_cap.unwrap_or(inputs.loss_cap);
    inputs.delta = flags.delta.unwrap_or(inputs.delta);
    inputs.radius = flags.radius.unwrap_or(inputs.radius);
    inputs.samples = flags.samples.unwrap_or(inputs.samples);
    inputs.seed = flags.model.seed();
    inputs.trained_on = subject.trained_on;
    inputs.check()?;

    let splits = [Split::Train, Split::Test].map(|split| subject.images(split));
    let counts = splits.map(|images| images.labels().len());
    let passes = 1 + inputs.samples;
    console::note(format!(
        "evaluating both splits {passes} times; {}",
        subject.store.destination()
    ));
    let found = {
        let progress =
            RefCell::new(Progress::new("bounds", 0, (passes * (counts[0] + counts[1])) as u64));
        let advance = |images: usize| progress.borrow_mut().advance(images as u64);
        let [train, test] = splits.map(|images| block_on(Landscape::new(model, images, &advance)));
        block_on(bounds([&train?, &test?], prior.as_ref(), &inputs))?
    };

    let mut json = json!(found);
    json["inputs"] = json!(inputs);
    json["train_examples"] = counts[0].into();
    json["test_examples"] = counts[1].into();
    subject.store.keep_report(
        "bounds",
        json!([inputs, prior.as_ref().map(|it| weights::digest(&it.to_state_dict()))]),
        &json,
    );
    let mut text = format!(
        "Measured on {} training and {} test images, for a model trained on n = {}:\n\n{}",
        counts[0],
        counts[1],
        inputs.trained_on.unwrap_or(counts[0]),
        describe(&found, &inputs)
    );
    if flags.beta.is_none() {
        text += "\n\nβ is taken as 0, which only training that ignores its data achieves: the two stability\n\
                 bounds are best cases, not guarantees. Give a measured one with --beta.";
    }
    if prior.is_none() {
        text += "\n\nTheorem 9 needs the weights that training began from. Give them with --prior.";
    }
    Ok(Output::new(json, text))
}

fn describe(found: &Bounds, inputs: &Inputs) -> String {
    let row = |bound: &Bound| {
        let title = match bound.name {
            "equation_4" => "Eq. 4, spectral norms".into(),
            "theorem_7" => format!("Theorem 7, uniform stability, β {}", inputs.beta),
            "theorem_9" => {
                format!("Theorem 9, PAC-Bayes, KL {}", found.kl.map(figure).unwrap_or_default())
            }
            _ => format!("Supplement's Theorem 1, β {}", inputs.beta),
        };
        let verdict = match (bound.vacuous, bound.gap > bound.value) {
            (true, _) => "vacuous",
            (false, true) => "exceeded",
            (false, false) => "",
        };
        let numbers = [bound.train, bound.test, bound.gap, bound.value].map(figure);
        [title, bound.risk.replace('_', " ")]
            .into_iter()
            .chain(numbers)
            .chain([verdict.into()])
            .collect()
    };
    let header = ["bound", "risk", "train", "test", "measured gap", "bound on it", ""];
    let it = &found.theorem_5;
    format!(
        "{}\n\nThe loss is capped at {}; δ is {}; perturbed weights get noise of {}.\n\n\
         Theorem 5, estimated on {} training images: the median prediction is safe while the weights move\n\
         less than {}. That noise moves them {}, for which it certifies {} of predictions{};\n\
         in fact {} stayed as they were.",
        table(&header, 2, found.bounds.iter().map(row)),
        figure(inputs.loss_cap),
        inputs.delta,
        inputs.radius,
        it.examples,
        figure(it.median_radius),
        figure(it.distance),
        percent(it.certified),
        if it.vacuous { " (vacuous)" } else { "" },
        percent(it.unchanged),
    )
}
