//! A user's file, or a pipe, as bytes.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Result, ensure};

use crate::readers::MAX_BYTES;
use crate::refusal::OrRefuse;

/// Enough of a file to tell its kind.
const OPENING: u64 = 1 << 16;

/// Refuses more than [`MAX_BYTES`].
pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_BYTES)
}

/// Refuses more than `limit` bytes.
pub fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_by_kind(path, |_| limit)
}

/// Within the limit that `limit_of` gives for the file's first bytes.
pub(crate) fn read_by_kind(path: &Path, limit_of: impl FnOnce(&[u8]) -> u64) -> Result<Vec<u8>> {
    let read = || -> Result<Vec<u8>> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(OPENING).read_to_end(&mut bytes)?;
        let limit = limit_of(&bytes);
        let check = |size: u64| {
            ensure!(size <= limit, "it is larger than the limit of {}", in_words(limit));
            Ok(size as usize)
        };
        bytes.reserve_exact(check(file.metadata()?.len())?.saturating_sub(bytes.len()));
        file.take(limit + 1).read_to_end(&mut bytes)?;
        check(bytes.len() as u64)?;
        Ok(bytes)
    };
    read().or_refuse(|| format!("cannot read {}", path.display()))
}

fn in_words(bytes: u64) -> String {
    let (unit, name) = if bytes < 1 << 30 { (1 << 20, "MiB") } else { (1 << 30, "GiB") };
    format!("{:.2} {name}", bytes as f64 / f64::from(unit))
}

/// What `parse` makes of one of flatlab's own files, or `None` if there is no such file.
pub(crate) fn parse_if_present<T>(
    path: &Path,
    parse: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<Option<T>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => parse(&bytes?).map(Some),
    }
}
