//! What `sharpness` shares with the command: its settings, its random draws and its charts.

use flatlab_results::chart::{Grid, standalone};
use flatlab_results::figures::landscape::{Curve, of_one_model, of_outcome};
use flatlab_results::refusal::refuse;
use flatlab_shared::measure::{Settings, Slice};
use flatlab_shared::random::{Purpose, Stream};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use serde_json::{Value, from_str, from_value, json};

use crate::call::detached;

const PURPOSES: [Purpose; 4] =
    [Purpose::WeightNoise, Purpose::LanczosStart, Purpose::TraceProbe, Purpose::SliceDirection];

/// The JSON of every setting, given that of some. One that is past its limit is refused.
#[pyfunction]
pub fn measure_settings(py: Python<'_>, given: &str) -> PyResult<String> {
    detached(py, || {
        let settings: Settings = from_str(given)?;
        settings.check()?;
        Ok(json!(settings).to_string())
    })
}

/// The standard normal draws from `start` up to `stop` in a stream, as the bytes of f32s.
#[pyfunction]
pub fn normals<'py>(
    py: Python<'py>,
    seed: u64,
    purpose: &str,
    step: u64,
    start: usize,
    stop: usize,
) -> PyResult<Bound<'py, PyByteArray>> {
    let draws = detached(py, || {
        let Some(purpose) = PURPOSES.into_iter().find(|it| format!("{it:?}") == purpose) else {
            refuse!("there is no stream `{purpose}`; choose from {PURPOSES:?}");
        };
        Ok(Stream::new(seed, purpose, step).normals_at(start..stop))
    })?;
    Ok(PyByteArray::new(py, bytemuck::cast_slice(&draws)))
}

/// An SVG of the pictures in the JSON of `sharpness`. It is empty if there are none.
#[pyfunction]
pub fn sharpness_charts(py: Python<'_>, result: &str) -> PyResult<String> {
    detached(py, || {
        let result: Value = from_str(result)?;
        let slice = |name| from_value::<Slice>(result[name].clone()).ok();
        let slices: Vec<Slice> = ["slice", "surface"].into_iter().filter_map(slice).collect();
        let sweep = result["sweep"].as_array().map_or(&[][..], Vec::as_slice);
        let measures =
            sweep.first().and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
        let values = |name: &str| {
            let point = |it: &Value| Some((it["radius"].as_f64()?, it[name]["value"].as_f64()));
            sweep.iter().filter_map(point).collect()
        };
        let curves: Vec<Curve<'_>> =
            measures.filter(|it| *it != "radius").map(|it| (it.as_str(), values(it))).collect();
        let examples = format!("{} examples", result["examples"]);
        let mut figures = of_one_model(&Vec::from_iter(&slices), &curves, &examples);
        let base = result["base_loss"].as_f64().unwrap_or(f64::NAN);
        for (measure, entry) in result.as_object().into_iter().flatten() {
            let outcome = from_value(entry.clone()).into_iter();
            figures.extend(outcome.flat_map(|it| of_outcome(measure, &it, base, &examples)));
        }
        figures.iter_mut().for_each(|it| it.height = 300);
        let grid = Grid { columns: 2, width: 420.0 };
        Ok(if figures.is_empty() { String::new() } else { standalone(&figures, grid, |_| None) })
    })
}
