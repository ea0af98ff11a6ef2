//! `train/` and `test/` folders, each with a folder of images for every class.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use flatlab_kernels::image::{IMAGE_BYTES, SIDE};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::data::{Images, MAX_IMAGES};
use image::imageops::FilterType;
use image::{ImageFormat, ImageReader};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::entries::{is_hidden, visible};
use super::splits::Splits;
use crate::progress::Progress;

fn split_folder(root: &Path, split: &str) -> Option<PathBuf> {
    let is_split = |path: &PathBuf| path.is_dir() && name(path).eq_ignore_ascii_case(split);
    visible(root).ok()?.into_iter().find(is_split)
}

fn name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

/// How many of `train/` and `test/` are in `root`.
pub(super) fn splits_in(root: &Path) -> usize {
    ["train", "test"].iter().filter_map(|split| split_folder(root, split)).count()
}

pub(super) fn read(root: &Path) -> Result<Splits> {
    let [Some(train), Some(test)] = ["train", "test"].map(|split| split_folder(root, split)) else {
        refuse!("{} needs both a train/ and a test/ folder, and has only one", root.display());
    };
    let classes = class_folders(&train)?;
    let (train_files, test_files) = (list(&train, &classes)?, list(&test, &classes)?);
    let total = (train_files.len() + test_files.len()) as u64;
    let progress = Mutex::new(Progress::new("reading images", 0, total));
    let split = |folder: &Path, files: Vec<(PathBuf, u32)>| -> Result<Images> {
        let mut pixels = vec![0; files.len() * IMAGE_BYTES];
        let slots = pixels.par_chunks_mut(IMAGE_BYTES).zip(&files);
        let failure = slots.find_map_first(|(planes, (file, _))| {
            progress.lock().expect("advancing does not panic").advance(1);
            decode(file, planes)
                .or_refuse(|| format!("cannot read the image {}", file.display()))
                .err()
        });
        failure.map_or(Ok(()), Err)?;
        let labels = files.iter().map(|&(_, label)| label).collect();
        Images::new(pixels, labels, classes.len()).or_refuse(|| folder.display().to_string())
    };
    Ok(Splits { train: split(&train, train_files)?, test: split(&test, test_files)? })
}

fn class_folders(split: &Path) -> Result<Vec<PathBuf>> {
    let (folders, files): (Vec<_>, Vec<_>) =
        visible(split)?.into_iter().partition(|it| it.is_dir());
    if let Some(stray) = files.iter().find(|file| is_image(file)) {
        refuse!("{} is in no class\n  Move it into its class's folder.", stray.display());
    }
    if folders.is_empty() {
        refuse!("{} is empty: it needs a folder of images for each class", split.display());
    }
    Ok(folders)
}

/// Every image of a split with its label, which is its folder's place among `classes`.
fn list(split: &Path, classes: &[PathBuf]) -> Result<Vec<(PathBuf, u32)>> {
    let mut files = Vec::new();
    for folder in class_folders(split)? {
        let Ok(label) = classes.binary_search_by_key(&name(&folder), |class| name(class)) else {
            refuse!("{} is not among the classes in train/", folder.display());
        };
        let before = files.len();
        let walk = WalkDir::new(&folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !is_hidden(entry.file_name())) {
            let entry = entry.or_refuse(|| format!("cannot list {}", folder.display()))?;
            if entry.file_type().is_file() && is_image(entry.path()) {
                files.push((entry.into_path(), label as u32));
            }
            if files.len() > MAX_IMAGES {
                refuse!("{} is past the limit of {MAX_IMAGES} images in a split", split.display());
            }
        }
        if files.len() == before {
            refuse!("{} is empty of images\n  Add some, or remove the folder.", folder.display());
        }
    }
    Ok(files)
}

/// Formats that cannot be decoded count too, so that they are refused rather than left out unseen.
fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let others = ["heic", "heif", "jp2", "jpe", "jxl"];
    ImageFormat::from_extension(&extension).is_some() || others.iter().any(|&it| extension == it)
}

/// Whether a JPEG has its end marker. The decoder fills in what a cut-off one lacks, without a word.
fn jpeg_is_whole(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xDA;
    // The segments before the scan are passed over, since a thumbnail there has an end of its own.
    let mut rest = bytes.get(2..).unwrap_or_default();
    while let [0xFF, marker, high, low, ..] = *rest
        && ![START_OF_SCAN, 0xFF].contains(&marker)
    {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xFF, 0xD9])
}

/// Converts to RGB, and scales and crops about the centre to 32 × 32.
fn decode(file: &Path, planes: &mut [u8]) -> Result<()> {
    let reader = ImageReader::open(file)?.with_guessed_format()?;
    let is_jpeg = reader.format() == Some(ImageFormat::Jpeg);
    let (side, mut image) = (SIDE as u32, reader.decode()?);
    ensure!(!is_jpeg || jpeg_is_whole(&std::fs::read(file)?), "it is cut off");
    let (width, height) = (image.width(), image.height());
    ensure!(width > 0 && height > 0, "it has no pixels");
    if (width, height) != (side, side) {
        let square = width.min(height);
        let centre = image.crop_imm((width - square) / 2, (height - square) / 2, square, square);
        image = centre.resize_exact(side, side, FilterType::Triangle);
    }
    for (index, &value) in image.into_rgb8().iter().enumerate() {
        planes[index % 3 * SIDE * SIDE + index / 3] = value;
    }
    Ok(())
}
