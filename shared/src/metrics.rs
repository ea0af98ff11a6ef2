//! Accuracy, negative log-likelihood and expected calibration error, in f64.

use serde::Serialize;

use crate::Result;
use crate::error::require;

/// ECE sorts confidences into this many bins of equal width, each of the form (low, high].
const CALIBRATION_BINS: usize = 15;

/// A network's outputs: one row per example, one column per class.
#[derive(Clone, Debug, PartialEq)]
pub struct Logits {
    values: Vec<f32>,
    classes: usize,
}

impl Logits {
    /// Wraps row-major `values`, which must fill one or more whole rows.
    pub fn new(values: Vec<f32>, classes: usize) -> Result<Self> {
        require!(
            !values.is_empty() && values.len().is_multiple_of(classes),
            "{} logits do not fill rows of {classes} classes",
            values.len()
        );
        Ok(Self { values, classes })
    }

    /// The number of rows and of classes.
    pub fn shape(&self) -> [usize; 2] {
        [self.values.len() / self.classes, self.classes]
    }

    /// Every logit, row after row.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.classes)
    }
}

/// How well some logits predict their labels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// How many examples the other figures cover.
    pub examples: usize,
    /// The fraction whose top class is the label.
    pub accuracy: f64,
    /// The mean negative log-likelihood of the label, in nats.
    pub nll: f64,
    /// The expected calibration error, over 15 bins of the form (low, high].
    pub ece: f64,
}

/// Scores `logits` against one label per row.
pub fn score(logits: &Logits, labels: &[u32]) -> Result<Scores> {
    let [examples, classes] = logits.shape();
    require!(
        labels.len() == examples,
        "there are {} labels for {examples} rows of logits",
        labels.len()
    );
    let (mut hits, mut nll) = (0.0, 0.0);
    // Per bin, the sum of (correct − confidence).
    let mut gaps = [0.0; CALIBRATION_BINS];
    for (index, (row, &label)) in logits.rows().zip(labels).enumerate() {
        require!(
            (label as usize) < classes,
            "row {index} has label {label}, but there are {classes} classes"
        );
        let softmax = Softmax::of(row);
        let top = argmax(row.iter().copied());
        let hit = f64::from(top == label as usize);
        let confidence = softmax.probability(row[top]);
        hits += hit;
        nll -= softmax.log_probability(row[label as usize]);
        gaps[calibration_bin(confidence)] += hit - confidence;
    }
    let mean = |total: f64| total / examples as f64;
    Ok(Scores {
        examples,
        accuracy: mean(hits),
        nll: mean(nll),
        ece: mean(gaps.iter().map(|gap| gap.abs()).sum()),
    })
}

/// Compares with the edges themselves, since `confidence × 15` can round across one.
fn calibration_bin(confidence: f64) -> usize {
    (1..CALIBRATION_BINS).filter(|&edge| confidence > edge as f64 / CALIBRATION_BINS as f64).count()
}

/// The index of the largest value; a tie goes to the lowest index.
pub(crate) fn argmax<T: PartialOrd>(values: impl IntoIterator<Item = T>) -> usize {
    let indexed = values.into_iter().enumerate();
    let best = indexed.reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(index, _)| index)
}

/// The softmax of one row, shifted by its largest logit so that nothing overflows.
pub(crate) struct Softmax {
    largest: f64,
    total: f64,
}

impl Softmax {
    pub(crate) fn of(row: &[f32]) -> Self {
        let largest = f64::from(row.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let total = row.iter().map(|&z| libm::exp(f64::from(z) - largest)).sum();
        Self { largest, total }
    }

    pub(crate) fn probability(&self, logit: f32) -> f64 {
        libm::exp(f64::from(logit) - self.largest) / self.total
    }

    fn log_probability(&self, logit: f32) -> f64 {
        f64::from(logit) - self.largest - libm::log(self.total)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn scores_of<const K: usize>(rows: &[[f32; K]], labels: &[u32]) -> Scores {
        score(&Logits::new(rows.concat(), K).unwrap(), labels).unwrap()
    }

    #[test]
    fn scores_match_a_case_worked_by_hand() {
        // Confidences 0.9 (right), 0.9 (wrong) and 0.75 (right).
        let (nine, three) = (9f32.ln(), 3f32.ln());
        let scores = scores_of(&[[nine, 0.0], [nine, 0.0], [0.0, three]], &[0, 1, 1]);
        assert_eq!((scores.examples, scores.accuracy), (3, 2.0 / 3.0));
        assert_abs_diff_eq!(scores.nll, -(0.9f64 * 0.1 * 0.75).ln() / 3.0, epsilon = 1e-7);
        assert_abs_diff_eq!(scores.ece, (0.8 + 0.25) / 3.0, epsilon = 1e-7);
    }

    #[test]
    fn a_confidence_on_an_edge_belongs_to_the_bin_below() {
        for edge in 1..=15 {
            let confidence = edge as f64 / 15.0;
            assert_eq!(calibration_bin(confidence), edge - 1);
            assert_eq!(calibration_bin(confidence.next_up()), edge.min(14));
        }
        // Exactly 1/3 and right, then a little more and wrong: in one bin the gaps would cancel.
        let scores = scores_of(&[[0.0, 0.0, 0.0], [0.001, 0.0, 0.0]], &[0, 1]);
        assert_abs_diff_eq!(scores.ece, 0.5, epsilon = 1e-3);
    }

    #[test]
    fn a_confidence_of_exactly_one_shares_the_last_bin() {
        // 1.0 and wrong, 0.95 and right: one bin, whose gaps partly cancel.
        let scores = scores_of(&[[2000.0, 0.0], [19f32.ln(), 0.0]], &[1, 0]);
        assert_abs_diff_eq!(scores.ece, 0.95 / 2.0, epsilon = 1e-7);
        assert_abs_diff_eq!(scores.nll, (2000.0 - 0.95f64.ln()) / 2.0, epsilon = 1e-7);
    }

    #[test]
    fn tied_logits_predict_the_lowest_class() {
        assert_eq!(scores_of(&[[0.0, 1.0, 1.0]], &[1]).accuracy, 1.0);
    }

    #[test]
    fn labels_that_do_not_fit_are_refused() {
        let logits = Logits::new(vec![0.0; 4], 2).unwrap();
        assert!(score(&logits, &[0]).unwrap_err().to_string().contains("1 labels for 2 rows"));
        assert!(score(&logits, &[0, 2]).unwrap_err().to_string().contains("row 1 has label 2"));
        assert!(Logits::new(vec![0.0; 4], 0).is_err());
    }
}
