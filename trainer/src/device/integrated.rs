//! An integrated GPU against the CPU, whose tuned kernels may be faster. Both are timed once, and the
//! speeds are kept in the cache.

use std::fmt;
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use flatlab_kernels::device::Listing;
use flatlab_kernels::image::IMAGE_BYTES;
use flatlab_results::atomic;
use flatlab_shared::data::{DeviceImages, Images, Normalisation};
use flatlab_shared::method::Method;
use flatlab_shared::network::{Architecture, Model};
use flatlab_shared::training::Trainer;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::compute::Compute;
use super::host;
use crate::{cache, console, lock};

const BATCH_SIZE: usize = 64;
/// A GPU compiles its kernels in the first, and settles its memory in the second.
const UNTIMED_STEPS: usize = 2;
const TIMED_STEPS: usize = 3;

/// Images a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Speeds {
    gpu: f64,
    cpu: f64,
}

impl Speeds {
    pub(super) fn favour_gpu(self) -> bool {
        self.gpu > self.cpu
    }
}

impl fmt::Display for Speeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gpu, cpu } = self;
        write!(
            f,
            "ResNet-18 trained on {gpu:.0} images a second on the integrated GPU, and {cpu:.0} on the CPU"
        )
    }
}

pub(super) struct Contest<'a> {
    gpu: &'a Listing,
    /// Where its speeds are kept, if there is a cache.
    file: Option<PathBuf>,
}

impl<'a> Contest<'a> {
    pub(super) fn with(gpu: &'a Listing) -> Self {
        Self::between(gpu, &host::listing(), cache::folder().ok())
    }

    /// Another driver, number of threads or release of flatlab has another file.
    fn between(gpu: &'a Listing, cpu: &Listing, cache: Option<PathBuf>) -> Self {
        let key = (env!("CARGO_PKG_VERSION"), [gpu, cpu].map(|it| (&it.name, &it.details)));
        let name = hex::encode(&Sha256::digest(format!("{key:?}"))[..8]);
        Self { gpu, file: cache.map(|cache| cache.join("speeds").join(name + ".json")) }
    }

    pub(super) fn kept(&self) -> Option<Speeds> {
        serde_json::from_slice(&fs::read(self.file.as_ref()?).ok()?).ok()
    }

    /// It fails if the GPU does.
    pub(super) fn open_faster(&self) -> Result<Compute> {
        let mut started = None;
        let speeds = self.kept_or(|| {
            console::note(format!("timing {} against the CPU, once", self.gpu));
            let architecture = Architecture::new("resnet18".parse()?, 64, 100)?;
            let gpu = speed(started.insert(Compute::start(self.gpu.clone())?), architecture)?;
            Ok(Speeds { gpu, cpu: speed(&Compute::cpu(), architecture)? })
        })?;
        console::note(speeds.to_string());
        match started {
            _ if !speeds.favour_gpu() => Ok(Compute::cpu()),
            Some(compute) => Ok(compute),
            None => Compute::start(self.gpu.clone()),
        }
    }

    fn kept_or(&self, time: impl FnOnce() -> Result<Speeds>) -> Result<Speeds> {
        // Runs that start together would slow each other's timing.
        let folder = self.file.as_ref().and_then(|file| file.parent());
        let _turn = folder.filter(|_| self.kept().is_none()).map(lock::take_turn);
        if let Some(speeds) = self.kept() {
            return Ok(speeds);
        }
        let speeds = time()?;
        let file = self.file.as_ref().context("there is no cache; set FLATLAB_CACHE to a folder");
        if let Err(cause) = file.and_then(|file| atomic::write(file, &serde_json::to_vec(&speeds)?))
        {
            console::note(format!("warning: the speeds are not kept: {cause:#}"));
        }
        Ok(speeds)
    }
}

/// Of SGD's fastest step, in the device's usual precision.
fn speed(compute: &Compute, architecture: Architecture) -> Result<f64> {
    let mut recipe = "sgd".parse::<Method>()?.recipe(architecture.classes);
    (recipe.batch_size, recipe.precision) = (BATCH_SIZE, compute.precision(None)?);
    compute.kernels.check_sample(recipe.precision)?;
    let count = BATCH_SIZE * (UNTIMED_STEPS + TIMED_STEPS);
    let pixels = (0..count * IMAGE_BYTES).map(|index| (index % 251) as u8).collect();
    let labels = (0..count).map(|index| (index % architecture.classes) as u32).collect();
    let images = Images::new(pixels, labels, architecture.classes)?;
    let normalisation = Normalisation::of(&images);
    let images = DeviceImages::new(images, &normalisation, &compute.device);
    let mut trainer = Trainer::new(&recipe, &Model::initial(architecture, 0), images)?;
    let mut fastest = f64::INFINITY;
    for step in 0..UNTIMED_STEPS + TIMED_STEPS {
        let start = Instant::now();
        trainer.step();
        compute.device.sync()?;
        if step >= UNTIMED_STEPS {
            fastest = fastest.min(start.elapsed().as_secs_f64());
        }
    }
    // Kernels that fail are skipped, which is quick, and only a read reports them.
    pollster::block_on(trainer.snapshot())?;
    drop(trainer);
    compute.device.memory_cleanup();
    Ok(BATCH_SIZE as f64 / fastest)
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    const CPU_WINS: Speeds = Speeds { gpu: 20.0, cpu: 50.0 };
    const GPU_WINS: Speeds = Speeds { gpu: 80.0, cpu: 50.0 };

    fn device(details: &str) -> Listing {
        Listing { details: details.into(), ..host::listing() }
    }

    #[test]
    fn devices_are_timed_again_only_with_another_driver_or_other_threads() {
        let cache = tempfile::tempdir().unwrap();
        let speeds = |driver, threads, timed: Result<Speeds>| {
            let gpu = device(driver);
            Contest::between(&gpu, &device(threads), Some(cache.path().into()))
                .kept_or(|| timed)
                .ok()
        };
        assert_eq!(speeds("1.0", "8", Err(anyhow!("the device is lost"))), None);
        assert_eq!(speeds("1.0", "8", Ok(CPU_WINS)), Some(CPU_WINS));
        assert_eq!(speeds("2.0", "8", Ok(GPU_WINS)), Some(GPU_WINS));
        assert_eq!(speeds("1.0", "2", Ok(GPU_WINS)), Some(GPU_WINS));
        assert_eq!(speeds("1.0", "8", Ok(GPU_WINS)), Some(CPU_WINS));
    }

    #[test]
    fn a_damaged_or_unwritable_cache_costs_only_the_timing() {
        let (cache, gpu) = (tempfile::tempdir().unwrap(), device("1.0"));
        let contest = Contest::between(&gpu, &gpu, Some(cache.path().into()));
        contest.kept_or(|| Ok(CPU_WINS)).unwrap();
        fs::write(contest.file.as_ref().unwrap(), "{\"gpu\": 2").unwrap();
        assert_eq!(contest.kept_or(|| Ok(GPU_WINS)).unwrap(), GPU_WINS);
        for no_folder in [contest.file.clone(), None] {
            let contest = Contest::between(&gpu, &gpu, no_folder);
            assert_eq!(contest.kept_or(|| Ok(CPU_WINS)).unwrap(), CPU_WINS);
        }
    }

    #[test]
    fn the_gpu_is_started_only_if_it_was_faster() {
        let missing = Listing { id: "gpu:99".into(), ..device("1.0") };
        let open = |speeds| {
            let cache = tempfile::tempdir().unwrap();
            let contest = Contest::between(&missing, &missing, Some(cache.path().into()));
            contest.kept_or(|| Ok(speeds)).unwrap();
            contest.open_faster().map(|compute| compute.listing.id)
        };
        assert_eq!(open(CPU_WINS).unwrap(), "cpu");
        assert!(open(GPU_WINS).unwrap_err().to_string().starts_with("gpu:99"));
    }

    #[test]
    fn a_timing_takes_whole_steps() {
        let architecture = Architecture::new("resnet8".parse().unwrap(), 2, 10).unwrap();
        assert!(speed(&Compute::cpu(), architecture).unwrap().is_normal());
    }
}
