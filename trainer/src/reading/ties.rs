//! Readings that the statistics cannot tell apart.

use anyhow::Result;
use flatlab_shared::metrics::{Logits, score, softmax};

use super::scorer::{Candidate, Scorer};

/// Two readings agree if, on average, they put no more than this probability on different classes.
const AGREEMENT: f64 = 0.05;

/// Those of the `tied` readings that remain, and whether the first can stand for them all.
///
/// Training minimised the loss under the right one. So where the labels apply, a reading with a
/// clearly higher loss on the training images drops out. Of the rest, each must predict as the first
/// does, or differ from it only where the first is as `usual`.
pub(super) fn settle(
    scorer: &mut Scorer<'_>,
    tied: Vec<Candidate>,
    usual: Candidate,
    has_labels: bool,
) -> Result<(Vec<Candidate>, bool)> {
    if tied.len() == 1 {
        return Ok((tied, true));
    }
    let (count, mut outcomes) = (scorer.affordable(&tied)? / 2, Vec::new());
    for candidate in tied {
        let (logits, labels) = scorer.logits(candidate, count)?;
        let loss = if has_labels { score(&logits, &labels)?.nll } else { 0.0 };
        outcomes.push((candidate, logits, if loss.is_nan() { f64::INFINITY } else { loss }));
    }
    let least = outcomes.iter().map(|it| it.2).fold(f64::INFINITY, f64::min);
    outcomes.retain(|it| it.2 <= 1.1 * least + 0.02);
    // The order of the colours, for one, makes no difference on grey images.
    let (first, logits, _) = outcomes[0].clone();
    outcomes.retain(|it| it.0 == first || it.1 != logits);
    let is_settled = outcomes[1..]
        .iter()
        .all(|it| distance(&it.1, &logits) <= AGREEMENT || is_likelier(first, it.0, usual));
    Ok((outcomes.into_iter().map(|it| it.0).collect(), is_settled))
}

/// Whether `first` is as `usual` wherever its `rival` differs. No kind of shortcut is that usual.
fn is_likelier(first: Candidate, rival: Candidate, usual: Candidate) -> bool {
    let parting = first.structure.unlike(rival.structure);
    [rival.side, usual.side].contains(&first.side)
        && [rival.normalisation, usual.normalisation].contains(&first.normalisation)
        && parting.shortcuts.is_none()
        && parting.or(usual.structure) == usual.structure
}

/// The mean total variation between the two sets of predictions.
fn distance(first: &Logits, second: &Logits) -> f64 {
    let [rows, classes] = first.shape();
    let [first, second] = [first, second].map(|logits| {
        let probabilities =
            |row: &[f32]| softmax(&Vec::from_iter(row.iter().map(|&it| it.into())), 1.0);
        logits.values().chunks(classes).flat_map(probabilities)
    });
    first.zip(second).map(|(first, second)| (first - second).abs()).sum::<f64>() / (2 * rows) as f64
}
