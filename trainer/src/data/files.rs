//! The files behind a data set's images, which can be read at any size.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use flatlab_kernels::image::{SIDE, image_bytes};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::data::{Images, MAX_PIXEL_BYTES};
use rayon::prelude::*;

use super::photo::{self, Decoding, FULL_DEPTH, Photo};
use crate::progress::Progress;

/// What cameras, scanners and microscopes commonly write into 16-bit files.
const BIT_DEPTHS: [usize; 5] = [8, 10, 12, 14, FULL_DEPTH];

#[derive(PartialEq)]
pub struct ImageFiles {
    /// Those of the training split, of the test split, and of any images that are held out.
    pub(super) paths: [Vec<PathBuf>; 3],
    pub(super) decoding: Decoding,
    /// Whether some have more than 8 bits.
    pub(super) has_deep: bool,
    /// The stated depth if it holds every 16-bit value, and else the least usual one that does.
    pub(super) bits_needed: Option<usize>,
    /// How many EXIF says to turn or mirror.
    pub(super) turned: usize,
    /// The shorter side, if all have the same.
    common_side: Option<usize>,
}

impl ImageFiles {
    /// Reads the labelled files of both splits at CIFAR's size.
    pub(super) fn read(
        listed: [Vec<(PathBuf, u32)>; 2],
        classes: usize,
        mut decoding: Decoding,
    ) -> Result<(Self, [Images; 2])> {
        let [(train, labels), (test, test_labels)]: [(Vec<_>, Vec<_>); 2] =
            listed.map(|split| split.into_iter().unzip());
        let all: Vec<&PathBuf> = train.iter().chain(&test).collect();
        let (mut pixels, photos) = decode_all(&all, decoding, SIDE)?;
        let peak = photos.iter().filter_map(|it| it.peak).max();
        let holds = |bits: &usize| peak.is_some_and(|peak| u32::from(peak) >> bits == 0);
        let bits_needed = decoding.bit_depth.into_iter().chain(BIT_DEPTHS).find(holds);
        if bits_needed.is_some() && decoding.bit_depth.is_none() {
            decoding.bit_depth = bits_needed;
            if decoding.bit_depth != Some(FULL_DEPTH) {
                (pixels, _) = decode_all(&all, decoding, SIDE)?;
            }
        }
        let test_pixels = pixels.split_off(train.len() * image_bytes(SIDE));
        let images = [
            Images::new(pixels, labels, classes)?,
            Images::new(test_pixels, test_labels, classes)?,
        ];
        let first = photos[0].side;
        let files = Self {
            paths: [train, test, Vec::new()],
            decoding,
            has_deep: photos.iter().any(|it| it.is_deep),
            bits_needed,
            turned: photos.iter().filter(|it| it.is_turned).count(),
            common_side: photos.iter().all(|it| it.side == first).then_some(first),
        };
        Ok((files, images))
    }

    /// The paths at those `places` in a `split`.
    pub(super) fn at(&self, split: usize, places: &[usize]) -> Vec<PathBuf> {
        places.iter().map(|&place| self.paths[split][place].clone()).collect()
    }

    /// `images`, which came from `paths`, at another `side`. Small ones are held as small as they
    /// are, and grow batch by batch.
    pub(super) fn at_size(
        &self,
        images: Images,
        paths: &[&PathBuf],
        side: usize,
    ) -> Result<Images> {
        let stored = self.common_side.filter(|&it| it < side && side > SIDE).unwrap_or(side);
        if stored == images.stored_side() {
            return Ok(images.at_size(side));
        }
        let most = MAX_PIXEL_BYTES / image_bytes(stored);
        if paths.len() > most {
            refuse!(
                "{} images are past the limit of {most} in a split at {stored} × {stored} pixels\n  \
                 Lower --train-limit, --test-limit or --image-size.",
                paths.len()
            );
        }
        let (pixels, _) = decode_all(paths, self.decoding, stored)?;
        Ok(Images::of_side(stored, pixels, images.labels().into(), images.classes())?.at_size(side))
    }
}

fn decode_all(
    paths: &[&PathBuf],
    decoding: Decoding,
    side: usize,
) -> Result<(Vec<u8>, Vec<Photo>)> {
    let progress = Mutex::new(Progress::new("reading images", 0, paths.len() as u64));
    let mut pixels = vec![0; paths.len() * image_bytes(side)];
    let mut photos: Vec<Option<Photo>> = paths.iter().map(|_| None).collect();
    let slots = pixels.par_chunks_mut(image_bytes(side)).zip(paths).zip(&mut photos);
    let failure = slots.find_map_first(|((planes, file), found)| {
        progress.lock().expect("advancing does not panic").advance(1);
        photo::decode(file, decoding, side, planes)
            .map(|photo| *found = Some(photo))
            .or_refuse(|| format!("cannot read the image {}", file.display()))
            .err()
    });
    failure.map_or(Ok(()), Err)?;
    Ok((pixels, photos.into_iter().flatten().collect()))
}
