//! CIFAR-100 and CIFAR-10, in their binary and Python layouts, with any number of records.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flatlab_kernels::image::IMAGE_BYTES;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::data::{Images, MAX_IMAGES};

use super::splits::Splits;
use super::{classes, pickle};

/// How one of the two data sets is stored.
#[derive(Clone, Copy)]
pub struct Layout {
    classes: usize,
    /// The first must be there, and none may be missing before the last that is.
    train: &'static [&'static str],
    test: &'static str,
    encoding: Encoding,
}

#[derive(Clone, Copy)]
enum Encoding {
    /// Records of some label bytes, the last of which is the class, then the image.
    Binary {
        label_bytes: usize,
    },
    Pickle {
        label_key: &'static str,
    },
}

/// CIFAR-100 and then CIFAR-10, each binary and then pickled.
pub const LAYOUTS: [Layout; 4] = [
    Layout {
        classes: 100,
        train: &["train.bin"],
        test: "test.bin",
        encoding: Encoding::Binary { label_bytes: 2 },
    },
    Layout {
        classes: 100,
        train: &["train"],
        test: "test",
        encoding: Encoding::Pickle { label_key: "fine_labels" },
    },
    Layout {
        classes: 10,
        train: &[
            "data_batch_1.bin",
            "data_batch_2.bin",
            "data_batch_3.bin",
            "data_batch_4.bin",
            "data_batch_5.bin",
        ],
        test: "test_batch.bin",
        encoding: Encoding::Binary { label_bytes: 1 },
    },
    Layout {
        classes: 10,
        train: &["data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4", "data_batch_5"],
        test: "test_batch",
        encoding: Encoding::Pickle { label_key: "labels" },
    },
];

fn is_named(path: &Path, name: &str) -> bool {
    path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name))
}

impl Layout {
    /// The layout that some of these files belong to.
    pub(super) fn among<'a>(files: impl IntoIterator<Item = &'a Path> + Clone) -> Option<Self> {
        LAYOUTS.into_iter().find(|layout| {
            let mut names = layout.train.iter().chain([&layout.test]);
            names.any(|name| files.clone().into_iter().any(|file| is_named(file, name)))
        })
    }

    /// Reads both splits from those `files` of `place` that belong to this layout.
    pub(super) fn read(
        self,
        place: &Path,
        files: &[PathBuf],
        mut contents: impl FnMut(&Path) -> Result<Vec<u8>>,
    ) -> Result<Splits> {
        let find = |name: &str| files.iter().find(|file| is_named(file, name));
        let mut split = |names: &[&str]| -> Result<Images> {
            let (mut pixels, mut labels) = (Vec::new(), Vec::new());
            for name in names {
                let Some(file) = find(name) else {
                    refuse!(
                        "{} has some of CIFAR-{}'s files, but no `{name}`",
                        place.display(),
                        self.classes
                    );
                };
                self.decode(contents(file)?, &mut pixels, &mut labels)
                    .or_refuse(|| format!("cannot use {}", file.display()))?;
            }
            Images::new(pixels, labels, self.classes).or_refuse(|| place.display().to_string())
        };
        let last = self.train.iter().rposition(|name| find(name).is_some()).unwrap_or(0);
        Ok(Splits {
            train: split(&self.train[..=last])?,
            test: split(&[self.test])?,
            class_names: classes::cifar(self.classes),
            files: None,
            arrays: None,
        })
    }

    /// Reads one of this layout's files, which is said to have `size` bytes.
    pub(super) fn read_limited(self, mut file: impl Read, size: u64) -> Result<Vec<u8>> {
        // Beside an image, a binary file has its labels, and a pickle its file's name too.
        let beside = match self.encoding {
            Encoding::Binary { .. } => 2,
            Encoding::Pickle { .. } => 128,
        };
        ensure!(
            size <= MAX_IMAGES as u64 * (IMAGE_BYTES as u64 + beside),
            "{size} bytes is past the limit of {MAX_IMAGES} images in a split"
        );
        let mut bytes = vec![0; size as usize];
        file.read_exact(&mut bytes).context("it is cut off or damaged, so fetch it again")?;
        Ok(bytes)
    }

    /// Adds the images in one file's `bytes` to `pixels` and `labels`.
    pub fn decode(self, bytes: Vec<u8>, pixels: &mut Vec<u8>, labels: &mut Vec<u32>) -> Result<()> {
        ensure!(!bytes.is_empty(), "it is empty");
        let (images, found) = match self.encoding {
            Encoding::Binary { label_bytes } => decode_records(&bytes, label_bytes)?,
            Encoding::Pickle { label_key } => pickle::decode(&bytes, label_key)?,
        };
        drop(bytes);
        for (record, label) in found.into_iter().enumerate() {
            ensure!(
                (0..self.classes as i64).contains(&label),
                "record {record} has label {label}, but CIFAR-{}'s labels run from 0 to {}",
                self.classes,
                self.classes - 1
            );
            labels.push(label as u32);
        }
        pixels.extend(images);
        Ok(())
    }
}

fn decode_records(bytes: &[u8], label_bytes: usize) -> Result<(Vec<u8>, Vec<i64>)> {
    let size = label_bytes + IMAGE_BYTES;
    if !bytes.len().is_multiple_of(size) {
        bail!(
            "it ends in the middle of record {} (each is {size} bytes)\n  \
             It was probably cut off. Copy or download it again.",
            bytes.len() / size
        );
    }
    let records = bytes.chunks_exact(size);
    let images: Vec<&[u8]> = records.clone().map(|record| &record[label_bytes..]).collect();
    Ok((images.concat(), records.map(|record| i64::from(record[label_bytes - 1])).collect()))
}
