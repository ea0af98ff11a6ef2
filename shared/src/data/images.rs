//! A split of a data set, on the host.

use flatlab_kernels::image::IMAGE_BYTES;

use crate::Result;
use crate::require;

/// The most images in one split. Kernels address its bytes with 32 bits.
pub const MAX_IMAGES: usize = 500_000;

/// One or more labelled images.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Images {
    pixels: Vec<u8>,
    labels: Vec<u32>,
    classes: usize,
}

impl Images {
    /// Wraps [`IMAGE_BYTES`] of `pixels` for each label. Labels must be below `classes`.
    pub fn new(pixels: Vec<u8>, labels: Vec<u32>, classes: usize) -> Result<Self> {
        let count = labels.len();
        require!(classes >= 2, "there must be at least 2 classes, not {classes}");
        require!(count > 0, "there are no images");
        require!(count <= MAX_IMAGES, "there are {count} images; the limit is {MAX_IMAGES}");
        require!(
            pixels.len() == count * IMAGE_BYTES,
            "there are {count} labels for {} bytes of pixels (an image is {IMAGE_BYTES})",
            pixels.len()
        );
        for (index, &label) in labels.iter().enumerate() {
            require!(
                (label as usize) < classes,
                "image {index} has label {label}, but labels run from 0 to {}",
                classes - 1
            );
        }
        Ok(Self { pixels, labels, classes })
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
        let total = self.labels.len();
        require!((1..=total).contains(&count), "it must be from 1 to the split's {total} images");
        if count == total {
            return Ok(self);
        }
        let mut sizes = vec![0usize; self.classes];
        let mut ranked: Vec<(usize, u32, usize)> = Vec::with_capacity(total);
        for (index, &label) in self.labels.iter().enumerate() {
            ranked.push((sizes[label as usize], label, index));
            sizes[label as usize] += 1;
        }
        let smallest = sizes.iter().copied().filter(|&size| size > 0).min().unwrap_or(0);
        let most = ranked.iter().filter(|(rank, ..)| *rank <= smallest).count();
        require!(
            count <= most,
            "the smallest class has {smallest} images, so a balanced subset holds at most {most}"
        );
        ranked.sort_unstable();
        let mut kept: Vec<usize> = ranked[..count].iter().map(|&(.., index)| index).collect();
        kept.sort_unstable();
        let image = |&index: &usize| &self.pixels[index * IMAGE_BYTES..][..IMAGE_BYTES];
        Ok(Self {
            pixels: kept.iter().map(image).collect::<Vec<_>>().concat(),
            labels: kept.iter().map(|&index| self.labels[index]).collect(),
            classes: self.classes,
        })
    }
}

#[cfg(test)]
mod tests {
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
    fn a_subset_that_cannot_be_balanced_is_refused() {
        let images = numbered(&[0, 0, 0, 0, 0, 1]);
        assert_eq!(images.clone().balanced_subset(3).unwrap().labels(), [0, 0, 1]);
        let refusal = images.clone().balanced_subset(4).unwrap_err();
        assert!(refusal.to_string().contains("at most 3"));
        assert_eq!(images.clone().balanced_subset(6).unwrap(), images);
        assert!(images.balanced_subset(7).is_err());
    }
}
