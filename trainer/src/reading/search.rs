//! The search for the reading that fits best.
//!
//! It varies one group of choices at a time. Within a group, readings meet few images and the first
//! layers, and only those that stay near the best go on to more.

use anyhow::Result;
use flatlab_kernels::image::SIDE;
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::{LayerMisfit, Structure};

use super::constants;
use super::scorer::{Candidate, Effort, SAMPLE, Scorer};

/// The image sizes that are tried, the commonest first.
const SIDES: [usize; 7] = [SIDE, 224, 64, 128, 96, 48, 160];
/// The convolution outputs for one image, past which a size is tried only if it is stated.
const MAX_ACTIVATIONS: usize = 32 << 20;

const WHOLE_INPUT: Effort = Effort { depth: 1, images: SAMPLE };
const INPUT_ROUNDS: &[Effort] = &[Effort { depth: 1, images: 32 }, WHOLE_INPUT];
const GLANCE: Effort = Effort { depth: 7, images: 32 };
const WHOLE_NETWORK: Effort = Effort { depth: usize::MAX, images: SAMPLE };
const NETWORK_ROUNDS: &[Effort] = &[GLANCE, Effort { depth: 20, images: 64 }, WHOLE_NETWORK];
/// The most readings that go on from a round, besides the commonest.
const MOST_KEPT: usize = 5;
/// With more convolution outputs than this for an image, fewer go on, and for one round only.
const COSTLY_ACTIVATIONS: usize = 4 << 20;
const MOST_COSTLY_KEPT: usize = 2;

/// What is known of a reading before any search.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stated {
    pub(crate) structure: Structure,
    pub(crate) side: Option<usize>,
    pub(crate) normalisation: Option<Normalisation>,
}

/// The outcome of a search.
pub(super) struct Found {
    pub(super) best: Candidate,
    /// The readings that fit about as well, with the best among them, the commonest first.
    pub(super) tied: Vec<Candidate>,
}

/// Whether a reading with this `misfit` may yet prove as good as the `best`.
fn is_near(misfit: f64, best: f64) -> bool {
    misfit <= 1.5 * best + 0.01
}

/// Whether chance could have parted the two.
fn is_tied(misfit: f64, best: f64) -> bool {
    misfit <= 1.2 * best + 0.005
}

fn rarity(it: &Candidate, structures: &[Structure]) -> [Option<usize>; 2] {
    let structure = structures.iter().position(|&listed| listed == it.structure);
    [structure, SIDES.iter().position(|&listed| listed == it.side)]
}

fn mean_misfit(layers: &[LayerMisfit]) -> f64 {
    layers.iter().map(|layer| layer.misfit).sum::<f64>() / layers.len() as f64
}

impl Scorer<'_> {
    /// The first batch norm's misfit.
    pub(super) fn input_misfit(&mut self, it: Candidate) -> Result<f64> {
        self.score(it, self.within_budget(WHOLE_INPUT, &[it])?)
    }

    /// The mean misfit of the batch norms after the first, and each one's.
    pub(super) fn later_misfit(&mut self, it: Candidate) -> Result<(f64, Vec<LayerMisfit>)> {
        let effort = self.within_budget(WHOLE_NETWORK, &[it])?;
        Ok((self.score(it, effort)?, self.layers(it, effort)?.split_off(1)))
    }

    fn within_budget(&self, effort: Effort, candidates: &[Candidate]) -> Result<Effort> {
        Ok(Effort { images: effort.images.min(self.affordable(candidates)?), ..effort })
    }

    /// The first layer's misfit if it is alone, or else the mean of the rest.
    fn score(&mut self, it: Candidate, effort: Effort) -> Result<f64> {
        let layers = self.layers(it, effort)?;
        Ok(mean_misfit(&layers[usize::from(layers.len() > 1)..]))
    }

    /// Searches from the `usual` reading, holding what is `stated` fixed.
    pub(super) fn search(&mut self, usual: Candidate, stated: Stated) -> Result<Found> {
        let mut structures = self.model.architecture().structures();
        structures.retain(|&it| stated.structure.or(it) == it);
        let mut best = self.best_input(usual, stated)?.best;
        let (mut tied, mut visited) = (Vec::new(), Vec::new());
        // The best scale can depend on the blocks, and they on it.
        while !visited.contains(&best) {
            visited.push(best);
            tied.clear();
            for (key, _) in usual.structure.blocks().texts() {
                let is_variant =
                    |it: &&Structure| it.unlike(best.structure).texts().all(|it| it.0 == key);
                let variants = structures.iter().filter(is_variant);
                let variants = variants.map(|&structure| Candidate { structure, ..best });
                let found = self.contest(variants.collect(), NETWORK_ROUNDS)?;
                best = found.best;
                tied.extend(found.tied);
            }
            let scales = self.scales(best, &structures, stated.side)?;
            let found = self.contest(scales, NETWORK_ROUNDS)?;
            best = found.best;
            tied.extend(found.tied);
        }
        let input = self.best_input(best, stated)?;
        let Candidate { normalisation, augmented, .. } = input.best;
        let tied = tied.into_iter().map(|it| Candidate { normalisation, augmented, ..it });
        // Augmentation explains the statistics, and is no part of the reading.
        let tied = tied.chain(input.tied).map(|it| Candidate { augmented, ..it });
        let mut distinct = Vec::new();
        tied.for_each(|it| distinct.extend((!distinct.contains(&it)).then_some(it)));
        let constants = constants::common(self.own());
        distinct.sort_by_key(|it| {
            let place = constants.iter().position(|listed| listed.1 == it.normalisation);
            (rarity(it, &structures), place)
        });
        Ok(Found { best: input.best, tied: distinct })
    }

    /// The normalisation that suits the first layer of `base`.
    pub(super) fn best_input(&mut self, base: Candidate, stated: Stated) -> Result<Found> {
        let common = constants::common(self.own()).into_iter().map(|(_, constants)| constants);
        let all: Vec<_> = stated.normalisation.map_or(common.collect(), |only| vec![only]);
        let both = |normalisation| {
            [false, true].map(|augmented| Candidate { normalisation, augmented, ..base })
        };
        self.contest(all.into_iter().flat_map(both).collect(), INPUT_ROUNDS)
    }

    /// `base` with each stem, at each size up to where the misfit is rising and already poor. So
    /// the costly readings are tried only for a model that leans towards them.
    fn scales(
        &mut self,
        base: Candidate,
        structures: &[Structure],
        side: Option<usize>,
    ) -> Result<Vec<Candidate>> {
        let mut sides = side.map_or(SIDES.into(), |only| vec![only]);
        sides.sort_unstable();
        let (mut tried, mut least) = (Vec::new(), f64::INFINITY);
        for &structure in structures.iter().filter(|it| it.blocks() == base.structure.blocks()) {
            let mut previous = f64::INFINITY;
            for &side in &sides {
                let candidate = Candidate { structure, side, ..base };
                if side > sides[0] && self.activations(candidate)? > MAX_ACTIVATIONS {
                    break;
                }
                let misfit = self.score(candidate, GLANCE)?;
                tried.push(candidate);
                least = least.min(misfit);
                if misfit >= previous && !is_near(misfit, least) {
                    break;
                }
                previous = misfit;
            }
        }
        tried.sort_by_key(|it| rarity(it, structures));
        Ok(tried)
    }

    /// Among `candidates`, the commonest first.
    fn contest(&mut self, mut candidates: Vec<Candidate>, rounds: &[Effort]) -> Result<Found> {
        let mut best = candidates[0];
        for (index, &effort) in rounds.iter().enumerate() {
            if candidates.len() == 1 {
                break;
            }
            let effort = self.within_budget(effort, &candidates)?;
            let scored = candidates.iter().map(|&it| Ok((self.score(it, effort)?, it)));
            let mut scored: Vec<(f64, Candidate)> = scored.collect::<Result<_>>()?;
            let mut ranked = scored.clone();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            let is_costly = self.activations(ranked[0].1)? > COSTLY_ACTIVATIONS;
            ranked.truncate(if is_costly { MOST_COSTLY_KEPT } else { MOST_KEPT });
            let is_last = index + 1 == rounds.len() || (is_costly && index > 0);
            let stays = if is_last { is_tied } else { is_near };
            scored.retain(|it| stays(it.0, ranked[0].0));
            let kept = scored.iter().filter(|it| **it == scored[0] || ranked.contains(it));
            (best, candidates) = (ranked[0].1, kept.map(|it| it.1).collect());
            if is_last {
                break;
            }
        }
        Ok(Found { best, tied: candidates })
    }
}
