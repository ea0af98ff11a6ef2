//! `flatlab eval`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flatlab_shared::data::DeviceImages;
use flatlab_shared::metrics::{Logits, score};
use npyz::WriterBuilder;

use crate::console::{self, Report, percent, table};
use crate::data::DataFlags;
use crate::device::DeviceFlags;
use crate::failure::refuse;
use crate::run::{NormalisationFlags, Source};
use crate::{atomic, predict};

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Without --data, a run is measured on its own data.

Examples:
  flatlab eval runs/fsfp
  flatlab eval weights.pt --data cifar100 --split train --save-logits logits.npy"
)]
pub struct Flags {
    /// A run folder, or a weights file (.safetensors, .pt, .pth) with torchvision's names
    model: PathBuf,
    /// Which images to measure
    #[arg(long, value_enum, default_value_t = Split::Test, ignore_case = true)]
    split: Split,
    /// Save the logits as a float32 array, one row per image
    #[arg(long, value_name = "F.npy")]
    save_logits: Option<PathBuf>,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    normalisation: NormalisationFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Split {
    Train,
    Test,
}

pub fn run(flags: &Flags) -> Result<Report> {
    if let Some(path) = &flags.save_logits {
        let has_folder =
            std::path::absolute(path).is_ok_and(|it| it.parent().is_some_and(Path::is_dir));
        if !has_folder || !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy")) {
            refuse!(
                "--save-logits needs a .npy file in a folder that exists, not {}",
                path.display()
            );
        }
    }
    let source = Source::read(&flags.model)?;
    let compute = flags.device.open()?;
    let dataset = source.load_data(&flags.data)?;
    console::note(dataset.summary());
    let normalisation = flags.normalisation.resolve(Some(&source), &dataset)?;
    let (split, images) = match flags.split {
        Split::Train => ("train", dataset.train),
        Split::Test => ("test", dataset.test),
    };
    let images = DeviceImages::new(images, &normalisation, &compute.device);
    let logits = predict::logits(&source.model, &images)?;
    if !logits.values().iter().all(|logit| logit.is_finite()) {
        refuse!(
            "the logits of {} overflow on these images: its weights have diverged",
            flags.model.display()
        );
    }
    if let Some(path) = &flags.save_logits {
        atomic::write_with(path, |file| write_npy(file, &logits))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let scores = score(&logits, images.labels())?;
    let row = vec![
        split.into(),
        scores.examples.to_string(),
        percent(scores.accuracy),
        format!("{:.4}", scores.nll),
        format!("{:.4}", scores.ece),
    ];
    let text = table(&["split", "examples", "accuracy", "NLL", "ECE"], 1, [row]);
    Ok(Report::new(serde_json::to_value(scores)?, text))
}

fn write_npy(file: &mut dyn Write, logits: &Logits) -> Result<()> {
    let shape = logits.shape().map(|length| length as u64);
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(logits.values().iter().copied())?;
    Ok(writer.finish()?)
}
