//! Works out what a `--data` path holds.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::refusal::{OrRefuse, refuse};

use super::cifar::Layout;
use super::entries::visible;
use super::photo::Decoding;
use super::splits::Splits;
use super::{archive, arrays, folders};

const EXPECTED: &str = "Expected CIFAR's binary or Python files, .npy or .npz arrays, or train/ and \
                        test/ folders with a folder of images for each class.";

/// Reads an archive, a data folder, or the parent of either.
pub(super) fn read(path: &Path, decoding: Decoding) -> Result<Splits> {
    if !path.is_dir() {
        return if arrays::is_one(path) { arrays::read(path) } else { archive::read(path) };
    }
    if let Some(splits) = read_cifar(path)? {
        return Ok(splits);
    }
    if folders::splits_in(path) == 2 {
        return folders::read(path, decoding);
    }
    let children: Vec<PathBuf> = visible(path)?.into_iter().filter(|it| it.is_dir()).collect();
    let mut found: Option<(&Path, Splits)> = None;
    for child in &children {
        match (read_cifar(child)?, &found) {
            (Some(splits), None) => found = Some((child, splits)),
            (Some(splits), Some((first, same))) if splits != *same => return several(first, child),
            _ => {}
        }
    }
    if let Some((_, splits)) = found {
        return Ok(splits);
    }
    match children.iter().filter(|child| folders::splits_in(child) > 0).collect::<Vec<_>>()[..] {
        [only] => folders::read(only, decoding),
        [first, second, ..] => several(first, second),
        [] if folders::splits_in(path) == 1 => folders::read(path, decoding),
        [] => match &visible(path)?[..] {
            [] => refuse!("{} is empty\n  {EXPECTED}", path.display()),
            entries => {
                match entries.iter().filter(|it| archive::is_one(it)).collect::<Vec<_>>()[..] {
                    [only] => archive::read(only),
                    [first, second, ..] => several(first, second),
                    [] if entries.iter().any(|it| arrays::is_one(it)) => arrays::read(path),
                    [] => refuse!("{} holds no data set\n  {EXPECTED}", path.display()),
                }
            }
        },
    }
}

fn several(first: &Path, second: &Path) -> Result<Splits> {
    refuse!(
        "{} and {} are different data sets\n  Give --data the one that you mean.",
        first.display(),
        second.display()
    )
}

fn read_cifar(folder: &Path) -> Result<Option<Splits>> {
    // A neighbour that cannot be listed, such as lost+found, is not the data.
    let files: Vec<PathBuf> =
        visible(folder).unwrap_or_default().into_iter().filter(|it| it.is_file()).collect();
    let Some(layout) = Layout::among(files.iter().map(PathBuf::as_path)) else { return Ok(None) };
    let read = |path: &Path| {
        let describe = || format!("cannot read {}", path.display());
        let file = fs::File::open(path).or_refuse(describe)?;
        let size = file.metadata().or_refuse(describe)?.len();
        layout.read_limited(file, size).or_refuse(describe)
    };
    layout.read(folder, &files, read).map(Some)
}
