//! Writes pages and tables.

use std::path::Path;

use anyhow::Result;

use crate::atomic;
use crate::comparison::Comparison;
use crate::output::{self, FileKind};
use crate::page::{Report, is_page};
use crate::render::{Format, latex, markdown};

/// A result page.
pub const PAGE_FILE: FileKind = FileKind { extension: "html", is_ours: is_page };

/// Fills the viewer's `template`, and returns the page's size.
pub fn save_page(report: &Report, template: &str, path: &Path) -> Result<usize> {
    let page = report.to_page(template, None)?;
    PAGE_FILE.write(path, page.as_bytes()).map(|()| page.len())
}

/// Writes each of [`Format::FILES`] into `folder`, or none. The caller keeps other writers out, from
/// before it compares.
pub fn save_tables(comparison: &Comparison, folder: &Path) -> Result<()> {
    check_tables(folder)?;
    let file = |(format, name): (Format, &str)| (folder.join(name), format.text(comparison) + "\n");
    atomic::write_all(&Format::FILES.map(file))
}

/// Refuses a `folder` in which [`save_tables`] would overwrite a file that it did not write.
pub fn check_tables(folder: &Path) -> Result<()> {
    // A user's own table of runs may well have the same columns, but comes without the other files.
    let is_set = Format::FILES.iter().filter(|(_, name)| folder.join(name).exists()).count() > 1;
    Format::FILES.iter().try_for_each(|&(format, name)| {
        output::check(&folder.join(name), |bytes| {
            (is_set || format != Format::Runs)
                && is_written_as(format, &String::from_utf8_lossy(bytes))
        })
    })
}

/// What this looks for is in the files of every release.
fn is_written_as(format: Format, text: &str) -> bool {
    let lines_start_with = |starts: &[&str]| {
        text.lines().all(|line| line.is_empty() || starts.iter().any(|it| line.starts_with(it)))
    };
    match format {
        Format::Json => ["\"format\"", "\"arms\"", "\"comparisons\"", "\"correlations\""]
            .iter()
            .all(|key| text.contains(&format!("\n  {key}: "))),
        Format::Csv => text.starts_with("group,metric,method,runs,count,mean,sd,values,"),
        Format::Runs => text.trim_start_matches("group,").starts_with("method,seed,run,status"),
        Format::Markdown => {
            text.contains("mean ± sample SD")
                && lines_start_with(&["## ", "### ", "|", "- ", markdown::CAPTION])
        }
        Format::Latex if text.starts_with(latex::PREAMBLE) => text.contains("sample SD"),
        Format::Latex => {
            text.starts_with("% Needs \\usepackage{graphicx}.") && text.contains("\\mbox{}\\par")
        }
        Format::Table => false,
    }
}
