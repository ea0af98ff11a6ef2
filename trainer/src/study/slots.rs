//! Sharing cores and cards out among a study's jobs.

use std::collections::BTreeSet;

use anyhow::Result;
use flatlab_kernels::device::Kind;
use indicatif::HumanBytes;

use super::plan::{Plan, Planned};
use crate::console;
use crate::device::{self, Choice, Compute};

/// Where one run at a time is carried out.
pub(super) struct Slot {
    pub(super) device: String,
    pub(super) threads: usize,
}

/// Opens the study's device, refuses a run that it cannot hold, and shares it out among `jobs`.
pub(super) fn prepare(plan: &Plan, runs: &[&Planned], jobs: usize) -> Result<(Compute, Vec<Slot>)> {
    let compute = plan.settings.device.open()?.with_kernel(&plan.settings.kernel)?;
    let mut needed = 0;
    for run in runs {
        let workload = run.outline.workload(compute.precision(run.settings.precision())?);
        compute.check_fits(&workload)?;
        compute.precision(Some(run.outline.config.recipe.precision))?;
        needed = needed.max(workload.likely_bytes());
    }
    let devices = devices_like(&compute, plan.settings.device.device);
    let mut jobs = jobs.min(runs.len()).max(1);
    if let Some(memory) = compute.memory_bytes().filter(|_| compute.listing.kind != Kind::Cpu) {
        let room = devices.len() * runs_in(memory, needed);
        if jobs > room {
            console::note(format!(
                "a run may need {} of the {} on {}, so this runs {room} at a time",
                HumanBytes(needed),
                HumanBytes(memory),
                compute.listing.name
            ));
            jobs = room;
        }
    }
    if jobs == 1 && devices.len() > 1 && runs.len() > 1 {
        console::note(format!("--jobs {} would use every GPU", devices.len()));
    }
    Ok((compute, deal(&devices, jobs, rayon::current_num_threads())))
}

/// The open device's id, and then those of the cards like it, unless `choice` names one.
fn devices_like(compute: &Compute, choice: Choice) -> Vec<String> {
    let own = &compute.listing;
    let any_card = own.kind == Kind::Gpu && !matches!(choice, Choice::Gpu(Some(_)));
    let listed = if any_card { device::list() } else { Vec::new() };
    // Another model, such as an integrated GPU, would be slower, and may lack f16.
    let alike = listed.into_iter().filter(|other| other.name == own.name && other.id != own.id);
    [own.id.clone()].into_iter().chain(alike.map(|other| other.id)).collect()
}

/// How many runs that each have `needed` bytes share a card. A tenth of its `memory` is left for a
/// display and for the study's own process. One run may always try, since its need is an estimate.
fn runs_in(memory: u64, needed: u64) -> usize {
    (memory / 10 * 9 / needed.max(1)).max(1) as usize
}

/// The `jobs` go round the `devices`, and share the `threads`.
fn deal(devices: &[String], jobs: usize, threads: usize) -> Vec<Slot> {
    let slot = |index: usize| Slot {
        device: devices[index % devices.len()].clone(),
        threads: (threads / jobs + usize::from(index < threads % jobs)).max(1),
    };
    (0..jobs).map(slot).collect()
}

/// How many runs advance at the pace of one alone. Those on one card take turns at it.
pub(super) fn side_by_side(slots: &[Slot], kind: Kind) -> usize {
    match kind {
        Kind::Cpu => slots.len(),
        _ => slots.iter().map(|slot| &slot.device).collect::<BTreeSet<_>>().len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dealt(devices: &[&str], jobs: usize, threads: usize) -> Vec<Slot> {
        deal(&devices.iter().map(ToString::to_string).collect::<Vec<_>>(), jobs, threads)
    }

    #[test]
    fn jobs_share_out_the_cores_and_go_round_the_cards() {
        let shares = |devices, jobs, threads| -> Vec<String> {
            let slots = dealt(devices, jobs, threads).into_iter();
            slots.map(|slot| format!("{} × {}", slot.device, slot.threads)).collect()
        };
        assert_eq!(shares(&["cpu"], 3, 8), ["cpu × 3", "cpu × 3", "cpu × 2"]);
        assert_eq!(shares(&["cpu"], 2, 1), ["cpu × 1", "cpu × 1"]);
        assert_eq!(shares(&["gpu:0", "gpu:1"], 3, 6), ["gpu:0 × 2", "gpu:1 × 2", "gpu:0 × 2"]);
        assert_eq!(shares(&["gpu:1", "gpu:0"], 1, 8), ["gpu:1 × 8"]);
    }

    #[test]
    fn a_card_takes_the_runs_that_fit_in_nine_tenths_of_it_and_at_least_one() {
        assert_eq!([300, 301, 450, 451, 2000].map(|needed| runs_in(1000, needed)), [3, 2, 2, 1, 1]);
    }

    #[test]
    fn sharing_a_card_is_not_counted_as_a_gain_in_time() {
        assert_eq!(side_by_side(&dealt(&["gpu:0", "gpu:1"], 5, 8), Kind::Gpu), 2);
        assert_eq!(side_by_side(&dealt(&["cpu"], 5, 8), Kind::Cpu), 5);
    }
}
