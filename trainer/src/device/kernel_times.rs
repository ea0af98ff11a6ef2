//! How long each convolution kernel takes over a network. They are timed once, and the times are kept.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use flatlab_kernels::conv_kernel::ConvKernel;
use flatlab_kernels::device::Listing;
use flatlab_results::atomic;
use sha2::{Digest, Sha256};

use crate::progress::Progress;
use crate::{console, lock};

/// Seconds by a kernel's name, or `None` for one that does not run.
type Times = BTreeMap<String, Option<f64>>;

/// The place for the times of one piece of work on one card, if there is a cache.
pub(super) struct KernelTimes(Option<PathBuf>);

impl KernelTimes {
    /// Another card, driver, `shape` of work or release of flatlab has another file in the `cache`.
    pub(super) fn of(card: &Listing, shape: &str, cache: Option<PathBuf>) -> Self {
        let key = (env!("CARGO_PKG_VERSION"), &card.name, &card.details, shape);
        let name = hex::encode(&Sha256::digest(format!("{key:?}"))[..8]);
        Self(cache.map(|cache| cache.join("kernels").join(name + ".json")))
    }

    /// The `kernels`, fastest first. `time` is called if their times are not kept, or `afresh`.
    pub(super) fn rank(
        &self,
        mut kernels: Vec<ConvKernel>,
        afresh: bool,
        time: impl Fn(ConvKernel) -> Option<f64>,
    ) -> Vec<ConvKernel> {
        let kept = || self.kept(&kernels).filter(|_| !afresh);
        // Runs that start together would slow each other's timing.
        let folder = self.0.as_ref().and_then(|file| file.parent());
        let _turn = folder.filter(|_| kept().is_none()).map(lock::take_turn);
        let times = kept().unwrap_or_else(|| self.take(&kernels, time));
        let seconds = |kernel: &ConvKernel| times[&kernel.to_string()].unwrap_or(f64::INFINITY);
        kernels.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
        kernels
    }

    fn kept(&self, kernels: &[ConvKernel]) -> Option<Times> {
        let times: Times = serde_json::from_slice(&fs::read(self.0.as_ref()?).ok()?).ok()?;
        kernels.iter().all(|kernel| times.contains_key(&kernel.to_string())).then_some(times)
    }

    fn take(&self, kernels: &[ConvKernel], time: impl Fn(ConvKernel) -> Option<f64>) -> Times {
        console::note(format!(
            "timing {} convolution kernels on this network, once",
            kernels.len()
        ));
        let mut progress = Progress::new("timing kernels", 0, kernels.len() as u64);
        let mut times = Times::new();
        for &kernel in kernels {
            let seconds = time(kernel);
            let outcome = seconds.map_or("does not run".into(), |it| format!("{:.2} ms", it * 1e3));
            progress.line(format!("  {kernel}: {outcome}"));
            progress.advance(1);
            times.insert(kernel.to_string(), seconds);
        }
        let file = self.0.as_ref().context("there is no cache; set FLATLAB_CACHE to a folder");
        if let Err(cause) = file.and_then(|file| atomic::write(file, &serde_json::to_vec(&times)?))
        {
            console::note(format!("warning: the kernels' times are not kept: {cause:#}"));
        }
        times
    }
}

#[cfg(test)]
mod tests {
    use flatlab_kernels::test_device::wrong_kernel;

    use super::*;
    use crate::device::host;

    #[test]
    fn times_are_taken_once_for_each_card_driver_and_shape() {
        let cache = tempfile::tempdir().unwrap();
        let kernels =
            [wrong_kernel(), ConvKernel::selected(&flatlab_kernels::device::cpu(), false)];
        // The place of the kernel that comes first, if that of `fastest` would win a timing.
        let first = |[name, details, shape]: [&str; 3], afresh: bool, fastest: usize| {
            let card = Listing { name: name.into(), details: details.into(), ..host::listing() };
            let time = |kernel| Some(if kernel == kernels[fastest] { 1.0 } else { 2.0 });
            let times = KernelTimes::of(&card, shape, Some(cache.path().into()));
            let ranked = times.rank(kernels.into(), afresh, time);
            kernels.iter().position(|&kernel| kernel == ranked[0]).unwrap()
        };
        let usual = ["H100", "580.1", "resnet18"];
        assert_eq!([first(usual, false, 1), first(usual, false, 0)], [1, 1]);
        for other in
            [["T4", "580.1", "resnet18"], ["H100", "590", "resnet18"], ["H100", "580.1", "vgg16"]]
        {
            assert_eq!(first(other, false, 0), 0);
        }
        assert_eq!([first(usual, true, 0), first(usual, false, 1)], [0, 0]);
        for file in fs::read_dir(cache.path().join("kernels")).unwrap() {
            let _ = fs::write(file.unwrap().path(), "{\"cut off");
        }
        assert_eq!(first(usual, false, 1), 1);
    }

    #[test]
    fn a_kernel_that_does_not_run_comes_last_and_no_cache_is_needed() {
        let kernels =
            [wrong_kernel(), ConvKernel::selected(&flatlab_kernels::device::cpu(), false)];
        let time = |kernel| (kernel == kernels[1]).then_some(9.0);
        assert_eq!(KernelTimes(None).rank(kernels.into(), false, time), [kernels[1], kernels[0]]);
    }
}
