//! Accuracy, negative log-likelihood, calibration and temperature scaling, in f64.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::numbers::Numbers;
use crate::require;

/// ECE sorts confidences into this many bins of equal width, each of the form (low, high].
const CALIBRATION_BINS: usize = 15;
/// The least and the greatest temperature that is fitted.
pub const TEMPERATURES: [f64; 2] = [0.01, 100.0];

/// In place of a label, this leaves a row out of every score.
pub const UNLABELLED: u32 = u32::MAX;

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
}

impl From<&Logits> for Numbers<'static> {
    fn from(logits: &Logits) -> Self {
        Self::decoded(logits.shape()[1], logits.values().iter().map(|&it| it.into()).collect())
    }
}

/// How well some logits predict their labels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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

/// The examples whose confidence lies in (low, high].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bin {
    /// The edge below.
    pub low: f64,
    /// The edge above.
    pub high: f64,
    /// How many there are.
    pub examples: usize,
    /// Their mean confidence.
    pub confidence: f64,
    /// The fraction of them that are right.
    pub accuracy: f64,
}

/// Scores, with the reliability table behind their ECE.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Calibration {
    /// What the logits were divided by.
    pub temperature: f64,
    /// Accuracy, NLL and ECE.
    #[serde(flatten)]
    pub scores: Scores,
    /// The bins that hold any example.
    pub reliability: Vec<Bin>,
}

/// Scores `logits` against one label per row.
pub fn score(logits: &Logits, labels: &[u32]) -> Result<Scores> {
    Ok(calibration(&logits.into(), labels, 1.0)?.scores)
}

/// Scores `logits`, divided by `temperature`, against one label per row.
pub fn calibration(logits: &Numbers<'_>, labels: &[u32], temperature: f64) -> Result<Calibration> {
    let judged = map_rows(logits, labels, |row, label| {
        let (loss, confidence) = cross_entropy(row, label, temperature);
        (f64::from(argmax(row) == label), confidence, loss)
    })?;
    let examples = judged.len();
    let (mut bins, mut nll) = ([(0, 0.0, 0.0); CALIBRATION_BINS], 0.0);
    for (hit, confidence, loss) in judged {
        let (count, hits, confidences) = &mut bins[calibration_bin(confidence)];
        (*count, *hits, *confidences) = (*count + 1, *hits + hit, *confidences + confidence);
        nll += loss;
    }
    let mean = |total: f64| total / examples as f64;
    let scores = Scores {
        examples,
        accuracy: mean(bins.iter().map(|bin| bin.1).sum()),
        nll: mean(nll),
        ece: mean(bins.iter().map(|bin| (bin.1 - bin.2).abs()).sum()),
    };
    let bin = |(index, (examples, hits, confidences)): (usize, (usize, f64, f64))| Bin {
        low: index as f64 / CALIBRATION_BINS as f64,
        high: (index + 1) as f64 / CALIBRATION_BINS as f64,
        examples,
        confidence: confidences / examples as f64,
        accuracy: hits / examples as f64,
    };
    let filled = bins.into_iter().enumerate().filter(|(_, bin)| bin.0 > 0);
    Ok(Calibration { temperature, scores, reliability: filled.map(bin).collect() })
}

/// The temperature within [`TEMPERATURES`] that gives these labels the least NLL (Guo et al. 2017).
pub fn best_temperature(logits: &Numbers<'_>, labels: &[u32]) -> Result<f64> {
    // The NLL is convex in β = 1/temperature: Newton's method, kept inside a shrinking bracket.
    let [mut high, mut low] = TEMPERATURES.map(f64::recip);
    let mut beta: f64 = 1.0;
    for _ in 0..60 {
        let terms = map_rows(logits, labels, |row, label| {
            let chances = softmax(row, beta.recip());
            let leads = row.iter().map(|z| z - row[label]).zip(chances);
            // A masked class has no chance, and a masked label no finite loss at any temperature.
            let leads = leads.filter(|(lead, chance)| *chance > 0.0 && lead.is_finite());
            let [mean, square] = leads.fold([0.0; 2], |[a, b], (x, p)| [a + p * x, b + p * x * x]);
            [mean, square - mean * mean]
        })?;
        let [gradient, curvature] = [0, 1].map(|it| terms.iter().map(|row| row[it]).sum::<f64>());
        *(if gradient > 0.0 { &mut high } else { &mut low }) = beta;
        let newton = beta - gradient / curvature;
        if gradient == 0.0 || (newton - beta).abs() < 1e-7 * beta || high < low * (1.0 + 1e-7) {
            break;
        }
        beta = if low < newton && newton < high { newton } else { (low * high).sqrt() };
    }
    Ok(beta.recip())
}

/// One row's loss, and the probability of its top class.
pub(crate) fn cross_entropy(row: &[f64], label: usize, temperature: f64) -> (f64, f64) {
    let top = argmax(row);
    let confidence = softmax(row, temperature)[top];
    ((row[top] - row[label]) / temperature - libm::log(confidence), confidence)
}

/// `figure` of each row that has a label, and of that label, in order.
pub(crate) fn map_rows<T: Send>(
    logits: &Numbers<'_>,
    labels: &[u32],
    figure: impl Fn(&[f64], usize) -> T + Sync,
) -> Result<Vec<T>> {
    let (rows, classes) = (logits.row_count(), logits.columns());
    require!(labels.len() == rows, "there are {} labels for {rows} rows of logits", labels.len());
    for (index, &label) in labels.iter().enumerate() {
        require!(
            (label as usize) < classes || label == UNLABELLED,
            "row {index} has label {label}, but there are {classes} classes"
        );
    }
    let of_row = |(row, &label): (usize, &u32)| figure(&logits.rows(row..row + 1), label as usize);
    Ok(labels.par_iter().enumerate().filter(|it| *it.1 != UNLABELLED).map(of_row).collect())
}

/// Compares with the edges themselves, since `confidence × 15` can round across one.
fn calibration_bin(confidence: f64) -> usize {
    (1..CALIBRATION_BINS).filter(|&edge| confidence > edge as f64 / CALIBRATION_BINS as f64).count()
}

/// The index of the largest value; a tie goes to the lowest index.
pub fn argmax<T: PartialOrd>(values: impl IntoIterator<Item = T>) -> usize {
    let indexed = values.into_iter().enumerate();
    let best = indexed.reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(index, _)| index)
}

/// The softmax of `row` / `temperature`, shifted by the largest logit so that nothing overflows.
pub fn softmax(row: &[f64], temperature: f64) -> Vec<f64> {
    let (largest, beta) = (row[argmax(row)], temperature.recip());
    let mut terms: Vec<f64> = row.iter().map(|z| libm::exp((z - largest) * beta)).collect();
    let share = terms.iter().sum::<f64>().recip();
    terms.iter_mut().for_each(|term| *term *= share);
    terms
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
    fn the_best_temperature_makes_confidence_equal_accuracy() {
        // Right three times in four, so the lead of 6 should shrink to ln 3.
        let logits = Numbers::decoded(3, [6.0, 0.0, f64::NEG_INFINITY].repeat(4));
        let temperature = best_temperature(&logits, &[0, 0, 0, 1]).unwrap();
        assert_abs_diff_eq!(temperature, 6.0 / 3f64.ln(), epsilon = 1e-5);
        let [bin] = calibration(&logits, &[0, 0, 0, 1], temperature).unwrap().reliability[..]
        else {
            panic!("one confidence fills one bin")
        };
        assert_eq!((bin.low, bin.high, bin.examples, bin.accuracy), (11.0 / 15.0, 0.8, 4, 0.75));
        assert_abs_diff_eq!(bin.confidence, 0.75, epsilon = 1e-6);
        // Always wrong: no temperature is high enough.
        assert_abs_diff_eq!(best_temperature(&logits, &[1; 4]).unwrap(), 100.0, epsilon = 1e-3);
    }

    #[test]
    fn labels_that_do_not_fit_are_refused() {
        let logits = Logits::new(vec![0.0; 4], 2).unwrap();
        assert!(score(&logits, &[0]).unwrap_err().to_string().contains("1 labels for 2 rows"));
        assert!(score(&logits, &[0, 2]).unwrap_err().to_string().contains("row 1 has label 2"));
        assert!(Logits::new(vec![0.0; 4], 0).is_err());
    }
}
