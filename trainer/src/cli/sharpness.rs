//! `flatlab sharpness`.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Result;
use flatlab::measuring::Subject;
use flatlab_results::digits::{figure, or_overflowed};
use flatlab_results::figures::landscape::{self, Curve};
use flatlab_results::refusal::refuse;
use flatlab_results::render::terminal::table;
use flatlab_results::stored::measures::Measurement;
use flatlab_shared::measure::{Curvature, Measure, Outcome, Settings, Slice, Spectrum};
use serde_json::{Value, json};

use crate::cli::flags::FlagsOf;
use crate::cli::model::{ModelFlags, SplitFlag};
use crate::cli::output::Output;
use crate::cli::paths::check_output;
use crate::cli::pictures::flag::{SVG, save_picture};
use crate::cli::pictures::slice;
use crate::cli::pictures::svg;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "A run is measured on its own data, and keeps each result. --train-limit makes it quicker.

Examples:
  flatlab sharpness runs/fsfp
  flatlab sharpness runs/fsfp --measure adaptive,hessian --train-limit 1000
  flatlab sharpness weights.pt --data cifar100 --measure absolute,slice --sweep --plot loss.svg
  flatlab sharpness runs/fsfp --measure worst-case,spectrum --radius 0.05 --plot hessian.svg
  flatlab sharpness runs/fsfp --measure path --to runs/sgd-seed0"
)]
pub struct Flags {
    #[arg(help = format!("Any of {}, with commas between", Measure::listed(|_| true, "and")))]
    #[arg(long, value_delimiter = ',', default_value = "absolute,normalized")]
    measure: Vec<Measure>,
    /// Measure at these radii too [if none are given: 0.001,0.003,0.01,0.03,0.1]
    #[arg(long, value_name = "RADII", value_delimiter = ',', num_args = 0..=1, default_missing_value = "0.001,0.003,0.01,0.03,0.1")]
    sweep: Vec<f64>,
    /// The run folder or weights file at which the path ends
    #[arg(long, value_name = "MODEL")]
    to: Option<PathBuf>,
    /// Draw the sweep, and the measures that have a picture
    #[arg(long, value_name = "F.svg")]
    plot: Option<PathBuf>,
    /// Measure anew what the run has kept
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    split: SplitFlag,
    #[command(flatten)]
    settings: FlagsOf<Settings>,
    #[command(flatten)]
    model: ModelFlags,
}

impl Flags {
    /// Each measure at --radius, then those that have a radius at the sweep's others.
    fn wanted(&self) -> Result<Vec<(Measure, Settings)>> {
        let mut settings = Settings { seed: self.model.seed(), ..self.settings.0.clone() };
        let mut wanted: Vec<(Measure, Settings)> = Vec::new();
        for (index, &radius) in [settings.radius].iter().chain(&self.sweep).enumerate() {
            settings.radius = radius;
            settings.check()?;
            for &measure in self.measure.iter().filter(|it| index == 0 || has_radius(it)) {
                if !wanted.iter().any(|it| it.0.name() == measure.name() && it.1 == settings) {
                    wanted.push((measure, settings.clone()));
                }
            }
        }
        if !self.sweep.is_empty() && !self.measure.iter().any(has_radius) {
            refuse!(
                "--sweep needs a --measure with a radius: {}",
                Measure::listed(has_radius, "or")
            );
        }
        match (self.measure.iter().any(|it| it.needs_end()), &self.to) {
            (true, None) => refuse!("--measure path needs a second model\n  Name it with --to."),
            (false, Some(_)) => refuse!("--to is where a path ends\n  Add --measure path."),
            _ => {}
        }
        if let Some(path) = &self.plot {
            check_output("--plot", path, SVG)?;
            if self.sweep.is_empty() && !self.measure.iter().any(|it| it.is_drawn()) {
                let drawn = Measure::listed(|it| it.is_drawn(), "or");
                refuse!("--plot has nothing to draw\n  Add --sweep, or --measure {drawn}.");
            }
        }
        Ok(wanted)
    }
}

fn has_radius(measure: &Measure) -> bool {
    measure.settings().contains(&"radius")
}

pub fn run(flags: &Flags) -> Result<Output> {
    let (wanted, split) = (flags.wanted()?, flags.split.split);
    let towards = |subject: Subject, path: &PathBuf| subject.towards(path, &flags.model.settings);
    let subject = flags.to.iter().try_fold(flags.model.open()?, towards)?;
    let taken = subject.take(split, &wanted, flags.again)?;
    let (scores, radius) = (taken[0].scores, flags.settings.radius);
    let examples = format!("{} {} images", scores.examples, split.name());
    let entry = |taken: &Measurement| {
        let mut entry = json!(taken.outcome);
        entry["examples"] = scores.examples.into();
        entry["settings"] = taken.request.settings.clone().into();
        entry
    };

    let mut json = json!({ "split": split, "examples": scores.examples, "base_loss": scores.nll });
    json["as_trained"] = json!(taken[0].request.as_trained);
    let (mut rows, mut slices, mut sections) = (Vec::new(), Vec::new(), Vec::new());
    let (mut curves, mut charts) = (Vec::<Curve<'_>>::new(), Vec::new());
    for ((measure, settings), taken) in wanted.iter().zip(&taken) {
        if settings.radius == radius {
            json[measure.name()] = entry(taken);
            rows.extend(rows_of(taken, measure.how(settings)));
            charts.extend(landscape::of_outcome(
                measure.name(),
                &taken.outcome,
                scores.nll,
                &examples,
            ));
        }
        match &taken.outcome {
            Outcome::Slice(slice) => {
                slices.push(slice);
                sections.push(format!(
                    "{}, over {examples}:\n{}",
                    measure.name(),
                    slice::draw(slice)
                ));
            }
            Outcome::Path(path) => {
                let line = Slice { offsets: path.offsets.clone(), losses: path.losses.clone() };
                sections.push(format!("path, over {examples}:\n{}", slice::draw(&line)));
            }
            Outcome::Spectrum(spectrum) => sections.extend(slice::spectrum(spectrum)),
            Outcome::Sharpness(it) if !flags.sweep.is_empty() => {
                match curves.iter_mut().find(|curve| curve.0 == measure.name()) {
                    Some(curve) => curve.1.push((settings.radius, it.value)),
                    None => curves.push((measure.name(), vec![(settings.radius, it.value)])),
                }
            }
            _ => {}
        }
    }
    if !curves.is_empty() {
        curves.iter_mut().for_each(|curve| curve.1.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let point = |&(radius, _): &(f64, Option<f64>)| {
            let here = wanted
                .iter()
                .zip(&taken)
                .filter(|((it, settings), _)| has_radius(it) && settings.radius == radius);
            let entries = here.map(|((measure, _), taken)| (measure.name(), entry(taken)));
            [("radius", radius.into())].into_iter().chain(entries).collect::<Value>()
        };
        json["sweep"] = curves[0].1.iter().map(point).collect();
        sections.insert(0, format!("sweep, over {examples}:\n{}", sweep_table(&curves)));
    }
    if let Some(path) = &flags.plot {
        charts.extend(landscape::of_one_model(&slices, &curves, &examples));
        save_picture(path, SVG, svg::side_by_side(charts).as_bytes())?;
    }
    rows.insert(0, ["loss".into(), "cross-entropy, in evaluation mode".into(), figure(scores.nll)]);
    let rows = rows
        .into_iter()
        .map(|[name, how, value]| vec![name, how, value, scores.examples.to_string()]);
    sections
        .insert(0, table(&["measure", "", "value", &format!("{} images", split.name())], 2, rows));
    sections.extend(taken[0].request.as_trained.map(|it| it.to_string()));
    Ok(Output::new(json, sections.join("\n\n")).about(&subject))
}

/// Each figure's name, how it was found, and its value.
fn rows_of(taken: &Measurement, how: String) -> Vec<[String; 3]> {
    match &taken.outcome {
        Outcome::Curvature(curvature) => return curvature_rows(curvature),
        Outcome::Spectrum(spectrum) => {
            return spectrum_rows(spectrum, &taken.request.settings["samples"]);
        }
        Outcome::Path(path) => return vec![["barrier".into(), how, or_overflowed(path.barrier)]],
        _ => {}
    }
    let figures = taken.outcome.figures(&taken.request.measure).into_iter();
    figures
        .map(|(name, value)| [name.replace('_', " "), how.clone(), or_overflowed(value)])
        .collect()
}

fn eigenvalue_row(
    name: &str,
    [value, residual]: [f64; 2],
    iterations: usize,
    converged: bool,
) -> [String; 3] {
    let state = if converged { "" } else { ", too few: raise --iterations" };
    [
        name.into(),
        format!("residual {residual:.1e} after {iterations} iterations{state}"),
        figure(value),
    ]
}

fn trace_row(trace: f64, error: Option<f64>, probes: impl Display) -> [String; 3] {
    let error = error.map_or("unknown".into(), figure);
    ["Hessian trace".into(), format!("standard error {error} from {probes} probes"), figure(trace)]
}

fn curvature_rows(it: &Curvature) -> Vec<[String; 3]> {
    vec![
        eigenvalue_row(
            "top eigenvalue",
            [it.top_eigenvalue, it.top_residual],
            it.iterations,
            it.converged,
        ),
        eigenvalue_row(
            "least eigenvalue",
            [it.least_eigenvalue, it.least_residual],
            it.iterations,
            it.converged,
        ),
        trace_row(it.trace, it.trace_error, it.trace_samples.len()),
    ]
}

fn spectrum_rows(it: &Spectrum, probes: &Value) -> Vec<[String; 3]> {
    let top = it.eigenvalues.iter().zip(&it.residuals).take(1);
    let top = top.map(|(&value, &residual)| {
        eigenvalue_row("top eigenvalue", [value, residual], it.iterations, it.converged)
    });
    top.chain([trace_row(it.trace, it.trace_error, probes)]).collect()
}

fn sweep_table(curves: &[Curve<'_>]) -> String {
    let header: Vec<&str> =
        ["radius"].into_iter().chain(curves.iter().map(|curve| curve.0)).collect();
    let row = |index: usize| {
        let values = curves.iter().map(|curve| or_overflowed(curve.1[index].1));
        [curves[0].1[index].0.to_string()].into_iter().chain(values).collect()
    };
    table(&header, 0, (0..curves[0].1.len()).map(row))
}
