//! Writes pages and tables.

use std::path::Path;

use anyhow::Result;

use crate::comparison::Comparison;
use crate::page::{MAX_BYTES, Report, is_page};
use crate::refusal::refuse;
use crate::render::Format;
use crate::{atomic, input};

/// Writes each of [`Format::FILES`] into `folder`. The caller keeps other writers out, from before
/// it compares.
pub fn save_tables(comparison: &Comparison, folder: &Path) -> Result<()> {
    Format::FILES.iter().try_for_each(|(format, name)| {
        atomic::write(&folder.join(name), (format.text(comparison) + "\n").as_bytes())
    })
}

/// Fills the viewer's `template`, and returns the page's size.
pub fn save_page(report: &Report, template: &str, path: &Path) -> Result<usize> {
    let page = report.to_page(template, None)?;
    atomic::write(path, page.as_bytes()).map(|()| page.len())
}

/// Refuses to replace a file that nobody named, unless flatlab wrote it.
pub fn check_ours(path: &Path) -> Result<()> {
    if path.exists() && !input::read_up_to(path, MAX_BYTES).is_ok_and(|it| is_page(&it)) {
        refuse!(
            "{} is not flatlab's, and the page would overwrite it\n  `flatlab report --out` names another file.",
            path.display()
        );
    }
    Ok(())
}
