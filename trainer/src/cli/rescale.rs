//! `flatlab rescale`.

use anyhow::Result;
use flatlab::measuring::{Figure, RescalingTrial, Version};
use flatlab_results::digits::or_overflowed;
use flatlab_results::render::terminal::table;
use flatlab_shared::measure::{FigureSettings, Measure, Settings};
use serde_json::json;

use crate::cli::flags::FlagsOf;
use crate::cli::model::{ModelFlags, SplitFlag};
use crate::cli::output::Output;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  flatlab rescale runs/fsfp --train-limit 500
  flatlab rescale weights.pt --data cifar100 --alpha 2,4,8 --measure absolute,hessian"
)]
pub struct Flags {
    /// The factors for whole layers; neurons get random ones up to the most extreme of them
    #[arg(long, value_delimiter = ',', default_value = "0.1,10")]
    alpha: Vec<f64>,
    #[arg(help = format!("Any of {}, with commas between", Measure::listed(|it| !it.is_picture(), "and")))]
    #[arg(long, value_delimiter = ',', default_value = "flips,absolute,normalized,adaptive")]
    measure: Vec<Measure>,
    #[command(flatten)]
    split: SplitFlag,
    #[command(flatten)]
    settings: FlagsOf<FigureSettings>,
    #[command(flatten)]
    model: ModelFlags,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let settings = Settings { seed: flags.model.seed(), ..flags.settings.all.clone() };
    let split = flags.split.split;
    let trial = RescalingTrial::new(&flags.alpha, &flags.measure, settings)?;
    let subject = flags.model.open()?;
    let found = trial.run(&subject, split)?;
    let mut key = format!(
        "Over {} {} images. * marks a figure that moved by over 5%, though the function did not.",
        found.examples,
        split.name()
    );
    let mut figures = found.versions.iter().flat_map(|it| &it.figures);
    if figures.any(|it| it.name.ends_with("sharpness") && it.value == Some(0.0)) {
        key += "\nA sharpness of 0 means that no perturbation raised the loss. Try more --samples.";
    }
    key.extend(found.as_trained.map(|it| format!("\n{it}")));
    let text = format!("{}\n\n{key}", describe(&found.versions));
    Ok(Output::new(json!(found), text).about(&subject))
}

fn describe(versions: &[Version]) -> String {
    let title = |it: &Version| match it.rescaling {
        "none" => "as trained  ".into(),
        "layer" => format!("layers × {}  ", it.alpha),
        _ => format!("neurons, up to × {}  ", it.alpha),
    };
    let titles: Vec<String> = versions.iter().map(title).collect();
    let header: Vec<&str> = [""].into_iter().chain(titles.iter().map(String::as_str)).collect();
    let row = |name: &str, cell: &dyn Fn(&Version) -> String| {
        [name.replace('_', " ")].into_iter().chain(versions.iter().map(cell)).collect::<Vec<_>>()
    };
    let logits =
        row("largest change of a logit", &|it| format!("{:.1e}  ", it.largest_logit_change));
    let figures = versions[0].figures.iter().enumerate().map(|(index, figure)| {
        row(&figure.name, &|it| {
            let Figure { value, moved, .. } = it.figures[index];
            format!("{} {}", or_overflowed(value), if moved { '*' } else { ' ' })
        })
    });
    table(&header, 1, [logits].into_iter().chain(figures))
}
