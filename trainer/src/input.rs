//! A user's file, or a pipe, as bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use flatlab_shared::files::MAX_BYTES;

use crate::failure::OrRefuse;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_BYTES)
}

pub fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || -> Result<Vec<u8>> {
        let file = File::open(path)?;
        let check = |size: u64| {
            ensure!(
                size <= limit,
                "it is larger than the limit of {}",
                indicatif::HumanBytes(limit)
            );
            Ok(size as usize)
        };
        let mut bytes = Vec::with_capacity(check(file.metadata()?.len())?);
        check(file.take(limit + 1).read_to_end(&mut bytes)? as u64)?;
        Ok(bytes)
    };
    read().or_refuse(|| format!("cannot read {}", path.display()))
}
