//! What `--device auto` picks.

use anyhow::{Error, Result, anyhow};
use flatlab_kernels::device::{Kind, Listing, adapters, graphics_api};
use flatlab_results::refusal::refuse;

use super::compute::Compute;
use super::integrated::Contest;
use super::nvidia::{self, Card};
use crate::console;

/// What `auto` would do, as far as that is known before a device starts.
pub struct Forecast {
    /// The device's id, unless `auto` would refuse.
    pub id: Option<String>,
    /// The same in sentences, with its reason.
    pub text: String,
}

/// The GPUs that `auto` may take.
struct Candidates {
    /// Best first.
    cards: Vec<Listing>,
    integrated: Option<Listing>,
    /// Whether `CUDA_VISIBLE_DEVICES` has taken any out.
    some_are_hidden: bool,
}

impl Candidates {
    fn here() -> Self {
        Self::among(adapters(), nvidia::are_hidden())
    }

    fn among(mut listed: Vec<Listing>, hides_nvidia: bool) -> Self {
        listed.retain(|listing| listing.kind == Kind::Gpu);
        let all = listed.len();
        listed.retain(|gpu| !(hides_nvidia && nvidia::drives(gpu)));
        let some_are_hidden = listed.len() < all;
        let (integrated, cards): (Vec<_>, _) =
            listed.into_iter().partition(|gpu| gpu.is_integrated);
        Self { cards, integrated: integrated.into_iter().next(), some_are_hidden }
    }

    fn why_none(&self) -> Error {
        match graphics_api() {
            None => anyhow!("this flatlab was built without the `gpu` feature"),
            Some(_) if self.some_are_hidden => anyhow!("CUDA_VISIBLE_DEVICES hides it"),
            Some(api) => anyhow!("{api} found none"),
        }
    }

    /// No card runs, because of `fault` or as none is listed. That is refused if the user is likely
    /// to be paying for one. Building without the GPU path was a choice of the CPU.
    fn check_none_idles(
        &self,
        fault: Option<&Error>,
        allotted: impl FnOnce() -> Option<Card>,
    ) -> Result<()> {
        // Jetson's and Spark's GPUs are integrated, and are the ones that `nvidia-smi` lists.
        let is_accounted_for = self.integrated.iter().any(nvidia::drives);
        let Some(api) = graphics_api().filter(|_| !is_accounted_for) else { return Ok(()) };
        let Some(card) = allotted() else { return Ok(()) };
        let problem = match fault.filter(|_| self.cards.iter().any(nvidia::drives)) {
            Some(fault) => format!("{fault:#}"),
            None => format!("{} is here, but {api} does not find it\n{}", card.name, card.remedy()),
        };
        refuse!("{problem}\n  To run without the card, use --device cpu.")
    }
}

/// Refuses, with the remedy, if there is an NVIDIA card for this process that Vulkan does not list.
pub(super) fn check_none_is_missed() -> Result<()> {
    let candidates = Candidates::here();
    if candidates.cards.is_empty() {
        candidates.check_none_idles(None, Card::allotted)
    } else {
        Ok(())
    }
}

/// The best card that starts; else the faster of an integrated GPU and the CPU.
pub(super) fn open() -> Result<Compute> {
    let (candidates, mut fault) = (Candidates::here(), None);
    for card in &candidates.cards {
        match Compute::start(card.clone()) {
            Ok(compute) => return Ok(compute),
            Err(cause) => fault = fault.or(Some(cause)),
        }
    }
    candidates.check_none_idles(fault.as_ref(), Card::allotted)?;
    let outcome = match (&candidates.integrated, fault) {
        (Some(gpu), fault) => {
            fault.iter().for_each(|fault| console::note(format!("warning: {fault:#}")));
            Contest::with(gpu).open_faster()
        }
        (None, fault) => Err(fault.unwrap_or_else(|| candidates.why_none())),
    };
    Ok(outcome.unwrap_or_else(|reason| {
        console::note(format!("no usable GPU ({reason:#}), so this runs on the CPU"));
        Compute::cpu()
    }))
}

/// It starts no device.
pub fn forecast() -> Forecast {
    let candidates = Candidates::here();
    let picks = |id: &str, why: String| Forecast {
        id: Some(id.into()),
        text: format!("--device auto picks {id}{why}."),
    };
    if let Some(card) = candidates.cards.first() {
        return picks(&card.id, String::new());
    }
    if let Err(refusal) = candidates.check_none_idles(None, Card::allotted) {
        return Forecast { id: None, text: format!("--device auto refuses: {refusal:#}") };
    }
    match candidates.integrated.as_ref().map(|gpu| (gpu, Contest::with(gpu).kept())) {
        Some((gpu, Some(speeds))) => {
            picks(if speeds.favour_gpu() { &gpu.id } else { "cpu" }, format!(": {speeds}"))
        }
        Some((gpu, None)) => {
            picks(&gpu.id, ", unless the CPU is faster. Its first use times both".into())
        }
        None if candidates.some_are_hidden || graphics_api().is_none() => {
            picks("cpu", format!(", for want of a GPU: {}", candidates.why_none()))
        }
        None => {
            picks("cpu", ". No GPU was found; if there is one, install its Vulkan driver".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::host;

    fn gpu(name: &str, driver: &str, is_integrated: bool) -> Listing {
        let details = format!("Vulkan, {driver}");
        Listing { kind: Kind::Gpu, name: name.into(), details, is_integrated, ..host::listing() }
    }

    #[test]
    fn an_empty_cuda_visible_devices_hides_nvidias_cards_alone() {
        let listed = vec![
            gpu("Tesla T4", "NVIDIA 580.1", false),
            gpu("Radeon", "radv", false),
            gpu("Iris", "Intel", true),
            Listing { kind: Kind::Software, ..gpu("llvmpipe", "llvmpipe", false) },
        ];
        for (hides, expected) in [(false, &["Tesla T4", "Radeon"][..]), (true, &["Radeon"])] {
            let candidates = Candidates::among(listed.clone(), hides);
            assert!(candidates.cards.iter().map(|card| &card.name).eq(expected));
            assert_eq!(candidates.integrated.unwrap().name, "Iris");
        }
    }

    #[test]
    #[cfg(feature = "gpu")]
    fn an_allotted_card_that_does_not_run_is_refused_with_its_own_cause() {
        let refusal = |listed: Listing, fault: Option<Error>| {
            let card = || Card::parse("GPU-1, 580.1, Disabled, Tesla T4").pop();
            let outcome =
                Candidates::among(vec![listed], false).check_none_idles(fault.as_ref(), card);
            outcome.err().map(|refusal| refusal.to_string())
        };
        let missed = refusal(gpu("Iris", "Intel", true), None).unwrap();
        assert!(missed.starts_with("Tesla T4 is here, but") && missed.contains("--device cpu"));
        let failed =
            refusal(gpu("Tesla T4", "NVIDIA", false), Some(anyhow!("it is lost"))).unwrap();
        assert!(failed.starts_with("it is lost\n") && !failed.contains("driver"));
        assert_eq!(refusal(gpu("GB10", "NVIDIA", true), None), None);
    }
}
