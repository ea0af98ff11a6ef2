//! Choosing each method's best arm on the validation images, so that the test images judge only that one.

use flatlab_shared::statistics::Sample;
use serde::Serialize;

use super::baseline::is_condition;
use crate::runs::{Group, Run, Status, VALIDATION_SCORES, group_by, is_accuracy};

/// The choice among one method's swept arms, on one task and one network.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Selection {
    /// Their group.
    pub group: Group,
    /// The score that chose.
    pub metric: String,
    /// The arm with the best mean. It is one without a diverged run, if there is such an arm.
    pub chosen: String,
    /// All that it was chosen from.
    pub arms: Vec<String>,
}

impl Selection {
    /// Those among a group's `arms`.
    pub(super) fn all(arms: &[Vec<&Run>]) -> Vec<Self> {
        let rivals = group_by(arms, |arm| {
            let conditions = arm[0].settings.iter().filter(|(key, _)| is_condition(key));
            (&arm[0].select, &arm[0].family, Vec::from_iter(conditions))
        });
        rivals.iter().filter(|arms| arms.len() > 1).filter_map(|arms| Self::among(arms)).collect()
    }

    fn among(arms: &[&Vec<&Run>]) -> Option<Self> {
        let first = arms[0][0];
        let metric = first.select.as_deref().filter(|name| VALIDATION_SCORES.contains(name))?;
        let sign = if is_accuracy(metric) { -1.0 } else { 1.0 };
        let rank = |arm: &&Vec<&Run>| {
            let mean =
                Sample::of(&Vec::from_iter(arm.iter().filter_map(|run| run.value(metric))))?.mean;
            let has_diverged = arm.iter().any(|run| run.status == Status::Diverged);
            Some(((has_diverged, sign * mean), arm[0].method.clone()))
        };
        // A tie goes to the earlier arm.
        let ranks = arms.iter().filter_map(rank);
        let (_, chosen) = ranks.reduce(|best, next| if next.0 < best.0 { next } else { best })?;
        let arms = arms.iter().map(|arm| arm[0].method.clone()).collect();
        Some(Self { group: first.group.clone(), metric: metric.into(), chosen, arms })
    }

    /// Whether `arm` was in the running, and lost.
    pub fn passes_over(&self, arm: &str) -> bool {
        self.chosen != arm && self.arms.iter().any(|name| name == arm)
    }
}

/// `run` as it looks for its baseline. Where arms are chosen, what they were tuned to parts none of them.
pub(super) fn untuned(run: &Run) -> Run {
    let mut settings = run.settings.clone();
    settings.retain(|key, _| run.select.is_none() || is_condition(key) || key == "method");
    Run { method: run.method.clone(), family: run.family.clone(), settings, ..Run::default() }
}

#[cfg(test)]
mod tests {
    use crate::comparison::{Comparison, compare};
    use crate::runs::{Results, Run, Seed, Status};

    /// Each arm's method, width and rate, and its validation accuracy in points.
    const ARMS: [(&str, u8, &str, f64); 8] = [
        ("sgd", 4, "0.1", 60.0),
        ("sgd", 4, "0.3", 50.0),
        ("sam", 4, "0.1", 55.0),
        ("sam", 4, "0.3", 65.0),
        ("sgd", 8, "0.1", 70.0),
        ("sgd", 8, "0.3", 71.0),
        ("sam", 8, "0.1", 72.0),
        ("sam", 8, "0.3", 72.0),
    ];

    fn compared(
        select: &str,
        test_accuracy: impl Fn(f64) -> f64,
        change: impl Fn(&mut Run),
    ) -> Comparison {
        let run = |(method, width, lr, points): (&str, u8, &str, f64), seed: u8| {
            let accuracy = (points + f64::from(seed)) / 100.0;
            let metrics = [
                ("test_accuracy", test_accuracy(accuracy)),
                ("validation_accuracy", accuracy),
                ("validation_nll", accuracy),
            ];
            let settings = [("method", method), ("width", &width.to_string()), ("lr", lr)];
            let mut run = Run {
                method: format!("{method}-{width}-{lr}"),
                family: method.into(),
                settings: settings.map(|(key, value)| (key.into(), value.into())).into(),
                seed: Some(Seed::Number(seed.into())),
                metrics: metrics.map(|(name, value)| (name.into(), value)).into(),
                select: Some(select.into()),
                ..Run::default()
            };
            change(&mut run);
            run
        };
        let runs = ARMS.into_iter().flat_map(|arm| [0, 1].map(|seed| run(arm, seed))).collect();
        compare(
            &Results { metrics: vec!["test_accuracy".into()], runs, ..Results::default() },
            None,
        )
        .unwrap()
    }

    fn pairs(comparison: &Comparison) -> Vec<[&str; 2]> {
        comparison.comparisons.iter().map(|it| [it.method.as_str(), &it.baseline]).collect()
    }

    #[test]
    fn only_the_chosen_arms_meet_whatever_the_test_figures_say() {
        for test_accuracy in [|it: f64| it, |it: f64| 1.0 - it, |it: f64| (it * 1e3).sin()] {
            let found = compared("validation_accuracy", test_accuracy, |_| ());
            assert_eq!(pairs(&found), [["sam-4-0.3", "sgd-4-0.1"], ["sam-8-0.1", "sgd-8-0.3"]]);
            assert_eq!((found.arms.len(), found.selections.len(), found.notes.len()), (8, 4, 0));
        }
    }

    #[test]
    fn the_least_loss_wins_and_a_test_figure_chooses_nothing() {
        let found = compared("validation_nll", |it| it, |_| ());
        assert_eq!(pairs(&found), [["sam-4-0.1", "sgd-4-0.3"], ["sam-8-0.1", "sgd-8-0.1"]]);
        assert_eq!(compared("test_accuracy", |it| it, |_| ()).selections, []);
    }

    #[test]
    fn an_arm_from_before_the_sweep_is_no_baseline_once_it_has_lost() {
        let rename = |run: &mut Run| run.method = run.method.replace("sgd-4-0.3", "sgd");
        let found = compared("validation_accuracy", |it| it, rename);
        assert_eq!(pairs(&found)[0], ["sam-4-0.3", "sgd-4-0.1"]);
    }

    #[test]
    fn arms_with_names_of_their_own_are_not_chosen_among_and_a_note_says_so() {
        let name = |run: &mut Run| run.family = run.method.clone();
        let found = compared("validation_accuracy", |it| it, name);
        assert!(found.selections.is_empty() && found.notes[0].contains("chose nothing"));
    }

    #[test]
    fn an_arm_does_not_win_by_losing_its_worse_seed() {
        let diverge = |run: &mut Run| {
            if run.method == "sam-4-0.3" && run.seed == Some(Seed::Number(0)) {
                run.status = Status::Diverged;
            }
        };
        assert_eq!(pairs(&compared("validation_accuracy", |it| it, diverge))[0][0], "sam-4-0.1");
    }
}
