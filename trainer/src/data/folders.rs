//! `train/` and `test/` folders, each with a folder of images for every class.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::data::MAX_IMAGES;
use image::ImageFormat;
use walkdir::WalkDir;

use super::entries::{is_hidden, visible};
use super::files::ImageFiles;
use super::photo::Decoding;
use super::splits::Splits;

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

pub(super) fn read(root: &Path, decoding: Decoding) -> Result<Splits> {
    let [Some(train), Some(test)] = ["train", "test"].map(|split| split_folder(root, split)) else {
        refuse!("{} needs both a train/ and a test/ folder, and has only one", root.display());
    };
    let classes = class_folders(&train)?;
    let listed = [list(&train, &classes)?, list(&test, &classes)?];
    let (files, [train, test]) = ImageFiles::read(listed, classes.len(), decoding)
        .or_refuse(|| root.display().to_string())?;
    let class_names = classes.iter().map(|it| name(it).to_string_lossy().into()).collect();
    Ok(Splits { train, test, class_names, files: Some(files), arrays: None })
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
