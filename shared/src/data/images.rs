//! A split of a data set, on the host.

use flatlab_kernels::image::{SIDE, image_bytes};
use rand::seq::SliceRandom;

use crate::Result;
use crate::random::{Purpose, Stream};
use crate::require;

/// The most images in one split.
pub const MAX_IMAGES: usize = 500_000;
/// The most bytes of pixels in one split. They share a buffer, and GPUs commonly stop at 2 GiB.
pub const MAX_PIXEL_BYTES: usize = 2_000_000_000;

/// One or more labelled, square images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Images {
    pixels: Vec<u8>,
    labels: Vec<u32>,
    classes: usize,
    stored_side: usize,
    side: usize,
}

impl Images {
    /// Wraps an image of CIFAR's size for each label. Labels must be below `classes`.
    pub fn new(pixels: Vec<u8>, labels: Vec<u32>, classes: usize) -> Result<Self> {
        Self::of_side(SIDE, pixels, labels, classes)
    }

    /// The same, for images of any `side`.
    pub fn of_side(side: usize, pixels: Vec<u8>, labels: Vec<u32>, classes: usize) -> Result<Self> {
        let bytes = image_bytes(side);
        let count = labels.len();
        require!(classes >= 2, "there must be at least 2 classes, not {classes}");
        require!(count > 0, "there are no images");
        require!(count <= MAX_IMAGES, "there are {count} images; the limit is {MAX_IMAGES}");
        require!(
            pixels.len() == count * bytes,
            "there are {count} labels for {} bytes of pixels (an image is {bytes})",
            pixels.len()
        );
        for (index, &label) in labels.iter().enumerate() {
            require!(
                (label as usize) < classes,
                "image {index} has label {label}, but labels run from 0 to {}",
                classes - 1
            );
        }
        Ok(Self { pixels, labels, classes, stored_side: side, side })
    }

    /// The same pixels, which a network meets at another `side`. Each batch is scaled as it is drawn.
    pub fn at_size(self, side: usize) -> Self {
        Self { side, ..self }
    }

    /// The same pixels under other `labels`.
    pub fn relabelled(self, labels: Vec<u32>, classes: usize) -> Result<Self> {
        Ok(Self::of_side(self.stored_side, self.pixels, labels, classes)?.at_size(self.side))
    }

    /// The pixels along a side, as a network meets them.
    pub fn side(&self) -> usize {
        self.side
    }

    /// The pixels along a side, as they are held.
    pub fn stored_side(&self) -> usize {
        self.stored_side
    }

    /// Every image's bytes, one image after another.
    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    /// Each image's class.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// How many classes the data set has, whether or not this split shows them all.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The first images of each class, `count` in all, in their original order.
    ///
    /// Among the classes that occur, counts differ by at most one. No seed is involved, and a
    /// smaller subset lies inside every larger one. Asking for every image is always allowed.
    pub fn balanced_subset(self, count: usize) -> Result<Self> {
        Ok(self.select(&self.balanced_indices(count)?))
    }

    /// Which images [`Self::balanced_subset`] keeps.
    pub fn balanced_indices(&self, count: usize) -> Result<Vec<usize>> {
        let total = self.labels.len();
        require!((1..=total).contains(&count), "it must be from 1 to the split's {total} images");
        let sizes = self.class_counts();
        let smallest = sizes.iter().copied().filter(|&size| size > 0).min().unwrap_or(0);
        let most: usize = sizes.iter().map(|&size| size.min(smallest + 1)).sum();
        require!(
            count <= most || count == total,
            "the smallest class has {smallest} images, so a balanced subset holds at most {most}"
        );
        Ok(self.first_of_each_class(count))
    }

    /// The places of the images that stay, and of a balanced `count` that are held out: the last of
    /// each class. No seed is involved.
    pub fn hold_out(&self, count: usize) -> Result<[Vec<usize>; 2]> {
        let (sizes, total) = (self.class_counts(), self.labels.len());
        let classes = sizes.iter().filter(|&&size| size > 0).count();
        let smallest = sizes.iter().copied().filter(|&size| size > 0).min().unwrap_or(0);
        let most = classes * (smallest - 1);
        require!(
            count <= most,
            "the smallest class has {smallest} images and must keep one, so at most {most} can be held out"
        );
        let (mut is_held, labels) = (vec![false; total], self.labels.iter().rev().copied());
        first_of_each_class(labels, self.classes, count)
            .iter()
            .for_each(|&at| is_held[total - 1 - at] = true);
        Ok([false, true].map(|held| (0..total).filter(|&place| is_held[place] == held).collect()))
    }

    /// The places of up to `count` images, which the classes give in turn while they last.
    pub fn first_of_each_class(&self, count: usize) -> Vec<usize> {
        first_of_each_class(self.labels.iter().copied(), self.classes, count)
    }

    /// The places of up to `count` images, drawn at random but always alike. Every stretch of them
    /// has the classes in their proportions, and a smaller `count` gives the start of a larger one.
    pub fn cross_section(&self, count: usize) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.labels.len()).collect();
        places.shuffle(&mut Stream::new(0, Purpose::BatchOrder, 0).rng());
        let (sizes, mut seen) = (self.class_counts(), vec![0; self.classes]);
        let share = |place: usize| {
            let class = self.labels[place] as usize;
            seen[class] += 1;
            ((f64::from(seen[class]) - 0.5) / sizes[class] as f64, place)
        };
        let mut shares: Vec<(f64, usize)> = places.into_iter().map(share).collect();
        shares.sort_by(|a, b| a.0.total_cmp(&b.0));
        shares.into_iter().take(count).map(|(_, place)| place).collect()
    }

    /// The images at those `indices`, of which there must be some.
    pub fn select(&self, indices: &[usize]) -> Self {
        let bytes = image_bytes(self.stored_side);
        let image = |&index: &usize| &self.pixels[index * bytes..][..bytes];
        Self {
            pixels: indices.iter().map(image).collect::<Vec<_>>().concat(),
            labels: indices.iter().map(|&index| self.labels[index]).collect(),
            ..*self
        }
    }

    /// How many images each class has.
    pub fn class_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.classes];
        self.labels.iter().for_each(|&label| counts[label as usize] += 1);
        counts
    }

    /// Whether they lie one class after another, as those from folders do.
    pub fn is_by_class(&self) -> bool {
        let stretches = self.labels.chunk_by(|a, b| a == b).count();
        stretches <= self.classes && stretches < self.labels.len()
    }
}

fn first_of_each_class(
    labels: impl Iterator<Item = u32>,
    classes: usize,
    count: usize,
) -> Vec<usize> {
    let mut seen = vec![0usize; classes];
    let rank = |(index, label): (usize, u32)| {
        seen[label as usize] += 1;
        (seen[label as usize], label, index)
    };
    let mut ranked: Vec<_> = labels.enumerate().map(rank).collect();
    ranked.sort_unstable();
    let mut kept: Vec<usize> = ranked.iter().take(count).map(|&(.., index)| index).collect();
    kept.sort_unstable();
    kept
}

#[cfg(test)]
mod tests {
    use flatlab_kernels::image::IMAGE_BYTES;

    use super::*;

    /// Image `i` is filled with the byte `i`.
    fn numbered(labels: &[u32]) -> Images {
        let pixels = (0..labels.len()).flat_map(|i| [i as u8; IMAGE_BYTES]).collect();
        Images::new(pixels, labels.to_vec(), 4).unwrap()
    }

    #[test]
    fn a_subset_takes_the_first_images_of_each_class() {
        let subset = numbered(&[2, 2, 2, 2, 0, 1, 0, 1, 0]).balanced_subset(5).unwrap();
        let kept: Vec<u8> = subset.pixels().iter().step_by(IMAGE_BYTES).copied().collect();
        assert_eq!(kept, [0, 4, 5, 6, 7]);
        assert_eq!(subset.labels(), [2, 0, 1, 0, 1]);
    }

    #[test]
    fn the_last_images_of_each_class_are_held_out_and_every_class_keeps_one() {
        let images = numbered(&[2, 2, 2, 2, 0, 1, 0, 1, 0]);
        assert_eq!(images.hold_out(3).unwrap(), [vec![0, 1, 2, 4, 5, 6], vec![3, 7, 8]]);
        assert!(images.hold_out(4).unwrap_err().to_string().contains("at most 3"));
    }

    #[test]
    fn a_cross_section_has_the_classes_in_their_proportions() {
        let images = numbered(&[[0; 30].as_slice(), &[1; 10]].concat());
        let places = images.cross_section(12);
        assert!(places.chunks(4).all(|part| images.select(part).class_counts() == [3, 1, 0, 0]));
        assert_eq!(images.cross_section(5), places[..5]);
    }

    #[test]
    fn a_subset_that_cannot_be_balanced_is_refused() {
        let images = numbered(&[0, 0, 0, 0, 0, 1]);
        assert_eq!(images.clone().balanced_subset(3).unwrap().labels(), [0, 0, 1]);
        let refusal = images.clone().balanced_subset(4).unwrap_err();
        assert!(refusal.to_string().contains("at most 3"));
        assert_eq!(images.clone().balanced_subset(6).unwrap(), images);
        assert!(images.balanced_subset(7).is_err());
    }
}
