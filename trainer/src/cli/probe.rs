//! `flatlab probe`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::BoolishValueParser;
use flatlab::device::DeviceSettings;
use flatlab::progress::Progress;
use flatlab_results::input;
use flatlab_results::output::FileKind;
use flatlab_results::probe::{Findings, describe};
use flatlab_results::readers::{Hints, read_logits, read_noise};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::probe::{Row, Settings};
use serde_json::json;

use super::layout::LayoutFlags;
use crate::cli::flags::FlagsOf;
use crate::cli::output::Output;
use crate::cli::paths::{check_distinct, check_output};

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Examples:
  flatlab eval runs/fsfp --save-logits logits.npy
  flatlab probe logits.npy
  flatlab probe logits.csv --labels labels.csv --noise 0.3 --save-rows rows.csv"
)]
pub struct Flags {
    /// A row for each example, a column for each class: .npy, .npz, safetensors, a workbook, CSV or other text
    logits: PathBuf,
    /// Each row's class, counted from 0 [default: the file's own `label` column or `labels` array]
    #[arg(long, value_name = "F")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    settings: FlagsOf<Settings>,
    /// Use these draws, trials × rows × classes, with the whole file as one batch
    #[arg(long, value_name = "F.npy")]
    sigma: Option<PathBuf>,
    /// How many of the most fragile rows to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    fragile: usize,
    /// Save each row's prediction, margin, certificate and flip probability
    #[arg(long, value_name = "F.csv")]
    save_rows: Option<PathBuf>,
    /// Which array of an .npz or safetensors file holds the logits
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Whether the values are probabilities, whose logarithms are then probed [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    probabilities: Option<bool>,
    #[command(flatten)]
    device: FlagsOf<DeviceSettings>,
    #[command(flatten)]
    layout: LayoutFlags,
    /// The column of labels, in --labels or else beside the logits [default: `label`, `target` and the like]
    #[arg(long, value_name = "NAME")]
    label_column: Option<String>,
    /// Whether --labels meet the logits by id, and not by position [default: if both have ids]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    by_id: Option<bool>,
}

pub fn run(flags: &Flags, as_json: bool) -> Result<Output> {
    let settings = Settings { seed: flags.device.seed, ..flags.settings.0.clone() };
    settings.check()?;
    if let Some(path) = &flags.save_rows {
        let mut inputs = flags.labels.iter().chain([&flags.logits]);
        inputs.try_for_each(|input| check_distinct("--save-rows", path, input))?;
        check_output("--save-rows", path, ROWS)?;
    }
    if flags.logits.is_dir() || flags.logits.extension().is_some_and(|it| it == "pt" || it == "pth")
    {
        refuse!(
            "`probe` reads a file of logits, and {} is a folder or one of PyTorch's files\n  \
             `flatlab eval MODEL --save-logits logits.npy` makes one from a model, and numpy.save from a tensor.",
            flags.logits.display()
        );
    }
    flags.device.stay_on_host("the probe")?;

    let cannot = |what: &str, path: &Path| format!("cannot read {what} from {}", path.display());
    let hints = Hints {
        key: flags.key.clone(),
        label: flags.label_column.clone(),
        probabilities: flags.probabilities,
        has_labels: flags.labels.is_some(),
        by_id: flags.by_id,
        ..flags.layout.hints()
    };
    let bytes = input::read(&flags.logits)?;
    let mut file = read_logits(&bytes, &hints).or_refuse(|| cannot("logits", &flags.logits))?;
    if let Some(path) = &flags.labels {
        file.read_labels(&input::read(path)?, &hints)
            .or_refuse(|| cannot("class numbers", path))?;
    }
    let logits = &file.logits;
    let sigma =
        flags.sigma.as_deref().map(|path| anyhow::Ok((path, input::read(path)?))).transpose()?;
    let sigma = sigma
        .as_ref()
        .map(|(path, bytes)| read_noise(bytes, logits).or_refuse(|| cannot("noise", path)));
    let sigma = sigma.transpose()?;

    let mut progress = Progress::new("probing", 0, logits.row_count() as u64);
    let advance = &mut |rows| progress.advance(rows as u64);
    let findings = Findings::of(&file, settings, sigma.as_ref(), flags.fragile, advance)?;
    if let Some(path) = &flags.save_rows {
        ROWS.write_with(path, |file| write_rows(file, &findings.survey.rows))?;
    }
    let mut json = if as_json { findings.to_json() } else { json!({}) };
    json["notes"] = json!(file.notes);
    Ok(Output::new(json, describe(&findings, &file.notes)))
}

const ROWS: FileKind = FileKind {
    extension: "csv",
    is_ours: |bytes| bytes.starts_with(b"row,prediction,margin,certificate,flip_probability\n"),
};

fn write_rows(file: &mut dyn std::io::Write, rows: &[Row]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    writer.write_record(["row", "prediction", "margin", "certificate", "flip_probability"])?;
    for (index, row) in rows.iter().enumerate() {
        writer.serialize((
            index,
            row.prediction,
            row.margin,
            row.certificate(),
            row.flip_probability,
        ))?;
    }
    Ok(writer.flush()?)
}
