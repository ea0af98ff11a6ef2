//! The normalisations that training scripts commonly have.

use flatlab_shared::data::Normalisation;

const CIFAR10_MEAN: [f64; 3] = [0.4914, 0.4822, 0.4465];
const PUBLISHED: [(&str, [f64; 3], [f64; 3]); 9] = [
    ("none", [0.0; 3], [1.0; 3]),
    ("to [−1, 1]", [0.5; 3], [0.5; 3]),
    ("ImageNet's", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    // The mean of each image's own SD, which a much-copied script took for the data's.
    ("the CIFAR-10 scripts'", CIFAR10_MEAN, [0.2023, 0.1994, 0.2010]),
    ("CIFAR-10's", CIFAR10_MEAN, [0.2470, 0.2435, 0.2616]),
    ("CIFAR-100's", [0.5071, 0.4865, 0.4409], [0.2673, 0.2564, 0.2762]),
    ("to [−2, 2]", [0.5; 3], [0.25; 3]),
    ("MNIST's", [0.1307; 3], [0.3081; 3]),
    ("none, from 0 to 255", [0.0; 3], [1.0 / 255.0; 3]),
];

/// Each with its name, the data's `own` first. Published roundings of those are left out.
pub(super) fn common(own: Normalisation) -> Vec<(&'static str, Normalisation)> {
    let is_close = |a: [f64; 3], b: [f64; 3]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-3);
    let published =
        PUBLISHED.into_iter().map(|(name, mean, std)| (name, Normalisation { mean, std }));
    let centred = ("the data's own mean alone", Normalisation { std: [1.0; 3], ..own });
    let others = published.chain([centred]);
    let others =
        others.filter(|(_, it)| !is_close(it.mean, own.mean) || !is_close(it.std, own.std));
    [("the data's own", own)].into_iter().chain(others).collect()
}
