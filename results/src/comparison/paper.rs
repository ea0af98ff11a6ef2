//! Tables 6, 7, 9, 10 and 11 of "Prediction Stability as a Function-Space Proxy for Flat Minima" (anonymous
//! authors), the FSFP paper. None of these figures is flatlab's.

use std::collections::BTreeMap;

use flatlab_shared::recipe::Recipe;
use serde::Serialize;

use crate::runs::SECONDS;

const SOURCE: &str = "the FSFP paper's Tables 6, 7, 10 and 11, timed on an NVIDIA T4";

/// What the paper states, and flatlab's choices where it is silent.
const SETTINGS: &[(&str, &str)] = &[
    ("data", "cifar100"),
    ("train-limit", "all"),
    ("test-limit", "all"),
    ("init", "none"),
    ("width", "64"),
    ("batch-size", "128"),
    ("lr", "0.1"),
    ("momentum", "0.9"),
    ("weight-decay", "0.0005"),
    ("schedule", "cosine"),
    ("augment", "false"),
    ("label-noise", "0"),
    ("shuffle", "true"),
];
/// A run has only those that its method reads, and may omit the last three.
const OPTIONAL: [[&str; 2]; 7] = [
    ["lambda", "0.5"],
    ["noise", "0.1"],
    ["trials", "20"],
    ["rho", "0.05"],
    ["sam-batch", "128"],
    ["validation", "0"],
    ["image-size", "32"],
];

/// Model, epochs and method; runs; mean and SD of accuracy, NLL and ECE; seconds an epoch.
type Row = ([&'static str; 3], usize, [[f64; 2]; 3], f64);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    (["resnet18", "200", "sgd"], 5, [[0.6269, 0.0031], [1.7395, 0.0745], [0.1157, 0.0162]], 44.0),
    (["resnet18", "200", "fsfp"], 5, [[0.6446, 0.0031], [1.5724, 0.0180], [0.1064, 0.0022]], 44.3),
    (["resnet18", "200", "sam"], 5, [[0.6773, 0.0044], [1.3421, 0.0104], [0.0805, 0.0033]], 84.2),
    (["resnet50", "100", "sgd"], 5, [[0.6305, 0.0083], [1.4963, 0.0408], [0.0534, 0.0030]], 156.8),
    (["resnet50", "100", "fsfp"], 5, [[0.6491, 0.0108], [1.3997, 0.0490], [0.0503, 0.0020]], 163.7),
    (["resnet50", "100", "sam"], 2, [[0.6801, 0.0039], [1.2264, 0.0142], [0.0585, 0.0052]], 349.9),
];

/// Every arm reaches this.
const TRAIN_ACCURACY: f64 = 0.9998;

/// ResNet-50 alone: mean and SD of absolute and of normalised sharpness. The paper lists five
/// values for SAM, though it trained two runs.
const SHARPNESS: &[(&str, [[f64; 2]; 2])] = &[
    ("sgd", [[20.2761, 19.8237], [0.0052, 0.0007]]),
    ("fsfp", [[3.4054, 0.6544], [0.0041, 0.0006]]),
    ("sam", [[4.3188, 0.3908], [0.0030, 0.0004]]),
];

/// Epochs trained; then training accuracy, test accuracy, ECE and NLL.
type Milestone = (u8, [f64; 4]);

/// Table 9, of ResNet-18.
#[rustfmt::skip]
const PROGRESS: &[(&str, [Milestone; 5])] = &[
    ("sgd", [
        (20, [0.8508, 0.4640, 0.2186, 2.4254]),
        (50, [0.8884, 0.4911, 0.2426, 2.4827]),
        (100, [0.9917, 0.5771, 0.1342, 1.7723]),
        (150, [0.7163, 0.4696, 0.1412, 2.1990]),
        (200, [0.9998, 0.6315, 0.1016, 1.6645]),
    ]),
    ("fsfp", [
        (20, [0.8023, 0.4811, 0.1635, 2.2150]),
        (50, [0.8713, 0.4973, 0.2066, 2.2166]),
        (100, [0.9497, 0.5108, 0.2059, 2.2204]),
        (150, [0.9908, 0.5853, 0.0929, 1.7069]),
        (200, [0.9998, 0.6483, 0.1030, 1.5476]),
    ]),
    ("sam", [
        (20, [0.7209, 0.5234, 0.0756, 1.8150]),
        (50, [0.8070, 0.5168, 0.1145, 1.8733]),
        (100, [0.9351, 0.5376, 0.1337, 1.9014]),
        (150, [0.9991, 0.6271, 0.0430, 1.4620]),
        (200, [0.9998, 0.6816, 0.0841, 1.3484]),
    ]),
];

/// What the paper reports for one method.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Published {
    /// Whose figures these are.
    pub source: &'static str,
    /// How many runs they cover.
    pub runs: usize,
    /// Each metric's mean.
    pub means: BTreeMap<&'static str, f64>,
    /// The standard deviations that it gives.
    pub sds: BTreeMap<&'static str, f64>,
}

impl Published {
    /// Table 6's mean accuracy, NLL and ECE of ResNet-18, if it lists `method`.
    pub fn resnet18_means(method: &str) -> Option<[f64; 3]> {
        let row = ROWS.iter().find(|it| it.0 == ["resnet18", "200", method])?;
        Some(row.2.map(|[mean, _]| mean))
    }

    /// Table 9's epochs and values of `metric`, if `settings` are those of the paper's ResNet-18.
    pub(crate) fn progress(
        settings: &BTreeMap<String, String>,
        metric: &str,
    ) -> Option<[[f64; 2]; 5]> {
        Self::of(settings).filter(|_| settings["model"] == "resnet18")?;
        let names = ["train_accuracy", "test_accuracy", "test_ece", "test_nll"];
        let column = names.iter().position(|&it| it == metric)?;
        let (_, milestones) = PROGRESS.iter().find(|it| it.0 == settings["method"])?;
        Some(milestones.map(|(epochs, figures)| [epochs.into(), figures[column]]))
    }

    pub(super) fn of(settings: &BTreeMap<String, String>) -> Option<Self> {
        let get = |key: &str| settings.get(key).map(String::as_str);
        let is_alike = SETTINGS.iter().all(|&(key, value)| get(key) == Some(value))
            && OPTIONAL
                .iter()
                .chain(&Recipe::OMITTED)
                .all(|&[key, value]| get(key).is_none_or(|it| it == value));
        let is_row =
            |row: &&Row| is_alike && ["model", "epochs", "method"].map(get) == row.0.map(Some);
        let &([model, _, method], runs, figures, seconds) = ROWS.iter().find(is_row)?;
        let named = |part: usize| {
            let names = [
                "test_accuracy",
                "test_nll",
                "test_ece",
                "absolute_sharpness",
                "normalized_sharpness",
            ];
            let sharpness =
                SHARPNESS.iter().filter(move |it| (model, method) == ("resnet50", it.0));
            names.into_iter().zip(
                figures.into_iter().chain(sharpness.flat_map(|it| it.1)).map(move |it| it[part]),
            )
        };
        let means =
            named(0).chain([(SECONDS, seconds), ("train_accuracy", TRAIN_ACCURACY)]).collect();
        Some(Self { source: SOURCE, runs, means, sds: named(1).collect() })
    }
}
