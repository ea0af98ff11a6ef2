//! A user's file, or a pipe, as bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use flatlab_results::files::{Hints, MAX_BYTES};

use crate::failure::OrRefuse;

/// Enough of a file to tell its kind.
const OPENING: u64 = 1 << 16;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_BYTES)
}

pub fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_by_kind(path, |_| limit)
}

/// Within the limit that `limit_of` gives for the file's first bytes.
pub fn read_by_kind(path: &Path, limit_of: impl FnOnce(&[u8]) -> u64) -> Result<Vec<u8>> {
    let read = || -> Result<Vec<u8>> {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        (&file).take(OPENING).read_to_end(&mut bytes)?;
        let limit = limit_of(&bytes);
        let check = |size: u64| {
            ensure!(
                size <= limit,
                "it is larger than the limit of {}",
                indicatif::HumanBytes(limit)
            );
            Ok(size as usize)
        };
        bytes.reserve_exact(check(file.metadata()?.len())?.saturating_sub(bytes.len()));
        file.take(limit + 1).read_to_end(&mut bytes)?;
        check(bytes.len() as u64)?;
        Ok(bytes)
    };
    read().or_refuse(|| format!("cannot read {}", path.display()))
}

/// What a text file may leave open.
#[derive(clap::Args)]
pub struct LayoutFlags {
    /// Whether a first row of numbers names the columns [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// Whether the first column numbers the rows [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    index: Option<bool>,
}

impl LayoutFlags {
    pub fn hints(&self) -> Hints {
        let mut hints = Hints::default();
        (hints.header, hints.index) = (self.header, self.index);
        hints
    }
}
