//! `flatlab bounds`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab::measuring::bounds_of;
use flatlab::run::Source;
use flatlab_results::digits::{figure, percent};
use flatlab_results::render::terminal::table;
use flatlab_shared::measure::bounds::{Bound, Bounds, Inputs};
use serde_json::json;

use crate::cli::flags::FlagsOf;
use crate::cli::model::ModelFlags;
use crate::cli::output::Output;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  flatlab bounds runs/fsfp --beta 0.013 --loss-cap 10
  flatlab bounds trained.pt --data cifar100 --prior initial.pt"
)]
pub struct Flags {
    #[command(flatten)]
    inputs: FlagsOf<Inputs>,
    /// The weights that training began from [default: a run's own]
    #[arg(long, value_name = "MODEL")]
    prior: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
}

pub fn run(flags: &Flags) -> Result<Output> {
    // What was chosen of the model's file applies to the prior's only if that needs a choice.
    let selection = &flags.model.settings.reading.selection;
    let read = |path| Source::read(path).or_else(|_| Source::select(path, selection));
    let given = flags.prior.as_deref().map(read).transpose()?.map(|source| source.model);
    let subject = flags.model.open()?;
    let inputs = Inputs { seed: flags.model.seed(), ..flags.inputs.0.clone() };
    let found = bounds_of(&subject, given, &inputs)?;
    let mut text = format!(
        "Measured on {} training and {} test images, for a model trained on n = {}:\n\n{}",
        found.train_examples,
        found.test_examples,
        found.inputs.trained_on.unwrap_or(found.train_examples),
        describe(&found.bounds, &found.inputs)
    );
    text.extend(found.as_trained.map(|it| format!("\n\n{it}")));
    if inputs.beta.zip(inputs.loss_cap).is_none() {
        text += "\n\nTheorem 7 and the supplement's Theorem 1 are left out. They need both --beta, the stability that\n\
                 `flatlab dynamics stability` measures, and --loss-cap, at which each example's loss is cut off.";
    }
    if found.bounds.kl.is_none() {
        text += "\n\nTheorem 9 needs the weights that training began from. Give them with --prior.";
    }
    Ok(Output::new(json!(found), text).about(&subject))
}

fn describe(found: &Bounds, inputs: &Inputs) -> String {
    let given = inputs.beta.zip(inputs.loss_cap);
    let given = given.map(|(beta, cap)| format!("β {beta}, loss cap {cap}")).unwrap_or_default();
    let row = |bound: &Bound| {
        let title = match bound.name {
            "equation_4" => "Eq. 4, spectral norms".into(),
            "theorem_7" => format!("Theorem 7, uniform stability, {given}"),
            "theorem_9" => {
                format!("Theorem 9, PAC-Bayes, KL {}", found.kl.map(figure).unwrap_or_default())
            }
            _ => format!("Supplement's Theorem 1, {given}"),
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
        "{}\n\nδ is {}; perturbed weights get noise of {}.\n\n\
         Theorem 5, estimated on {} training images: the median prediction is safe while the weights move\n\
         less than {}. That noise moves them {}, for which it certifies {} of predictions{};\n\
         in fact {} stayed as they were.",
        table(&header, 2, found.bounds.iter().map(row)),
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
