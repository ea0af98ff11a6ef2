//! `flatlab dynamics stability`.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use flatlab_results::readers::{Hints, MAX_COLUMN_BYTES};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::render::{dynamics, terminal};
use flatlab_results::stored::dynamics::Kind;
use flatlab_results::{gather, input};
use flatlab_shared::dynamics::{Dynamics, Risk, Series, Stability};
use serde_json::{Value, json};

use crate::cli::layout::LayoutFlags;
use crate::cli::output::Output;
use crate::cli::pictures::flag::PlotFlag;
use crate::cli::pictures::svg;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "A file may have 128 MiB, 1,000 runs and 5 million values.

Examples:
  flatlab study stability-laptop --out small && flatlab dynamics stability small
  flatlab dynamics stability losses.csv --run-up 200 --plot stability.svg
  flatlab dynamics stability losses.csv --train-loss 0.1 --examples 50000 --loss-cap 2.3
  flatlab dynamics stability clean.csv noisy.csv --label-noise 0,0.25 --json > stability.json"
)]
pub struct Flags {
    /// Leave-one-out studies or runs, or files (CSV, other text, workbooks, .npy) with a column of test losses for each run
    #[arg(value_name = "FILE|STUDY", required = true)]
    paths: Vec<PathBuf>,
    /// The first epochs, which no figure counts [default: the study's, else a sixth of them]
    #[arg(long, value_name = "N")]
    run_up: Option<usize>,
    /// The method or arm whose β the others' are held against [default: the study's, else sgd]
    #[arg(long, value_name = "METHOD")]
    baseline: Option<String>,
    /// Each file's fraction of wrong labels, with commas between, for a result page's charts
    #[arg(long, value_name = "P", value_delimiter = ',')]
    label_noise: Vec<f64>,
    #[command(flatten)]
    plot: PlotFlag,
    #[command(flatten)]
    layout: LayoutFlags,
    /// Whether each row is a run, and each column an epoch [default: no]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    transpose: Option<bool>,
    #[command(flatten)]
    bound: BoundFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Theorem 1 (a study needs only --loss-cap)")]
struct BoundFlags {
    /// Each file's time-averaged training loss, with commas between
    #[arg(long, value_name = "LOSS", value_delimiter = ',', requires_all = ["examples", "loss_cap"])]
    train_loss: Vec<f64>,
    /// How many training examples a file's runs had
    #[arg(long, value_name = "N", requires = "train_loss")]
    examples: Option<usize>,
    /// The most that one example's loss can be; without it there is no bound
    #[arg(long, value_name = "NATS")]
    loss_cap: Option<f64>,
    /// The chance that the bound may fail
    #[arg(long, default_value_t = Risk::DELTA)]
    delta: f64,
}

impl Flags {
    fn of_files(&self, files: &[PathBuf]) -> Result<Dynamics> {
        let BoundFlags { train_loss, examples, loss_cap, delta } = &self.bound;
        for (flag, values) in [("--label-noise", &self.label_noise), ("--train-loss", train_loss)] {
            if !values.is_empty() && values.len() != files.len() {
                refuse!(
                    "{flag} needs one value for each file, but has {} for {}",
                    values.len(),
                    files.len()
                );
            }
        }
        let (mut sets, hints) =
            (Vec::new(), Hints { transpose: self.transpose, ..self.layout.hints() });
        for (place, path) in files.iter().enumerate() {
            let bytes = input::read_up_to(path, MAX_COLUMN_BYTES)?;
            let mut it = gather::series_of_file(path, &bytes, &hints, self.run_up)?;
            it.label_noise = self.label_noise.get(place).copied();
            if let (Some(&train_loss), &Some(examples), &Some(loss_cap)) =
                (train_loss.get(place), examples, loss_cap)
            {
                it.risk =
                    Some(Risk { train_loss, examples, loss_cap: Some(loss_cap), delta: *delta });
            }
            sets.push(it);
        }
        let mut all = Dynamics::default();
        gather::join_lone_runs(sets, self.run_up)
            .into_iter()
            .for_each(|it| all.append(vec![it].into()));
        Ok(all)
    }

    fn of_folders(&self, folders: &[PathBuf]) -> Result<Dynamics> {
        let mut all = gather::series_in(folders, self.baseline.as_deref(), self.run_up)?;
        if all.is_empty() {
            refuse!(
                "{} has no finished run that leaves an example out\n  \
                 Finish the study, or make one with `leave-one-out`: see `flatlab study stability-laptop --print`.",
                folders[0].display()
            );
        }
        for risk in all.iter_mut().filter_map(|it| it.risk.as_mut()) {
            (risk.loss_cap, risk.delta) = (self.bound.loss_cap, self.bound.delta);
        }
        Ok(all.into())
    }
}

pub fn run(flags: &Flags) -> Result<Output> {
    flags.plot.check()?;
    let (folders, files): (Vec<PathBuf>, Vec<PathBuf>) =
        flags.paths.iter().cloned().partition(|it| it.is_dir());
    let mut all = flags.of_files(&files)?;
    if !folders.is_empty() {
        all.append(flags.of_folders(&folders)?);
    } else if flags.baseline.is_some() {
        refuse!("--baseline names an arm of a study, and no study is given");
    } else if flags.bound.loss_cap.is_some() && flags.bound.train_loss.is_empty() {
        refuse!("for a file, Theorem 1 needs --train-loss and --examples as well as --loss-cap");
    }
    let series = all.series;
    series.iter().try_for_each(|it| it.check().or_refuse(|| it.name.clone()))?;
    let found = dynamics::stabilities(&series)?;
    flags.plot.draw(|| svg::stability(&series, &found))?;
    Ok(Output::new(json(&series, &found), terminal::text(&dynamics::stability(&series, &found))))
}

/// The first set's figures stand at the top too, so that those of a lone set need no index.
fn json(series: &[Series], found: &[Stability]) -> Value {
    let set = |((series, stability), ratio): ((&Series, &Stability), _)| {
        let mut set = json!(stability);
        (set["name"], set["run_up"]) = (json!(series.name), json!(series.run_up));
        (set["baseline"], set["beta_ratio"]) = (json!(series.baseline), json!(ratio));
        set["running_averages"] = json!(series.running_averages());
        set
    };
    let sets: Vec<Value> =
        series.iter().zip(found).zip(dynamics::ratios(series, found)).map(set).collect();
    let mut json = Kind::Stability.json(&sets[0]);
    (json["sets"], json["series"]) = (sets.into(), json!(series));
    json
}
