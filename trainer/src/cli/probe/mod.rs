//! `flatlab probe`.

mod text;

use std::path::{Path, PathBuf};

use crate::cli::flags::FlagsOf;
use crate::cli::output::Output;
use anyhow::{Context, Result};
use flatlab::console;
use flatlab::device::DeviceSettings;
use flatlab::progress::Progress;
use flatlab_results::readers::{read_labels, read_logits, read_noise};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::{atomic, input};
use flatlab_shared::metrics::{Calibration, best_temperature, calibration};
use flatlab_shared::probe::{Row, Settings, Survey, Sweep, survey};
use serde_json::{Value, json};

use super::layout::LayoutFlags;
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
    /// A row for each example, a column for each class: .npy, .npz, safetensors, CSV or other text
    logits: PathBuf,
    /// Each row's class, counted from 0 [default: the file's own `label` column or `labels` array]
    #[arg(long, value_name = "F")]
    labels: Option<PathBuf>,
    /// The standard deviation of the noise on the logits
    #[arg(long, default_value_t = Settings::default().noise)]
    noise: f64,
    /// Noise draws for each batch
    #[arg(long, value_name = "N", default_value_t = Settings::default().trials)]
    trials: usize,
    /// Rows in each batch; R_flat depends on it
    #[arg(long, value_name = "N", default_value_t = Settings::default().batch_size)]
    batch_size: usize,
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
    #[command(flatten)]
    layout: LayoutFlags,
    #[command(flatten)]
    device: FlagsOf<DeviceSettings>,
}

/// All that the command found.
struct Findings {
    settings: Settings,
    is_noise_given: bool,
    survey: Survey,
    sweep: Vec<Sweep>,
    fragile: Vec<usize>,
    /// As given, and after temperature scaling.
    calibrations: Option<[Calibration; 2]>,
}

pub fn run(flags: &Flags, as_json: bool) -> Result<Output> {
    let mut settings = Settings::default();
    (settings.noise, settings.trials) = (flags.noise, flags.trials);
    (settings.batch_size, settings.seed) = (flags.batch_size, flags.device.seed);
    settings.check()?;
    if let Some(path) = &flags.save_rows {
        check_output("--save-rows", path, "csv")?;
        let mut inputs = flags.labels.iter().chain([&flags.logits]);
        inputs.try_for_each(|input| check_distinct("--save-rows", path, input))?;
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
    let mut hints = flags.layout.hints();
    hints.key.clone_from(&flags.key);
    let bytes = input::read(&flags.logits)?;
    let mut file = read_logits(&bytes, &hints).or_refuse(|| cannot("logits", &flags.logits))?;
    file.notes.iter().for_each(console::note);
    let told = file.notes.len();
    let logits = &file.logits;
    let labels = match &flags.labels {
        Some(path) => {
            let labels = read_labels(&input::read(path)?, logits, &mut file.notes);
            Some(labels.or_refuse(|| cannot("class numbers", path))?)
        }
        None => file.labels().or_refuse(|| cannot("labels", &flags.logits))?,
    };
    file.notes[told..].iter().for_each(console::note);
    let sigma =
        flags.sigma.as_deref().map(|path| anyhow::Ok((path, input::read(path)?))).transpose()?;
    let sigma = sigma
        .as_ref()
        .map(|(path, bytes)| read_noise(bytes, logits).or_refuse(|| cannot("noise", path)));
    let sigma = sigma.transpose()?;

    let mut progress = Progress::new("probing", 0, logits.row_count() as u64);
    let survey =
        survey(logits, &settings, sigma.as_ref(), &mut |rows| progress.advance(rows as u64))?;
    let calibrate = |labels: Vec<u32>| {
        let scaled = calibration(logits, &labels, best_temperature(logits, &labels)?)?;
        anyhow::Ok([calibration(logits, &labels, 1.0)?, scaled])
    };
    let findings = Findings {
        is_noise_given: sigma.is_some(),
        sweep: Sweep::of(logits, settings.seed),
        fragile: survey.most_fragile(flags.fragile),
        calibrations: labels.map(calibrate).transpose()?,
        settings,
        survey,
    };
    if let Some(path) = &flags.save_rows {
        atomic::write_with(path, |file| write_rows(file, &findings.survey.rows))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    // With three figures for every row, it can be several times the file's size.
    let mut json = if as_json { to_json(&findings) } else { json!({}) };
    json["notes"] = json!(file.notes);
    Ok(Output::new(json, text::describe(&findings)))
}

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

fn to_json(Findings { settings, survey, sweep, fragile, calibrations, .. }: &Findings) -> Value {
    let each = |figure: fn(&Row) -> f64| survey.rows.iter().map(figure).collect::<Value>();
    let mut json = json!({
        "rows": survey.rows.len(),
        "classes": survey.correlations.len(),
        "noise": settings.noise,
        "trials": survey.flips.len(),
        "batch_size": survey.batches[0].rows,
        "flips": survey.flips,
        "selected_trial": survey.selected_trial,
        "correlations": survey.correlations,
        "worst_class": survey.worst_class,
        "r_flat": survey.r_flat,
        "expected_r_flat": survey.expected_r_flat,
        "expected_flips": survey.expected_flips(),
        "median_margin": survey.median_margin(),
        "fragile_rows": fragile,
        "sweep": sweep,
        "batches": survey.batches,
    });
    json["flip_probabilities"] = each(|row| row.flip_probability);
    json["margins"] = each(|row| row.margin);
    json["certificates"] = each(Row::certificate);
    if let Some([plain, scaled]) = calibrations {
        json["accuracy"] = plain.scores.accuracy.into();
        json["nll"] = plain.scores.nll.into();
        json["ece"] = plain.scores.ece.into();
        json["reliability"] = json!(plain.reliability);
        json["scaled"] = json!(scaled);
    }
    json
}
