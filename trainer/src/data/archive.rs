//! CIFAR inside a `.tar.gz`, read in memory. Nothing is unpacked to disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::MultiGzDecoder;
use flatlab_results::refusal::{OrRefuse, refuse};

use super::cifar::Layout;
use super::splits::Splits;

const MAX_UNPACKED_BYTES: u64 = 4 << 30;

pub(super) fn is_one(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    name.ends_with(".tar.gz") || name.ends_with(".tgz")
}

pub(super) fn read(path: &Path) -> Result<Splits> {
    if !is_one(path) {
        refuse!(
            "{} is neither a folder nor a .tar.gz, .npy or .npz\n  Give --data the folder that holds the data.",
            path.display()
        );
    }
    let mut members = unpack(path).or_refuse(|| format!("cannot read {}", path.display()))?;
    let files: Vec<PathBuf> = members.keys().cloned().collect();
    let Some(layout) = Layout::among(files.iter().map(PathBuf::as_path)) else {
        refuse!(
            "{} holds none of CIFAR's files\n  If it holds image folders, unpack it first.",
            path.display()
        );
    };
    if let Some(stray) = files.iter().find(|file| file.parent() != files[0].parent()) {
        refuse!(
            "{} and {} belong to different data sets\n  Unpack the archive, and give --data one of them.",
            files[0].display(),
            stray.display()
        );
    }
    layout.read(path, &files, |file| Ok(members.remove(file).unwrap_or_default()))
}

/// The members that have the name of a CIFAR file, each under the archive's path.
fn unpack(path: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    const DAMAGED: &str = "it is cut off or damaged, so fetch it again";
    let mut archive =
        tar::Archive::new(MultiGzDecoder::new(File::open(path)?).take(MAX_UNPACKED_BYTES));
    let (mut members, mut total) = (BTreeMap::new(), 0u64);
    for entry in archive.entries()? {
        let entry = entry.context(DAMAGED)?;
        let (name, size) = (path.join(entry.path()?), entry.size());
        total = total.saturating_add(size);
        ensure!(total < MAX_UNPACKED_BYTES, "it unpacks to more than the limit of 4 GiB");
        if entry.header().entry_type().is_file()
            && let Some(layout) = Layout::among([name.as_path()])
        {
            members.insert(name, layout.read_limited(entry, size)?);
        }
    }
    // gzip's checksum comes last, after the end of the tar.
    io::copy(&mut archive.into_inner(), &mut io::sink()).context(DAMAGED)?;
    Ok(members)
}
