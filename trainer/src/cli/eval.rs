//! `flatlab eval`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use flatlab::measuring::{Evaluated, evaluate};
use flatlab_results::digits::percent;
use flatlab_results::output::FileKind;
use flatlab_results::render::terminal::table;
use flatlab_results::stored::measures::Split;
use flatlab_shared::metrics::{Logits, Scores};
use npyz::WriterBuilder;
use serde_json::json;

use crate::cli::model::{ModelFlags, split_parser};
use crate::cli::output::Output;
use crate::cli::paths::check_output;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Without --data, a run is measured on its own data.

Examples:
  flatlab eval runs/fsfp
  flatlab eval weights.pt --data cifar100 --split train --save-logits logits.npy"
)]
pub struct Flags {
    /// Which images to measure
    #[arg(long, value_parser = split_parser(), default_value = "test", ignore_case = true)]
    split: Split,
    /// Save the logits as a float32 array, one row per image
    #[arg(long, value_name = "F.npy")]
    save_logits: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
}

pub fn run(flags: &Flags) -> Result<Output> {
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
    let row = |name: &str, scores: Scores| {
        vec![
            name.into(),
            scores.examples.to_string(),
            percent(scores.accuracy),
            format!("{:.4}", scores.nll),
            format!("{:.4}", scores.ece),
        ]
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
