//! NVIDIA cards as CUDA's tools see them. Many rented machines have CUDA's half of the driver alone,
//! and there Vulkan finds no card.

use std::env;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use flatlab_kernels::device::Listing;

/// `nvidia-smi` can hang on a card that has failed.
const PATIENCE: Duration = Duration::from_secs(15);

/// A card that `nvidia-smi` lists. It leaves out those that a container or a cgroup hides.
#[derive(Debug)]
pub(super) struct Card {
    pub(super) name: String,
    uuid: String,
    driver: String,
    /// Whether it is divided into MIG instances.
    is_divided: bool,
}

/// Whether NVIDIA's driver listed this.
pub(super) fn drives(listing: &Listing) -> bool {
    listing.details.contains("NVIDIA")
}

fn visible_devices() -> Option<String> {
    env::var("CUDA_VISIBLE_DEVICES").ok()
}

/// CUDA reads its list up to the first entry that names no device, as `-1` and Slurm's `NoDevFiles` do.
fn first_entry(visible: &str) -> Option<&str> {
    let entry = visible.split(',').next()?.trim();
    let is_device =
        entry.parse::<usize>().is_ok() || entry.starts_with("GPU-") || entry.starts_with("MIG-");
    is_device.then_some(entry)
}

/// Whether `CUDA_VISIBLE_DEVICES` keeps this process from every NVIDIA card.
pub(super) fn are_hidden() -> bool {
    visible_devices().is_some_and(|visible| first_entry(&visible).is_none())
}

impl Card {
    /// One that this process is meant to use.
    pub(super) fn allotted() -> Option<Self> {
        let in_slurm = env::var_os("SLURM_JOB_ID").is_some();
        Self::allotted_among(Self::all, visible_devices().as_deref(), in_slurm)
    }

    fn allotted_among(
        all: impl FnOnce() -> Option<Vec<Self>>,
        visible: Option<&str>,
        in_slurm: bool,
    ) -> Option<Self> {
        let entry = match visible {
            Some(visible) => first_entry(visible)?,
            // Slurm sets the variable in each job that it gives a card.
            None if in_slurm => return None,
            None => "0",
        };
        let mut cards = all()?.into_iter();
        match entry.parse() {
            Ok(index) => cards.nth(index),
            Err(_) if entry.starts_with("MIG-") => cards.find(|card| card.is_divided),
            Err(_) => cards.find(|card| card.uuid.starts_with(entry)),
        }
    }

    fn all() -> Option<Vec<Self>> {
        let mut query = Command::new("nvidia-smi");
        query.args([
            "--query-gpu=uuid,driver_version,mig.mode.current,name",
            "--format=csv,noheader",
        ]);
        let (sender, answer) = mpsc::channel();
        std::thread::spawn(move || sender.send(query.stdin(Stdio::null()).output()));
        let output = answer.recv_timeout(PATIENCE).ok()?.ok()?;
        Some(Self::parse(&String::from_utf8_lossy(&output.stdout)))
    }

    /// Complaints come on stdout too, and are passed over.
    pub(super) fn parse(text: &str) -> Vec<Self> {
        let card = |line: &str| match line.splitn(4, ", ").collect::<Vec<_>>()[..] {
            [uuid, driver, mig, name] if uuid.starts_with("GPU-") => Some(Self {
                name: name.into(),
                uuid: uuid.into(),
                driver: driver.into(),
                is_divided: mig == "Enabled",
            }),
            _ => None,
        };
        text.lines().filter_map(card).collect()
    }

    /// How to let Vulkan find it, in indented lines.
    pub(super) fn remedy(&self) -> String {
        if self.is_divided {
            return "  It is divided into MIG instances, which Vulkan cannot use. Ask for a whole card.".into();
        }
        if cfg!(windows) {
            return "  Install NVIDIA's display driver, and keep the card in WDDM mode.".into();
        }
        let (version, series) = (&self.driver, self.driver.split('.').next().unwrap_or_default());
        format!(
            "  Besides CUDA it needs Vulkan's loader, and the graphics libraries of driver {version}.\n  \
             On Ubuntu and Colab: apt install libvulkan1 libegl1 libnvidia-gl-{series}\n  \
             In a container: install libvulkan1, libegl1 and libxext6, and start it with NVIDIA_DRIVER_CAPABILITIES=all."
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTED: &str =
        "GPU-aa11, 580.1, [N/A], Tesla T4\r\nGPU-bb22, 580.1, Enabled, NVIDIA A100, 40GB\n";

    fn allotted(listed: &str, visible: Option<&str>, in_slurm: bool) -> Option<String> {
        Card::allotted_among(|| Some(Card::parse(listed)), visible, in_slurm).map(|card| card.name)
    }

    #[test]
    fn the_allotted_card_is_the_first_that_cuda_would_use() {
        let (first, second) = (Some("Tesla T4"), Some("NVIDIA A100, 40GB"));
        for (visible, expected) in [
            ("0,1", first),
            (" 1, 0", second),
            ("0,-1", first),
            ("GPU-bb", second),
            ("MIG-cc33", second),
            ("", None),
            ("-1,0", None),
            ("NoDevFiles", None),
            ("2", None),
            ("GPU-cc", None),
        ] {
            for in_slurm in [false, true] {
                assert_eq!(
                    allotted(LISTED, Some(visible), in_slurm).as_deref(),
                    expected,
                    "{visible}"
                );
            }
        }
        assert_eq!(allotted(LISTED, None, false).as_deref(), first);
        assert_eq!(allotted(LISTED, None, true), None);
    }

    #[test]
    fn a_complaint_is_no_card() {
        for complaint in ["No devices were found\n", "Failed to initialize NVML: a, b, c, d\n", ""]
        {
            assert_eq!(allotted(complaint, None, false), None);
        }
    }

    #[test]
    fn a_divided_card_is_not_sent_for_a_driver() {
        let remedies: Vec<_> = Card::parse(LISTED).iter().map(Card::remedy).collect();
        assert!(remedies[0].contains("driver") && !remedies[0].contains("MIG"));
        assert!(remedies[1].contains("MIG") && !remedies[1].contains("driver"));
    }
}
