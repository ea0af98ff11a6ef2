//! Holds readings against a model's statistics, on a sample of the training images.

use std::collections::BTreeMap;

use anyhow::Result;
use flatlab_kernels::image::SIDE;
use flatlab_shared::data::{DeviceImages, Images, Normalisation};
use flatlab_shared::metrics::Logits;
use flatlab_shared::network::{LayerMisfit, Model, StoredStatistics, Structure};

use crate::data::Dataset;
use crate::device::Compute;
use crate::predict;

/// The most images that a reading is held against.
pub(super) const SAMPLE: usize = 512;

/// The fewest that a costly reading is left with.
const LEAST_IMAGES: usize = 64;
/// The convolution outputs that are spent on one score, unless that leaves too few images.
const BUDGET: usize = 1 << 26;

/// One way to read a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Candidate {
    pub(super) structure: Structure,
    pub(super) side: usize,
    pub(super) normalisation: Normalisation,
    /// Whether training padded and cropped the images. That darkens them, and so moves the
    /// statistics by as much as other constants would.
    pub(super) augmented: bool,
}

/// How much work goes into a score.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Effort {
    /// In batch norms.
    pub(super) depth: usize,
    pub(super) images: usize,
}

pub(super) struct Scorer<'a> {
    pub(super) model: &'a Model,
    pub(super) statistics: StoredStatistics,
    dataset: &'a Dataset,
    /// Always the CPU, so that a file is read alike on every device.
    compute: Compute,
    samples: BTreeMap<[usize; 2], Images>,
    scored: Vec<(Candidate, Effort, Vec<LayerMisfit>)>,
}

impl<'a> Scorer<'a> {
    /// `None` if the statistics say nothing.
    pub(super) fn new(model: &'a Model, dataset: &'a Dataset) -> Option<Self> {
        let compute = Compute::cpu();
        let statistics = StoredStatistics::of(model, &compute.device)?;
        let (samples, scored) = Default::default();
        Some(Self { model, statistics, dataset, compute, samples, scored })
    }

    /// The data's own constants.
    pub(super) fn own(&self) -> Normalisation {
        self.dataset.normalisation
    }

    /// The convolution outputs for one image.
    pub(super) fn activations(&self, it: Candidate) -> Result<usize> {
        Ok(self.model.architecture().with(it.structure)?.activations(it.side))
    }

    /// How many images all of `candidates` can afford.
    pub(super) fn affordable(&self, candidates: &[Candidate]) -> Result<usize> {
        candidates.iter().try_fold(SAMPLE, |count, it| {
            Ok(count.min((BUDGET / self.activations(*it)?).max(LEAST_IMAGES)))
        })
    }

    /// Each batch norm's misfit, from the first on.
    pub(super) fn layers(&mut self, it: Candidate, effort: Effort) -> Result<Vec<LayerMisfit>> {
        if let Some(known) = self.scored.iter().find(|known| (known.0, known.1) == (it, effort)) {
            return Ok(known.2.clone());
        }
        let normalisation = self.corrected(it.normalisation, effort.images)?;
        let images = self.sample(it.side, effort.images)?;
        let images = DeviceImages::new(images, &normalisation, &self.compute.device);
        let architecture = self.model.architecture().with(it.structure)?;
        let misfits = self.statistics.misfits(architecture, &images, it.augmented, effort.depth);
        let misfits = pollster::block_on(misfits)?;
        self.scored.push((it, effort, misfits.clone()));
        Ok(misfits)
    }

    /// The logits of `count` sampled images in evaluation mode, and their labels.
    pub(super) fn logits(&mut self, it: Candidate, count: usize) -> Result<(Logits, Vec<u32>)> {
        let images = self.sample(it.side, count)?;
        let images = DeviceImages::new(images, &it.normalisation, &self.compute.device);
        let model = self.model.clone().with(it.structure)?;
        Ok((predict::logits_with(&model, &images, |_| Ok(()))?, images.labels().into()))
    }

    fn sample(&mut self, side: usize, count: usize) -> Result<Images> {
        if !self.samples.contains_key(&[side, count]) {
            self.samples.insert([side, count], self.dataset.sample(count, side)?);
        }
        Ok(self.samples[&[side, count]].clone())
    }

    /// The constants that give `count` sampled images the mean and SD which `normalisation` gives
    /// the whole split. A sample's chance brightness is most of the first layer's noise.
    fn corrected(&mut self, normalisation: Normalisation, count: usize) -> Result<Normalisation> {
        let (sample, own) = (Normalisation::of(&self.sample(SIDE, count)?), self.own());
        let ratio = |channel: usize| sample.std[channel] / own.std[channel];
        let Normalisation { mean, std } = normalisation;
        Ok(Normalisation {
            mean: [0, 1, 2].map(|it| sample.mean[it] + (mean[it] - own.mean[it]) * ratio(it)),
            std: [0, 1, 2].map(|it| std[it] * ratio(it)),
        })
    }
}
