//! What a reader who has the page alone needs beside the verdict: its terms, and how far it reaches.

use crate::render::Part;

/// A method's title, or its stem before a dash, and what it does.
const METHODS: [[&str; 2]; 4] = [
    ["SGD", "SGD is stochastic gradient descent."],
    [
        "FSFP",
        "FSFP (Function-Space Flatness Proxy) adds noise to the network's scores, and penalises, with \
         weight λ, how closely its predictions follow that noise.",
    ],
    ["SAM", "SAM (sharpness-aware minimisation) descends the gradient taken a distance ρ uphill."],
    [
        "ASAM",
        "ASAM is sharpness-aware minimisation with an uphill step scaled by each weight's size.",
    ],
];
/// The end of a metric's name, and what it means.
const METRICS: [[&str; 2]; 3] = [
    ["nll", "NLL (negative log-likelihood) is the loss; lower is better."],
    [
        "ece",
        "ECE (expected calibration error) is how far confidence is from accuracy; lower is better.",
    ],
    ["flip_rate", "The flip rate is the share of predictions that noise on the scores changes."],
];

/// What limits the verdict to the size that the page states.
pub(super) const REACH: &str = "The answer holds for runs of this size. It does not show which method is \
    best with more data, a larger network or longer training.";

/// A sentence for each of flatlab's own methods and metrics that `part` has, and one for its tests.
pub(super) fn terms(part: &Part<'_>) -> String {
    let titles = Vec::from_iter(part.arms.iter().map(|arm| part.title(&arm.method).method));
    let has_method = |name: &str| titles.iter().any(|it| it.split('-').next() == Some(name));
    let has_metric = |end: &str| {
        let mut stems = part.columns.iter().filter_map(|it| it.name.strip_suffix(end));
        stems.any(|stem| stem.is_empty() || stem.ends_with('_'))
    };
    let is_tested = part.differences.iter().any(|it| it.holm_p.is_some());
    let methods = METHODS.iter().filter(|it| has_method(it[0]));
    let metrics = METRICS.iter().filter(|it| has_metric(it[0]));
    let test = is_tested.then_some(
        "Holm p is a p-value that allows for making several tests; below 0.05 counts as significant.",
    );
    Vec::from_iter(methods.chain(metrics).map(|it| it[1]).chain(test)).join(" ")
}
