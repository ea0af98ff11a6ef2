//! The built site. `scripts/bundle` makes `site.tar.gz` from `web/`.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use flatlab_results::report::TEMPLATE;
use flatlab_shared::data::fashion;

use crate::data::fashion::SHEETS;

const ARCHIVE: &[u8] = include_bytes!("../../site.tar.gz");

/// Files by their paths from the site's root.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Every file of the site.
pub fn files() -> Result<Files> {
    let mut files = unpacked()?;
    // The binary has the sheets already, so the archive leaves them out.
    for ((split, sheet), count) in
        ["train", "test"].into_iter().zip(SHEETS).zip(flatlab_shared::data::LESSON_IMAGES)
    {
        files.insert(format!("fashion/{split}.png"), fashion::top(sheet, count)?);
    }
    Ok(files)
}

/// What every result page is made from.
pub fn template() -> Result<String> {
    Ok(String::from_utf8(unpacked()?.remove(TEMPLATE).context("this build has no viewer")?)?)
}

fn unpacked() -> Result<Files> {
    let mut files = Files::new();
    for entry in tar::Archive::new(GzDecoder::new(ARCHIVE)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        entry.read_to_end(&mut bytes)?;
        files.insert(String::from_utf8(entry.path_bytes().into())?, bytes);
    }
    Ok(files)
}
