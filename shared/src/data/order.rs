//! Which examples each step sees: shuffling, batch boundaries, augmentation and label noise.

use std::collections::VecDeque;
use std::ops::Range;

use flatlab_kernels::image::Pick;
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::random::{Purpose, Stream};
use crate::recipe::Recipe;
use crate::{Result, require};

/// A crop moves the image by up to this many pixels each way, and fills the gap with black.
const MAX_SHIFT: i32 = 4;

/// `count` images in their own order, unchanged.
pub(crate) fn in_order(count: usize) -> Vec<Pick> {
    let whole = |index: usize| Pick { index, corner: [0, 0], mirrored: false };
    (0..count).map(whole).collect()
}

/// Each of `count` images once, as `epoch` of this recipe sees them.
pub fn epoch_picks(recipe: &Recipe, epoch: usize, count: usize) -> Vec<Pick> {
    let rng =
        |purpose: Purpose, epoch: usize| Stream::new(recipe.seed, purpose, epoch as u64).rng();
    let mut picks = in_order(count);
    if recipe.augment {
        let mut rng = rng(Purpose::Augmentation, epoch);
        for pick in &mut picks {
            pick.corner = [(); 2].map(|()| rng.random_range(-MAX_SHIFT..=MAX_SHIFT));
            pick.mirrored = rng.random();
        }
    }
    if let Some(epoch) = recipe.shuffle_of(epoch) {
        picks.shuffle(&mut rng(Purpose::BatchOrder, epoch));
    }
    picks
}

/// Cuts `count` examples into batches. The last may be short, but one example left over joins the
/// batch before it: alone, it would be normalised by its own statistics and get a whole step.
pub(crate) fn batches(count: usize, size: usize) -> Vec<Range<usize>> {
    let lone = count > size && count % size == 1;
    let total = count.div_ceil(size) - usize::from(lone);
    let end = |batch: usize| if batch + 1 == total { count } else { (batch + 1) * size };
    (0..total).map(|batch| batch * size..end(batch)).collect()
}

/// Refuses to leave out an example that a split of `count` lacks, or that a batch cannot spare.
pub fn check_leave_out(recipe: &Recipe, count: usize) -> Result<()> {
    let Some(example) = recipe.leave_out else { return Ok(()) };
    require!(
        example < count,
        "example {example} cannot be left out: the training split has {count}, counted from 0"
    );
    let batches = batches(count, recipe.batch_size);
    let mut reached =
        batches.iter().filter(|it| recipe.shuffle_of(0).is_some() || it.contains(&example));
    require!(
        reached.all(|it| it.len() > 2),
        "leaving an example out could leave a batch with fewer than two\n  Choose another batch-size."
    );
    Ok(())
}

/// Takes `example` out of `picks`, and returns its place.
pub(crate) fn leave_out(picks: &mut Vec<Pick>, example: Option<usize>) -> Option<usize> {
    let place = picks.iter().position(|pick| Some(pick.index) == example)?;
    picks.remove(place);
    Some(place)
}

/// Where `batch` lies once the pick at `gap` is gone. Only the batch that held it loses a pick.
pub(crate) fn around(batch: &Range<usize>, gap: Option<usize>) -> Range<usize> {
    let moved = |end: usize| end - usize::from(gap.is_some_and(|gap| gap < end));
    moved(batch.start)..moved(batch.end)
}

/// `labels` with the recipe's fraction of them, rounded, each moved to a different class.
pub fn noisy_labels(recipe: &Recipe, labels: &[u32], classes: usize) -> Vec<u32> {
    let mut rng = Stream::new(recipe.seed, Purpose::LabelNoise, 0).rng();
    let mut order: Vec<usize> = (0..labels.len()).collect();
    order.shuffle(&mut rng);
    let moved = (recipe.label_noise * labels.len() as f64).round() as usize;
    let mut noisy = labels.to_vec();
    for &index in &order[..moved] {
        noisy[index] = (labels[index] + rng.random_range(1..classes as u32)) % classes as u32;
    }
    noisy
}

/// For each image of `subset`, the label that a run on `split` gave it, or `None` if it was left out.
///
/// Both are true labels of the first images of each class, so an image is known by its class and its
/// place within that. One that the run's split lacks keeps its label.
pub fn labels_as_trained(
    recipe: &Recipe,
    split: &[u32],
    subset: &[u32],
    classes: usize,
) -> Vec<Option<u32>> {
    let mut by_class = vec![VecDeque::new(); classes];
    for (index, label) in noisy_labels(recipe, split, classes).into_iter().enumerate() {
        by_class[split[index] as usize]
            .push_back(Some(label).filter(|_| recipe.leave_out != Some(index)));
    }
    subset
        .iter()
        .map(|&label| by_class[label as usize].pop_front().unwrap_or(Some(label)))
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn indices(recipe: &Recipe, epoch: usize) -> Vec<usize> {
        epoch_picks(recipe, epoch, 50).iter().map(|pick| pick.index).collect()
    }

    #[test]
    fn each_epoch_shows_every_image_once_in_an_order_of_its_own() {
        let recipe = Recipe::default();
        let mut sorted = indices(&recipe, 0);
        sorted.sort_unstable();
        assert_eq!(sorted, (0..50).collect::<Vec<_>>());
        assert_ne!(indices(&recipe, 0), indices(&recipe, 1));
        assert_ne!(indices(&recipe, 0), indices(&Recipe { seed: 1, ..recipe.clone() }, 0));
        assert_eq!(indices(&Recipe { shuffle: false, ..recipe }, 3), sorted);
    }

    #[test]
    fn a_fixed_order_is_shuffled_once_where_the_data_lies_class_by_class() {
        let settled = |is_by_class| {
            let mut recipe = Recipe { shuffle: false, ..Recipe::default() };
            recipe.settle_order(is_by_class);
            [0, 1, 7].map(|epoch| indices(&recipe, epoch))
        };
        assert!(settled(false).iter().all(|it| it.is_sorted()));
        assert!(settled(true).iter().all(|it| *it == indices(&Recipe::default(), 0)));
    }

    #[test]
    fn the_order_depends_on_neither_method_nor_augmentation() {
        let other = Recipe { method: "sam".into(), augment: true, ..Recipe::default() };
        assert_eq!(indices(&Recipe::default(), 2), indices(&other, 2));
    }

    #[test]
    fn augmentation_is_off_by_default_and_covers_every_crop_and_flip_when_on() {
        let variants = |augment| -> BTreeSet<_> {
            let picks = epoch_picks(&Recipe { augment, ..Recipe::default() }, 0, 5000);
            picks.iter().map(|pick| (pick.corner, pick.mirrored)).collect()
        };
        assert_eq!(variants(Recipe::default().augment), BTreeSet::from([([0, 0], false)]));
        assert_eq!(variants(true).len(), 9 * 9 * 2);
        assert_eq!(variants(true).first(), Some(&([-4, -4], false)));
    }

    #[test]
    fn leaving_an_example_out_changes_no_other_pick_and_no_other_batch() {
        for (shuffle, example) in [(false, 0), (false, 7), (false, 8), (false, 20), (true, 5)] {
            let whole = epoch_picks(&Recipe { shuffle, augment: true, ..Recipe::default() }, 1, 21);
            let mut picks = whole.clone();
            let gap = leave_out(&mut picks, Some(example));
            for batch in batches(21, 8) {
                let expected = whole[batch.clone()].iter().filter(|it| it.index != example);
                assert!(picks[around(&batch, gap)].iter().eq(expected), "{example} in {batch:?}");
            }
        }
    }

    #[test]
    fn a_lone_last_example_joins_the_batch_before_it() {
        assert_eq!(batches(9, 4), [0..4, 4..9]);
        assert_eq!(batches(10, 4), [0..4, 4..8, 8..10]);
        assert_eq!(batches(2, 1), [0..1, 1..2]);
        assert_eq!(batches(1, 4).first(), Some(&(0..1)));
    }

    #[test]
    fn a_smaller_or_a_larger_subset_has_the_labels_that_its_images_were_trained_with() {
        let recipe = Recipe { label_noise: 1.0, leave_out: Some(3), ..Recipe::default() };
        let split = [7, 7, 7, 2, 2];
        let noisy = noisy_labels(&recipe, &split, 100).into_iter().map(Some).collect::<Vec<_>>();
        assert_eq!(labels_as_trained(&recipe, &split, &[7, 2], 100), [noisy[0], None]);
        let larger = labels_as_trained(&recipe, &split, &[7, 7, 7, 7, 2, 2], 100);
        assert_eq!(larger, [noisy[0], noisy[1], noisy[2], Some(7), None, noisy[4]]);
    }

    #[test]
    fn label_noise_moves_exactly_its_share_to_other_classes() {
        let labels: Vec<u32> = (0..200).map(|i| i % 3).collect();
        for (label_noise, expected) in [(0.0, 0), (0.17, 34), (1.0, 200)] {
            let noisy = noisy_labels(&Recipe { label_noise, ..Recipe::default() }, &labels, 3);
            assert_eq!(noisy.iter().zip(&labels).filter(|(a, b)| a != b).count(), expected);
            assert!(noisy.iter().all(|&label| label < 3));
        }
    }
}
