//! The built site. `scripts/bundle` makes its parts from `web/`.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use flatlab_results::page::TEMPLATE;
use flatlab_shared::data::{LESSON_IMAGES, fashion};

use crate::data::fashion::SHEETS;

const STATIC: &[u8] = include_bytes!("../../site/static.tar.gz");
const LESSONS: &[u8] = include_bytes!("../../site/lessons.tar.gz");
const VIEWER: &[u8] = include_bytes!("../../site/viewer.tar.gz");
const WORKER: &[u8] = include_bytes!("../../site/worker.tar.gz");

/// Files by their paths from the site's root.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Every file of the site.
pub fn files() -> Result<Files> {
    let mut files = unpack(&[STATIC, LESSONS, VIEWER, WORKER])?;
    // The binary has the sheets already, so no part holds them.
    for ((split, sheet), count) in ["train", "test"].into_iter().zip(SHEETS).zip(LESSON_IMAGES) {
        files.insert(format!("fashion/{split}.png"), fashion::top(sheet, count)?);
    }
    Ok(files)
}

/// What every result page is made from.
pub fn template() -> Result<String> {
    Ok(String::from_utf8(unpack(&[VIEWER])?.remove(TEMPLATE).context("this build has no viewer")?)?)
}

fn unpack(parts: &[&[u8]]) -> Result<Files> {
    let mut files = Files::new();
    for part in parts {
        for entry in tar::Archive::new(GzDecoder::new(*part)).entries()? {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            entry.read_to_end(&mut bytes)?;
            files.insert(String::from_utf8(entry.path_bytes().into())?, bytes);
        }
    }
    Ok(files)
}
