//! Which reading is taken, and when none is.

use std::path::Path;

use anyhow::Result;
use flatlab_kernels::image::SIDE;
use flatlab_results::refusal::{refusal, refuse};
use flatlab_shared::network::Model;

use super::account::{Basis, Misfit, Reading, triple};
use super::scorer::{Candidate, SAMPLE, Scorer};
use super::search::{Found, Stated};
use super::{by_loss, constants, ties};
use crate::console;
use crate::data::{DataSettings, Dataset};
use crate::weights::Contents;

/// The most that a reading may be off. Right ones come to about 0.02, and to 0.1 on kindred data or
/// at a high learning rate.
const LIMITS: Misfit = Misfit { input: 0.15, later: 0.13 };
/// Before so many steps, the statistics trail the moving weights, and the limits widen in proportion.
const SETTLED_STEPS: f64 = 100.0;

/// What a model is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// Its outputs and their scores are the result, so a doubtful reading is refused.
    Scores,
    /// The same, on images whose labels do not apply.
    Logits,
    /// Training starts from it, on any data.
    Training,
}

/// A model from a weights file, and all that bears on how it is read.
pub(crate) struct Question<'a> {
    pub(crate) path: &'a Path,
    pub(crate) model: &'a Model,
    pub(crate) contents: &'a Contents,
    pub(crate) dataset: &'a Dataset,
    /// What loaded `dataset`.
    pub(crate) data: &'a DataSettings,
    pub(crate) stated: Stated,
    pub(crate) is_unchecked: bool,
    pub(crate) purpose: Use,
}

impl Question<'_> {
    pub(crate) fn answer(mut self) -> Result<Reading> {
        let architecture = self.model.architecture();
        let mut is_recorded = false;
        if let Some(record) = &self.contents.record {
            let recorded = Stated {
                structure: architecture.with(record.structure)?.structure(),
                side: Some(record.image_size),
                normalisation: Some(record.normalisation),
            };
            self.stated = Stated {
                structure: self.stated.structure.or(recorded.structure),
                side: self.stated.side.or(recorded.side),
                normalisation: self.stated.normalisation.or(recorded.normalisation),
            };
            is_recorded = self.stated == recorded;
        }
        if self.stated.normalisation.is_none() && !self.dataset.has_train() {
            refuse!(
                "{} does not say how its images were normalised, and {} has no training images to tell that by\n  \
                 Give --mean and --std. `flatlab eval` finds them, given the data that it was trained on.",
                self.path.display(),
                self.dataset.source
            );
        }
        let usual = Candidate {
            structure: architecture.with(self.stated.structure)?.structure(),
            side: self.stated.side.unwrap_or(SIDE),
            normalisation: self.stated.normalisation.unwrap_or(self.dataset.normalisation),
            augmented: false,
        };
        usual.normalisation.check()?;
        if is_recorded || self.is_unchecked {
            let basis = if is_recorded { Basis::Recorded } else { Basis::Unchecked };
            return Ok(self.reading(usual, basis));
        }
        // A small --train-limit must not weaken the check.
        let is_short = self.dataset.train.labels().len() < SAMPLE.min(self.dataset.train_total);
        let whole = DataSettings {
            train_limit: None,
            image_size: None,
            bit_depth: self.dataset.bit_depth(),
            ignore_exif: self.dataset.ignores_exif(),
            ..self.data.clone()
        };
        let whole = is_short.then(|| whole.load()).transpose()?;
        let dataset = whole.as_ref().unwrap_or(self.dataset);
        match Scorer::new(self.model, dataset) {
            Some(scorer) => self.check(scorer, usual),
            None if self.model.has_batch_norm() => Ok(self.reading(usual, Basis::Untrained)),
            None if self.has_training_loss() => self.check_by_loss(dataset, usual),
            None => Ok(self.reading(usual, Basis::Assumed)),
        }
    }

    /// Whether a loss may judge readings. One on test images, or on new classes, may not.
    fn has_training_loss(&self) -> bool {
        self.purpose == Use::Scores && self.dataset.has_train()
    }

    fn check_by_loss(&self, dataset: &Dataset, usual: Candidate) -> Result<Reading> {
        let path = self.path.display();
        console::note(format!(
            "holding readings of {path} against its loss on the training images"
        ));
        match by_loss::better_reading(self.model, dataset, usual, self.stated)? {
            None => Ok(self.reading(usual, Basis::Loss)),
            Some((better, [own, other])) => refuse!(
                "{path} has a loss of {own:.3} on the training images with {}, but of {other:.3} with {}\n  \
                 Its tensors do not show which it was trained with. State the right one with such flags.",
                flags(usual, &[better]),
                flags(better, &[usual])
            ),
        }
    }

    fn check(&self, mut scorer: Scorer<'_>, usual: Candidate) -> Result<Reading> {
        let path = self.path.display();
        console::note(format!("holding readings of {path} against its batch norm's statistics"));
        let steps = scorer.statistics.steps().map_or(SETTLED_STEPS, |steps| steps as f64);
        let slack = (SETTLED_STEPS / steps).max(1.0);
        let mut limits = Misfit { input: slack * LIMITS.input, later: slack * LIMITS.later };

        let Found { best, tied } = scorer.search(usual, self.stated)?;
        let misfit = misfit_of(&mut scorer, best)?;
        let plain = Candidate { structure: usual.structure, side: usual.side, ..best };
        let is_evident = misfit.later <= scorer.later_misfit(plain)?.0 / 2.0;
        // Among so many readings, some will half make up for a structure that none of them has.
        if !is_evident && !tied.contains(&plain) {
            limits.later /= 2.0;
        }
        if misfit.input > limits.input || misfit.later > limits.later {
            if self.purpose != Use::Training {
                return Err(self.misfit_refusal(&mut scorer, best, limits)?);
            }
            // The structure shows through other images too, but their scale can mislead.
            let chosen = if is_evident && misfit.later <= limits.later { best } else { plain };
            let chosen = Candidate { normalisation: usual.normalisation, ..chosen };
            let misfit = Some(misfit_of(&mut scorer, chosen)?);
            return Ok(Reading { misfit, ..self.reading(chosen, Basis::OtherData) });
        }

        let (tied, is_settled) = ties::settle(&mut scorer, tied, usual, self.has_training_loss())?;
        if !is_settled && self.purpose != Use::Training {
            let each: Vec<String> = tied.iter().map(|&it| flags(it, &tied)).collect();
            refuse!(
                "several readings fit the batch norm statistics of {path} equally, and their predictions differ\n  \
                 State the right one:\n    {}",
                each.join("\n    ")
            );
        }
        Ok(Reading {
            misfit: Some(misfit_of(&mut scorer, tied[0])?),
            also_fit: tied[1..].iter().map(|&it| flags(it, &tied[..1])).collect(),
            ..self.reading(tied[0], Basis::Statistics)
        })
    }

    fn misfit_refusal(
        &self,
        scorer: &mut Scorer<'_>,
        best: Candidate,
        limits: Misfit,
    ) -> Result<anyhow::Error> {
        let (input, (later, layers)) = (scorer.input_misfit(best)?, scorer.later_misfit(best)?);
        let (place, found, limit, cause) = if input > limits.input {
            let cause = "The model was trained on other images, or with another normalisation (--mean, --std) or --image-size.";
            ("at the input".into(), input, limits.input, cause)
        } else {
            let first = layers.iter().find(|it| it.misfit > limits.later).unwrap_or(&layers[0]);
            let cause = "The network has another structure (activation, pools, strides, shortcuts) or --image-size, or was trained on another kind of image.";
            (format!("later than the first layer, at `{}`", first.name), later, limits.later, cause)
        };
        let Stated { structure, side, normalisation } = self.stated;
        let is_stated = side.is_some() || normalisation.is_some() || structure.texts().count() > 0;
        Ok(refusal(format!(
            "no {} of {} fits its batch norm's running statistics on {}: the misfit starts {place} ({found:.2}; the limit is {limit:.2})\n  \
             {cause}\n  The closest reading is {}\n  \
             State the right one with such flags. --unchecked uses what you state, though it does not fit.",
            if is_stated { "reading, as far as it is stated," } else { "common reading" },
            self.path.display(),
            self.dataset.source,
            flags(best, &[]),
        )))
    }

    fn reading(&self, chosen: Candidate, basis: Basis) -> Reading {
        let Candidate { structure, side, normalisation, .. } = chosen;
        let common = constants::common(self.dataset.normalisation);
        Reading {
            model: self.model.architecture().described(structure),
            structure,
            image_size: side,
            normalisation,
            constants: common.into_iter().find(|it| it.1 == normalisation).map(|it| it.0.into()),
            basis,
            misfit: None,
            also_fit: Vec::new(),
            network: self.contents.network.clone(),
            left_out: self.contents.left_out.clone(),
        }
    }
}

fn misfit_of(scorer: &mut Scorer<'_>, it: Candidate) -> Result<Misfit> {
    Ok(Misfit { input: scorer.input_misfit(it)?, later: scorer.later_misfit(it)?.0 })
}

/// The flags that state `candidate`, but for those that it shares with all of some `others`.
fn flags(candidate: Candidate, others: &[Candidate]) -> String {
    let all = |it: Candidate| -> Vec<String> {
        let [mean, std] = [it.normalisation.mean, it.normalisation.std].map(triple);
        let structure = it.structure.texts().map(|(key, value)| format!("--{key} {value}"));
        let input = [format!("--image-size {}", it.side), format!("--mean {mean} --std {std}")];
        input.into_iter().chain(structure).collect()
    };
    let mut flags = all(candidate);
    flags.retain(|flag| others.is_empty() || others.iter().any(|&it| !all(it).contains(flag)));
    flags.join(" ")
}
