//! The check of a network that has no batch norm. Training minimised the loss under the right reading,
//! so another that has a far lower loss shows the usual one to be wrong.

use anyhow::Result;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::metrics::Logits;
use flatlab_shared::metrics::score;
use flatlab_shared::network::Model;
use flatlab_shared::statistics::Sample;

use super::constants;
use super::scorer::Candidate;
use super::search::Stated;
use crate::data::Dataset;
use crate::device::Compute;
use crate::predict;

/// The images that every reading meets, and those that the best of them and the usual one meet.
const IMAGES: [usize; 2] = [48, 384];
/// A loss is far lower if it is under this share of the other, and by this many standard errors.
const SHARE: f64 = 0.9;
const ERRORS: f64 = 3.0;

/// A reading that departs from the `usual` one in a single choice that is not `stated`, and has a far
/// lower loss; with the usual one's loss, and its own.
pub(super) fn better_reading(
    model: &Model,
    dataset: &Dataset,
    usual: Candidate,
    stated: Stated,
) -> Result<Option<(Candidate, [f64; 2])>> {
    let mut structures = model.architecture().structures();
    structures.retain(|&it| {
        stated.structure.or(it) == it && it.unlike(usual.structure).texts().count() == 1
    });
    let constants = constants::common(dataset.normalisation).into_iter().skip(1);
    let constants = constants.filter(|_| stated.normalisation.is_none());
    let rivals = structures.into_iter().map(|structure| Candidate { structure, ..usual });
    let rivals =
        rivals.chain(constants.map(|(_, normalisation)| Candidate { normalisation, ..usual }));

    let losses = |it: Candidate, count: usize| -> Result<Vec<f64>> {
        let images = DeviceImages::new(
            dataset.sample(count, it.side)?,
            &it.normalisation,
            &Compute::cpu().device,
        );
        let logits = predict::logits_with(&model.clone().with(it.structure)?, &images, |_| Ok(()))?;
        let rows = logits.values().chunks(logits.shape()[1]).zip(images.labels());
        rows.map(|(row, &label)| Ok(score(&Logits::new(row.into(), row.len())?, &[label])?.nll))
            .collect()
    };
    let mean = |losses: &[f64]| Sample::of(losses).map_or(f64::NAN, |it| it.mean);
    let (mut best, mut least) = (None, f64::INFINITY);
    for rival in rivals {
        let loss = mean(&losses(rival, IMAGES[0])?);
        if loss < least {
            (best, least) = (Some(rival), loss);
        }
    }
    let Some(best) = best else { return Ok(None) };
    let (own, other) = (losses(usual, IMAGES[1])?, losses(best, IMAGES[1])?);
    let gains = Sample::of(&Vec::from_iter(own.iter().zip(&other).map(|(own, other)| own - other)));
    let is_clear =
        gains.is_some_and(|it| it.standard_error().is_some_and(|error| it.mean > ERRORS * error));
    let means = [mean(&own), mean(&other)];
    Ok((is_clear && means[1] < SHARE * means[0]).then_some((best, means)))
}
