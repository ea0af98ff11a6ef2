//! `flatlab eval`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use flatlab::measuring::{Evaluated, RunScores, ScoredRuns, evaluate, holds_runs, score_runs};
use flatlab::{console, study};
use flatlab_results::digits::percent;
use flatlab_results::output::FileKind;
use flatlab_results::refusal::refuse;
use flatlab_results::render::terminal::table;
use flatlab_results::stored::measures::Split;
use flatlab_results::stored::study::Manifest;
use flatlab_shared::metrics::{Logits, Scores};
use npyz::WriterBuilder;
use serde_json::json;

use crate::cli::model::{ModelFlags, split_parser};
use crate::cli::output::Output;
use crate::cli::paths::check_output;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Without --data, a run is measured on its own data. Given a study, it scores every finished run.

Examples:
  flatlab eval runs/fsfp
  flatlab eval weights.pt --data cifar100 --split train --save-logits logits.npy
  flatlab eval study --data CIFAR-100-C/fog.npy --as fog"
)]
pub struct Flags {
    /// Which images to measure
    #[arg(long, value_parser = split_parser(), default_value = "test", ignore_case = true)]
    split: Split,
    /// Save the logits as a float32 array, one row per image
    #[arg(long, value_name = "F.npy")]
    save_logits: Option<PathBuf>,
    /// Keep each run's scores, as the metrics NAME_accuracy, NAME_nll and NAME_ece
    #[arg(long = "as", value_name = "NAME", requires = "data", conflicts_with = "save_logits")]
    name: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
}

fn row(name: &str, scores: Scores) -> Vec<String> {
    let [nll, ece] = [scores.nll, scores.ece].map(|score| format!("{score:.4}"));
    vec![name.into(), scores.examples.to_string(), percent(scores.accuracy), nll, ece]
}

fn each_run(flags: &Flags) -> Result<Output> {
    let (path, name) = (&flags.model.path, flags.name.as_deref());
    if flags.save_logits.is_some() {
        refuse!("--save-logits takes one model, and {} holds several runs", path.display());
    }
    let ScoredRuns { runs, inferred } = score_runs(path, &flags.model.settings, flags.split, name)?;
    for RunScores { run, problem, .. } in &runs {
        problem
            .iter()
            .for_each(|problem| console::note(format!("warning: {run} is not scored: {problem}")));
    }
    let rows = runs.iter().filter_map(|it| Some(row(&it.run, it.scores?)));
    let text = table(&["run", "examples", "accuracy", "NLL", "ECE"], 1, rows);
    let output = Output::new(json!({ "name": name, "runs": runs }), text).with_images(&inferred);
    let Some(name) = name else {
        return Ok(output.followed_by(
            "Nothing is kept. With --data and --as NAME, the scores become metrics.",
        ));
    };
    if Manifest::read(path)?.is_some()
        && let Err(cause) = study::refresh(path)
    {
        console::note(format!("warning: the study's tables and page are not renewed: {cause:#}"));
    }
    let metrics = format!("--metrics={name}_accuracy,{name}_nll,{name}_ece");
    let command = shlex::try_join(["flatlab", "compare", &path.to_string_lossy()])?;
    Ok(output.followed_by(format!("The scores are kept. To test them: {command} {metrics}")))
}

pub fn run(flags: &Flags) -> Result<Output> {
    if flags.name.is_some() || holds_runs(&flags.model.path) {
        return each_run(flags);
    }
    flags.save_logits.iter().try_for_each(|path| check_output("--save-logits", path, LOGITS))?;
    let needs_labels = flags.save_logits.is_none();
    let Evaluated { logits, scores, scores_as_trained, reading, inferred } =
        evaluate(&flags.model.path, &flags.model.settings, flags.split, needs_labels)?;
    if let Some(path) = &flags.save_logits {
        LOGITS.write_with(path, |file| write_npy(file, &logits))?;
    }
    let Some(scores) = scores else {
        let [examples, _] = logits.shape();
        let json = json!({ "examples": examples, "accuracy": null, "nll": null, "ece": null });
        let text = format!("saved the logits of {examples} images, without scores");
        return Ok(Output::new(json, text).with_images(&inferred).with_reading(reading.as_ref()));
    };
    let (mut json, mut rows) = (json!(scores), vec![row(flags.split.name(), scores)]);
    if let Some(scores) = scores_as_trained {
        json["scores_as_trained"] = json!(scores);
        rows[0][0] += ", the data set's own";
        rows.push(row("train, as the run trained on it", scores));
    }
    let text = table(&["split", "examples", "accuracy", "NLL", "ECE"], 1, rows);
    Ok(Output::new(json, text).with_images(&inferred).with_reading(reading.as_ref()))
}

/// NumPy puts no comma after the second length of a shape, and `npyz` does.
const LOGITS: FileKind = FileKind {
    extension: "npy",
    is_ours: |bytes| {
        let header = String::from_utf8_lossy(bytes.get(10..128).unwrap_or_default());
        header.starts_with("{'descr': '<f4', 'fortran_order': False,") && header.contains(", ), }")
    },
};

fn write_npy(file: &mut dyn Write, logits: &Logits) -> Result<()> {
    let shape = logits.shape().map(|length| length as u64);
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(logits.values().iter().copied())?;
    Ok(writer.finish()?)
}
