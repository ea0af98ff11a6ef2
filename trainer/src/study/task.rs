//! One run of a study, trained and measured in a process of its own, so that its crash is its own.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::stored::measures::{Measurement, Split, Variant};
use flatlab_results::stored::run::StoredRun;
use flatlab_results::stored::study::ArmFile;
use flatlab_shared::measure::Settings;
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;

use super::plan::{Plan, Planned};
use super::settings::Measuring;
use crate::data::DataSettings;
use crate::device::{Compute, DeviceSettings, KernelChoice, KernelSettings};
use crate::interrupt::Interrupted;
use crate::measuring::{ModelSettings, Subject};
use crate::run::{self, RunSettings, Source};
use crate::{interrupt, lock, progress};

/// The command that the program which a study starts must have. It hands a [`Task`] its flags.
pub const COMMAND: &str = "study-task";

settings! {
    /// One run of a study, as its own process is told of it.
    pub struct Task {
        /// The run's folder
        out: PathBuf = PathBuf::new();
        /// Its arm
        arm: String = String::new();
        /// That name without the settings of any sweep
        family: String = String::new();
        /// A parent is watching: it reads progress from stdout, of which training is this share, and
        /// closes stdin to stop the run
        watched: Option<f64> = None;
    }
    with {
        /// What to measure.
        measuring: Measuring;
        /// What to train.
        train: RunSettings;
        /// Where.
        device: DeviceSettings;
        /// With which kernel.
        kernel: KernelSettings;
    }
}

/// The arguments that carry out `run`, but for its device and threads.
pub(super) fn arguments(plan: &Plan, run: &Planned) -> Result<Vec<String>> {
    let own = [
        COMMAND.into(),
        format!("--out={}", std::path::absolute(&run.folder)?.display()),
        format!("--arm={}", run.arm),
        format!("--family={}", run.family),
        format!("--seed={}", run.seed),
    ];
    let kernel = match &plan.settings.kernel.kernel {
        KernelChoice::Auto => Vec::new(),
        chosen => vec![format!("--kernel={chosen}")],
    };
    Ok([own.into(), kernel, plan.settings.measuring.record(), run.settings.arguments()].concat())
}

/// Trains and measures, and records in `arm.json` how that ended.
pub fn run(task: &Task) -> Result<()> {
    task.check()?;
    if task.watched.is_some() {
        interrupt::when_stdin_closes();
    }
    let turn = lock::take_turn(&task.out)?;
    // Another process may have done it meanwhile.
    if is_trained(&task.out) && ArmFile::is_measured(&task.out, &task.measuring.record()) {
        return Ok(());
    }
    let mut file = ArmFile::new(&task.arm, &task.family);
    record_unmeasured(&task.out, &file)?;
    let outcome = train_and_measure(task);
    turn.check()?;
    match outcome {
        Ok(measured) => (file.measuring, file.measured) = (task.measuring.record(), measured),
        Err(error) => {
            if !error.is::<Interrupted>() {
                file.error = Some(format!("{error:#}"));
                // If this fails too, the first error is the one to tell.
                let _ = record_unmeasured(&task.out, &file);
            }
            return Err(error);
        }
    }
    file.write(&task.out)
}

/// Writes the `file` of an attempt that has no measures, unless an earlier attempt's has some.
pub(super) fn record_unmeasured(run: &Path, file: &ArmFile) -> Result<()> {
    let has_measures = ArmFile::read(run).ok().flatten().is_some_and(|it| !it.measured.is_empty());
    if has_measures && is_trained(run) { Ok(()) } else { file.write(run) }
}

fn is_trained(run: &Path) -> bool {
    StoredRun::read(run).ok().flatten().is_some_and(|it| it.is_finished())
}

fn train_and_measure(task: &Task) -> Result<Vec<Variant>> {
    let compute = task.device.open()?.with_kernel(&task.kernel)?;
    let relay = |part: &dyn Fn(f64) -> std::ops::Range<f64>| {
        task.watched.map(|it| progress::relay(part(it)))
    };
    relay(&|training| 0.0..training);
    // A finished run needs only its model, so its checkpoint may have been deleted.
    if !is_trained(&task.out) {
        run::train(&task.train, task.device.seed, &compute, &task.out)?;
    }

    relay(&|training| training..training);
    let mut subject = open(&task.out, None, &compute)?;
    // The training split's scores come with its flips, and give the generalisation gap.
    let flips = [("flips".parse()?, Settings::default())];
    let mut taken = subject.take(Split::Test, &flips, false)?;
    taken.extend(subject.take(Split::Train, &flips, false)?);

    relay(&|training| training..1.0);
    let all = subject.images(Split::Train).labels().len();
    let (wanted, images) = (task.measuring.wanted(), task.measuring.images(all));
    if images < all && !wanted.is_empty() {
        drop(subject);
        subject = open(&task.out, Some(images), &compute)?;
    }
    taken.extend(subject.take(Split::Train, &wanted, false)?);
    Ok(taken.iter().map(Measurement::variant).collect())
}

fn open(run: &Path, train_limit: Option<usize>, compute: &Compute) -> Result<Subject> {
    let source = Source::read(run)?;
    let data = DataSettings { train_limit, ..DataSettings::default() };
    let dataset = source.load_data(&data)?;
    Subject::new(source, dataset, &ModelSettings { data, ..ModelSettings::default() }, compute)
}
