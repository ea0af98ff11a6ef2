//! `compare` and `report`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use flatlab_results::comparison::Comparison;
use flatlab_results::figures::overview;
use flatlab_results::gather::{GivenTable, compare_given};
use flatlab_results::output::{check_distinct, check_output};
use flatlab_results::page::html;
use flatlab_results::publish::{self, Observer, PAGE_FILE};
use flatlab_results::readers::Hints;
use flatlab_results::render::Format;
use pyo3::prelude::*;
use serde_json::json;

use crate::call::{parallel, tell};

/// What both commands read, and their flags on how to read it.
#[derive(FromPyObject)]
pub struct Sources {
    paths: Vec<PathBuf>,
    /// Each one's name, and its CSV.
    tables: Vec<(String, String)>,
    baseline: Option<String>,
    method_column: Option<String>,
    step_column: Option<String>,
    metrics: Vec<String>,
    settings: Vec<String>,
    ignore: Vec<String>,
    sheet: Option<String>,
    header: Option<bool>,
}

impl Sources {
    fn tables(&self) -> Vec<GivenTable<'_>> {
        self.tables.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect()
    }

    fn hints(&self) -> Hints {
        Hints {
            method: self.method_column.clone(),
            step: self.step_column.clone(),
            values: self.metrics.clone(),
            settings: self.settings.clone(),
            ignore: self.ignore.clone(),
            sheet: self.sheet.clone(),
            header: self.header,
            ..Hints::default()
        }
    }
}

/// Texts, by the names of their formats.
type Forms = BTreeMap<&'static str, String>;

/// What a notebook shows.
fn drawn(comparison: &Comparison) -> Forms {
    [("html", html::summary(comparison)), ("svg", overview::svg(comparison).unwrap_or_default())]
        .into()
}

/// The comparison in every format.
#[pyfunction]
pub fn compare(py: Python<'_>, sources: Sources) -> PyResult<Forms> {
    parallel(py, || {
        let baseline = sources.baseline.as_deref();
        let comparison =
            compare_given(&sources.paths, &sources.tables(), baseline, &sources.hints())?;
        let formats = [
            ("table", Format::Table),
            ("json", Format::Json),
            ("csv", Format::Csv),
            ("runs", Format::Runs),
            ("markdown", Format::Markdown),
            ("latex", Format::Latex),
        ];
        let mut forms = drawn(&comparison);
        forms.extend(formats.map(|(name, format)| (name, format.text(&comparison))));
        Ok(forms)
    })
}

struct Notes(Py<PyAny>);

impl Observer for Notes {
    fn note(&self, line: &str) {
        tell(&self.0, line);
    }
}

/// Fills the viewer's `template`, and writes the page to `out`.
#[pyfunction]
pub fn report(
    py: Python<'_>,
    sources: Sources,
    out: PathBuf,
    template: &str,
    note: Py<PyAny>,
) -> PyResult<Forms> {
    let notes = Notes(note);
    parallel(py, || {
        check_output("`out`", &out, PAGE_FILE)?;
        sources.paths.iter().try_for_each(|path| check_distinct("`out`", &out, path))?;
        let (tables, baseline) = (sources.tables(), sources.baseline.as_deref());
        let report =
            publish::collect_given(&sources.paths, &tables, baseline, &sources.hints(), &notes)?;
        let bytes = publish::save_page(&report, template, &out)?;
        let json =
            json!({ "path": out.to_string_lossy(), "bytes": bytes, "runs": report.runs.len() });
        let mut forms = drawn(&report.compare(None)?);
        forms.insert("json", json.to_string());
        Ok(forms)
    })
}

/// The archive that holds the viewer's template.
#[pyfunction]
pub fn viewer() -> &'static [u8] {
    include_bytes!("../../trainer/site/viewer.tar.gz")
}
