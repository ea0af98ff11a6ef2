//! The built site. `scripts/bundle` makes `site.tar.gz` from `web/`.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::Result;
use flate2::read::GzDecoder;

use crate::data::fashion::SHEETS;

const ARCHIVE: &[u8] = include_bytes!("../../site.tar.gz");

/// Files by their paths from the site's root.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Every file of the site.
pub fn files() -> Result<Files> {
    // The binary has the sheets already, so the archive leaves them out.
    let sheets = ["fashion/train.png", "fashion/test.png"].map(String::from);
    let mut files: Files = sheets.into_iter().zip(SHEETS.map(Vec::from)).collect();
    for entry in tar::Archive::new(GzDecoder::new(ARCHIVE)).entries()? {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        entry.read_to_end(&mut bytes)?;
        files.insert(String::from_utf8(entry.path_bytes().into())?, bytes);
    }
    Ok(files)
}
