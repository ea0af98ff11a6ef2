//! Where downloads are kept between runs.

use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

pub fn folder() -> Result<PathBuf> {
    if let Some(folder) = std::env::var_os("FLATLAB_CACHE").filter(|it| !it.is_empty()) {
        return Ok(folder.into());
    }
    let base = etcetera::choose_base_strategy().context("set FLATLAB_CACHE to a folder")?;
    Ok(base.cache_dir().join("flatlab"))
}
