//! What a measure finds. These are stored with runs. A loss that overflowed is `None`.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// The curve of the training-mode loss's top Hessian eigenvalue, in a run that tracks it.
pub const TOP_EIGENVALUE: &str = "top_eigenvalue";
/// The curve of the optimiser's edge of stability, at the same epochs.
pub const EDGE: &str = "edge_of_stability";
/// The curve of how far the eigenvalue's estimate may be from a true one.
pub const RESIDUAL: &str = "top_residual";

/// One measure's findings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Outcome {
    /// Of `hessian`.
    Curvature(Curvature),
    /// Of `spectrum`.
    Spectrum(Spectrum),
    /// Of `path`.
    Path(Path),
    /// Of `slice` and `surface`.
    Slice(Slice),
    /// Of `absolute`, `normalized`, `adaptive` and `worst-case`.
    Sharpness(Sharpness),
    /// Any numbers, under the names that tables give them: those of `flips`, for one.
    Figures(#[serde(deserialize_with = "figures")] BTreeMap<String, f64>),
}

/// What is left of a damaged outcome of another kind must not pass for figures.
fn figures<'de, D: Deserializer<'de>>(stored: D) -> Result<BTreeMap<String, f64>, D::Error> {
    let figures = BTreeMap::<String, f64>::deserialize(stored)?;
    let is_remnant = ["value", "top_residual"].iter().any(|&key| figures.contains_key(key));
    if is_remnant || figures.is_empty() {
        Err(D::Error::custom("it is damaged"))
    } else {
        Ok(figures)
    }
}

/// How far the loss rises within a radius.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sharpness {
    /// The rise; `None` if it is infinite.
    pub value: Option<f64>,
    /// The loss at every draw, or after every step of ascent.
    pub losses: Vec<Option<f64>>,
}

/// The ends of the Hessian's spectrum, and its trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curvature {
    /// The most positive eigenvalue.
    pub top_eigenvalue: f64,
    /// Some eigenvalue lies within this of it.
    pub top_residual: f64,
    /// The most negative eigenvalue.
    pub least_eigenvalue: f64,
    /// Some eigenvalue lies within this of it.
    pub least_residual: f64,
    /// The Lanczos iterations taken.
    pub iterations: usize,
    /// Whether both residuals became small within the iterations allowed.
    pub converged: bool,
    /// The mean of `trace_samples`.
    pub trace: f64,
    /// Its standard error, given two samples or more.
    pub trace_error: Option<f64>,
    /// vᵀHv for each random vector of signs.
    pub trace_samples: Vec<f64>,
}

/// The top of the Hessian's spectrum, its density, and its trace layer by layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spectrum {
    /// The ten most positive, in falling order.
    pub eigenvalues: Vec<f64>,
    /// Some eigenvalue lies within this of each.
    pub residuals: Vec<f64>,
    /// The Lanczos iterations taken for those.
    pub iterations: usize,
    /// Whether all residuals became small within the iterations allowed.
    pub converged: bool,
    /// Of all the eigenvalues.
    pub density: Density,
    /// In the order of the weights.
    pub layers: Vec<LayerTrace>,
    /// The sum of their traces.
    pub trace: f64,
    /// Its standard error, given two samples or more.
    pub trace_error: Option<f64>,
}

/// A distribution on a few points that has the first moments of the spectrum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Density {
    /// The points, in rising order.
    pub eigenvalues: Vec<f64>,
    /// The share of the spectrum that each stands for. They add up to 1.
    pub weights: Vec<f64>,
}

/// The trace of one layer's block of the Hessian.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LayerTrace {
    /// As in the state dict.
    pub name: String,
    /// How many it has.
    pub parameters: usize,
    /// The mean over the probes.
    pub trace: f64,
    /// Its standard error, given two samples or more.
    pub trace_error: Option<f64>,
}

/// The loss between two models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// The shares of the way, from 0 to 1.
    pub offsets: Vec<f64>,
    /// The loss at each.
    pub losses: Vec<Option<f64>>,
    /// How far it rises above the line between the ends' losses. Its key tells a path from a slice.
    #[serde(deserialize_with = "Option::deserialize")]
    pub barrier: Option<f64>,
}

/// The loss along one or two random directions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    /// The distances along each direction.
    pub offsets: Vec<f64>,
    /// The loss at each. With two directions, row after row: the first direction runs fastest.
    pub losses: Vec<Option<f64>>,
}

impl Outcome {
    /// The single numbers in it, under the names that tables give them.
    pub fn figures(&self, measure: &str) -> Vec<(String, Option<f64>)> {
        match self {
            Self::Sharpness(it) => vec![(measure.replace('-', "_") + "_sharpness", it.value)],
            Self::Spectrum(it) => vec![
                ("spectrum_top_eigenvalue".into(), it.eigenvalues.first().copied()),
                ("spectrum_trace".into(), Some(it.trace)),
            ],
            Self::Curvature(it) => vec![
                ("top_eigenvalue".into(), Some(it.top_eigenvalue)),
                ("hessian_trace".into(), Some(it.trace)),
            ],
            Self::Figures(it) => {
                it.iter().map(|(name, &value)| (name.clone(), Some(value))).collect()
            }
            Self::Slice(_) | Self::Path(_) => Vec::new(),
        }
    }
}

impl Sharpness {
    /// The largest rise from `base` to any of `losses`, or 0 if none is higher, over `unit`.
    #[cfg(feature = "tensor")]
    pub(super) fn of(losses: Vec<Option<f64>>, base: f64, unit: f64) -> Self {
        let highest = losses.iter().try_fold(base, |highest, loss| Some(highest.max((*loss)?)));
        let value = highest.map(|it| if it > base { (it - base) / unit } else { 0.0 });
        Self { value: value.filter(|it| it.is_finite()), losses }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_is_not_read_as_a_path_whose_barrier_overflowed() {
        let read = |more| {
            serde_json::from_str(&format!(r#"{{"offsets": [], "losses": []{more}}}"#)).unwrap()
        };
        assert!(matches!(
            ["", r#", "barrier": null"#].map(read),
            [Outcome::Slice(_), Outcome::Path(_)]
        ));
    }

    #[test]
    fn a_sharpness_that_has_lost_its_losses_is_not_read_as_figures() {
        let read = |text| serde_json::from_str::<Outcome>(text).map(|it| it.figures("m"));
        assert_eq!(read(r#"{"r_flat": 2}"#).unwrap(), [("r_flat".into(), Some(2.0))]);
        assert!(read(r#"{"value": 2}"#).is_err() && read("{}").is_err());
    }
}
