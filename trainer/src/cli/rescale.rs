//! `flatlab rescale`.

use crate::cli::flags::FlagsOf;
use crate::cli::model::{ModelFlags, SplitFlag};
use crate::cli::output::Output;
use anyhow::Result;
use flatlab::console;
use flatlab::measuring::Meter;
use flatlab_results::digits::or_overflowed;
use flatlab_results::refusal::refuse;
use flatlab_results::render::terminal::table;
use flatlab_shared::measure::{FigureSettings, Measure, Rescaling, Settings};
use flatlab_shared::metrics::Logits;
use serde::Serialize;
use serde_json::json;

/// A figure has moved if it changed by this share, and by more than f32's rounding of a loss.
const MOVED: f64 = 0.05;
const ROUNDING: f64 = 1e-6;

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
    /// Any of flips, absolute, normalized, adaptive and hessian, with commas between
    #[arg(long, value_delimiter = ',', default_value = "flips,absolute,normalized,adaptive")]
    measure: Vec<Measure>,
    #[command(flatten)]
    split: SplitFlag,
    #[command(flatten)]
    settings: FlagsOf<FigureSettings>,
    #[command(flatten)]
    model: ModelFlags,
}

#[derive(Serialize)]
struct Version {
    rescaling: &'static str,
    alpha: f64,
    largest_logit_change: f64,
    figures: Vec<Figure>,
}

#[derive(Serialize)]
struct Figure {
    name: String,
    value: Option<f64>,
    moved: bool,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let settings = Settings { seed: flags.model.seed(), ..flags.settings.all.clone() };
    let split = flags.split.split;
    settings.check()?;
    if let Some(measure) = flags.measure.iter().find(|it| it.settings().contains(&"span")) {
        refuse!("{} is a picture, and this table needs single numbers", measure.name());
    }
    let extreme = flags.alpha.iter().map(|&alpha| alpha.max(alpha.recip())).fold(1.0, f64::max);
    let mut plan = vec![("none", 1.0, Rescaling::PerLayer(1.0))];
    plan.extend(flags.alpha.iter().map(|&alpha| ("layer", alpha, Rescaling::PerLayer(alpha))));
    plan.push(("neuron", extreme, Rescaling::PerNeuron(extreme)));
    plan.iter().try_for_each(|(.., rescaling)| rescaling.check())?;

    let subject = flags.model.open()?;
    let cost: usize = flags.measure.iter().map(|measure| measure.cost(&settings)).sum();
    let meter = Meter::new(subject.images(split), plan.len() * (1 + cost));
    console::note(format!("{meter}; {}", subject.store.destination()));
    let (mut versions, mut original) = (Vec::<Version>::new(), None::<Logits>);
    for (name, alpha, rescaling) in plan {
        let version =
            meter.over(&rescaling.apply(&subject.source.model, settings.seed)?, |landscape| {
                let mut values = vec![("loss".to_owned(), Some(landscape.scores().nll))];
                for &measure in &flags.measure {
                    values
                        .extend(meter.take(landscape, measure, &settings)?.figures(measure.name()));
                }
                let figure = |(index, (name, value)): (usize, (String, Option<f64>))| {
                    let moved = versions
                        .first()
                        .is_some_and(|it| has_moved(it.figures[index].value, value));
                    Figure { name, value, moved }
                };
                let before = original.get_or_insert_with(|| landscape.logits().clone()).values();
                let changes =
                    before.iter().zip(landscape.logits().values()).map(|(a, b)| (a - b).abs());
                Ok(Version {
                    rescaling: name,
                    alpha,
                    largest_logit_change: changes.fold(0.0, f32::max).into(),
                    figures: values.into_iter().enumerate().map(figure).collect(),
                })
            })?;
        versions.push(version);
    }

    let examples = subject.images(split).labels().len();
    let json =
        json!({ "split": split, "examples": examples, "settings": settings, "versions": versions });
    let measures: Vec<&str> = flags.measure.iter().map(|it| it.name()).collect();
    subject.store.keep_report("rescale", json!([split, settings, flags.alpha, measures]), &json);
    let key = format!(
        "Over {examples} {} images. * marks a figure that moved by over 5%, though the function did not.",
        split.name()
    );
    Ok(Output::new(json, format!("{}\n\n{key}", describe(&versions))))
}

fn has_moved(before: Option<f64>, after: Option<f64>) -> bool {
    match before.zip(after) {
        Some((before, after)) => (after - before).abs() > (MOVED * before.abs()).max(ROUNDING),
        None => before.is_some() != after.is_some(),
    }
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
