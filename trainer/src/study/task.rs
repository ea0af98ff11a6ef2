//! One run of a study, trained and measured in a process of its own, so that its crash is its own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::stored::measures::{Measurement, Split, Variant};
use flatlab_results::stored::run::StoredRun;
use flatlab_results::stored::study::ArmFile;
use flatlab_shared::measure::Settings;
use serde_json::json;

use super::flags::Measuring;
use super::plan::{Plan, Planned};
use crate::console::Report;
use crate::data::DataFlags;
use crate::device::{Compute, DeviceFlags};
use crate::failure::Interrupted;
use crate::measuring::Subject;
use crate::run::{self, NormalisationFlags, Source, TrainFlags};
use crate::{interrupt, lock, progress};

pub const COMMAND: &str = "study-task";

#[derive(clap::Args)]
pub struct Flags {
    #[arg(long)]
    out: PathBuf,
    #[arg(long)]
    arm: String,
    #[arg(long)]
    family: String,
    /// A parent is watching: it reads progress from stdout, of which training is this share, and
    /// closes stdin to stop the run
    #[arg(long)]
    watched: Option<f64>,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    train: TrainFlags,
    #[command(flatten)]
    device: DeviceFlags,
}

/// The arguments that carry out `run`, but for its device and threads.
pub fn arguments(plan: &Plan, run: &Planned) -> Result<Vec<String>> {
    let own = [
        COMMAND.into(),
        format!("--out={}", std::path::absolute(&run.folder)?.display()),
        format!("--arm={}", run.arm),
        format!("--family={}", run.family),
        format!("--seed={}", run.seed),
    ];
    Ok([own.into(), plan.flags.measuring.arguments(), run.train_arguments()].concat())
}

pub fn run(flags: &Flags) -> Result<Report> {
    if flags.watched.is_some() {
        interrupt::when_stdin_closes();
    }
    let _turn = lock::take_turn(&flags.out)?;
    let mut file = ArmFile::new(&flags.arm, &flags.family);
    file.write(&flags.out)?;
    match train_and_measure(flags) {
        Ok(measured) => (file.measuring, file.measured) = (flags.measuring.arguments(), measured),
        Err(error) => {
            if !error.is::<Interrupted>() {
                file.error = Some(format!("{error:#}"));
                // If this fails too, the first error is the one to tell.
                let _ = file.write(&flags.out);
            }
            return Err(error);
        }
    }
    file.write(&flags.out)?;
    Ok(Report::new(json!({}), "trained and measured".into()))
}

fn train_and_measure(flags: &Flags) -> Result<Vec<Variant>> {
    let compute = flags.device.open()?;
    let relay = |part: &dyn Fn(f64) -> std::ops::Range<f64>| {
        flags.watched.map(|it| progress::relay(part(it)))
    };
    relay(&|training| 0.0..training);
    // A finished run needs only its model, so its checkpoint may have been deleted. Training
    // writes damaged metrics again from the checkpoint, and names any other damage.
    if !StoredRun::read(&flags.out).ok().flatten().is_some_and(|it| it.is_finished()) {
        run::train(&flags.train, flags.device.seed, &compute, &flags.out)?;
    }

    relay(&|training| training..training);
    let mut subject = open(&flags.out, None, &compute)?;
    // The training split's scores come with its flips, and give the generalisation gap.
    let flips = [("flips".parse()?, Settings::default())];
    let mut taken = subject.take(Split::Test, &flips, false)?;
    taken.extend(subject.take(Split::Train, &flips, false)?);

    relay(&|training| training..1.0);
    let all = subject.images(Split::Train).labels().len();
    let (wanted, images) = (flags.measuring.wanted()?, flags.measuring.images(all));
    if images < all && !wanted.is_empty() {
        drop(subject);
        subject = open(&flags.out, Some(images), &compute)?;
    }
    taken.extend(subject.take(Split::Train, &wanted, false)?);
    Ok(taken.iter().map(Measurement::variant).collect())
}

fn open(run: &Path, train_limit: Option<usize>, compute: &Compute) -> Result<Subject> {
    let source = Source::read(run)?;
    let dataset = source.load_data(&DataFlags { train_limit, ..DataFlags::default() })?;
    Subject::new(source, dataset, &NormalisationFlags::default(), compute)
}
