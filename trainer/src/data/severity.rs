//! A file of CIFAR-C (Hendrycks and Dietterich 2019) holds the test split five times, ever more corrupted.

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_shared::data::Images;

pub(super) const LEVELS: usize = 5;
const CIFAR_TEST_IMAGES: usize = 10_000;

/// The places of the images of that `severity`, if one is asked for. Only a set that `is_lone`, without
/// a training split, can have them.
pub(super) fn choose(
    images: &Images,
    is_lone: bool,
    severity: Option<usize>,
    limit: Option<usize>,
) -> Result<Option<Vec<usize>>> {
    let (labels, each) = (images.labels(), images.labels().len().div_ceil(LEVELS));
    let has_levels = is_lone && labels == labels[..each].repeat(LEVELS);
    match severity {
        Some(level) if has_levels => Ok(Some(((level - 1) * each..level * each).collect())),
        Some(_) => refuse!(
            "--severity is for one array of CIFAR-C's kind, whose labels repeat {LEVELS} times, and this is none"
        ),
        None if has_levels
            && each == CIFAR_TEST_IMAGES
            && limit.is_some_and(|it| it < labels.len()) =>
        {
            refuse!(
                "--test-limit would take only the mildest of these images' {LEVELS} severities\n  Choose one with --severity."
            )
        }
        None => Ok(None),
    }
}
