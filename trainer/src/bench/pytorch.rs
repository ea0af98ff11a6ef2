//! Runs the PyTorch twin of the Python package, which the binary carries so that it can travel alone.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use flatlab_kernels::device::Kind;
use serde::Deserialize;

use super::plan::{Plan, Timing};
use crate::console;
use crate::device::Compute;

/// A script's name and text.
macro_rules! script {
    ($name:literal) => {
        ($name, include_str!(concat!("../../", env!("FLATLAB_SCRIPTS"), "/", $name)))
    };
}

const SCRIPTS: [(&str, &str); 10] = [
    script!("__init__.py"),
    script!("bench.py"),
    script!("fsfp.py"),
    script!("networks.py"),
    script!("preact.py"),
    script!("resnet.py"),
    script!("sam.py"),
    script!("state.py"),
    script!("vgg.py"),
    script!("vit.py"),
];

#[derive(Deserialize)]
struct Peer {
    description: String,
    images_per_second: BTreeMap<String, f64>,
}

impl Plan {
    /// Adds PyTorch's speed to `timings`, and returns a description of that peer.
    pub fn time_pytorch(
        &self,
        python: &Path,
        compute: &Compute,
        timings: &mut [Timing],
    ) -> Result<String> {
        let peer = time(python, self, compute)?;
        for timing in timings {
            let theirs = peer.images_per_second.get(timing.method).copied();
            timing.pytorch_images_per_second = theirs;
            timing.speed_relative_to_pytorch =
                theirs.map(|theirs| timing.images_per_second / theirs);
        }
        Ok(peer.description)
    }
}

fn time(python: &Path, plan: &Plan, compute: &Compute) -> Result<Peer> {
    let folder = tempfile::tempdir()?;
    let (twin, main) = (folder.path().join("flatlab_twin"), folder.path().join("main.py"));
    std::fs::create_dir(&twin)?;
    for (name, text) in SCRIPTS {
        std::fs::write(twin.join(name), text)?;
    }
    std::fs::write(&main, "from flatlab_twin.bench import main\nmain()\n")?;
    let settings = serde_json::json!({
        "model": plan.architecture.family.name(),
        "width": plan.architecture.width,
        "classes": plan.architecture.classes,
        "side": plan.side,
        "batch_size": plan.batch_size,
        "steps": plan.steps,
        "methods": plan.methods.iter().map(|method| method.name()).collect::<Vec<_>>(),
        "threads": rayon::current_num_threads(),
        "card": (compute.listing.kind == Kind::Gpu).then_some(&compute.listing.name),
        "mixed": plan.precision == flatlab_shared::recipe::Precision::Mixed,
    });
    console::note("timing PyTorch");
    // Leave the card's memory to the peer.
    compute.device.memory_cleanup();
    let output = Command::new(python).arg(main).arg(settings.to_string()).output();
    let output = output.with_context(|| format!("cannot run {}", python.display()))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        bail!(
            "{} could not time PyTorch: {}\n  It needs torch and torchvision.",
            python.display(),
            complaint.lines().last().map_or(output.status.to_string(), String::from)
        );
    }
    serde_json::from_slice(&output.stdout).context("cannot read PyTorch's timings")
}
