//! Holm's correction, for verdicts and for the intervals that go with them.

use super::ranks::ascending;
use super::t_test::{LEVEL, Test};

/// Each p-value, raised so that the chance of any false finding among them all stays at its level.
pub fn holm(ps: &[f64]) -> Vec<f64> {
    let (mut adjusted, mut floor) = (vec![0.0; ps.len()], 0.0f64);
    for (smaller, index) in ascending(ps).into_iter().enumerate() {
        floor = floor.max(ps[index] * (ps.len() - smaller) as f64).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}

/// One of several tests, under Holm's correction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Corrected {
    /// The corrected p-value.
    pub holm_p: f64,
    /// What the test's own p-value has to be below: 5%, over one more than the number of the other
    /// tests that find nothing.
    pub level: f64,
    /// At that level, so it leaves out 0 exactly if the difference is significant.
    pub interval: [f64; 2],
    /// The true difference that a test at that level would find four times in five.
    pub detectable: f64,
}

impl Corrected {
    /// Corrects those of `tests` that there are, together.
    pub fn all(tests: &[Option<Test>]) -> Vec<Option<Self>> {
        let ps = holm(&tests.iter().flatten().map(|it| it.p).collect::<Vec<_>>());
        let open = ps.iter().filter(|&&it| it >= LEVEL).count();
        let mut ps = ps.into_iter();
        let correct = |test: &Option<Test>| {
            let (test, holm_p) = ((*test)?, ps.next()?);
            let level = LEVEL / (open + usize::from(holm_p < LEVEL)) as f64;
            let Test { interval, detectable, .. } = test.at(level);
            Some(Self { holm_p, level, interval, detectable })
        };
        tests.iter().map(correct).collect()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::random::{Purpose, Stream};

    #[test]
    fn holm_matches_a_case_worked_by_hand() {
        let adjusted = holm(&[0.04, 0.01, 0.03, 0.9]);
        assert_abs_diff_eq!(adjusted[..], [0.09, 0.04, 0.09, 0.9][..], epsilon = 1e-15);
        assert_eq!(holm(&[0.6, 0.7]), [1.0, 1.0]);
    }

    #[test]
    fn the_verdict_the_interval_and_the_detectable_size_never_disagree() {
        let test = |seed: u64| {
            let draws = Stream::new(seed, Purpose::Regression, 0).normals(2 + seed as usize % 4);
            Test::paired(&draws.iter().map(|&it| [f64::from(it) + 2.5, 0.0]).collect::<Vec<_>>())
        };
        let mut verdicts = [0; 2];
        for family in 0..100 {
            let tests: Vec<_> = (0..5).map(|it| test(5 * family + it)).collect();
            for (test, it) in tests.iter().flatten().zip(Corrected::all(&tests).iter().flatten()) {
                let is_significant = it.holm_p < LEVEL;
                assert_eq!(it.interval[0] * it.interval[1] > 0.0, is_significant, "{it:?}");
                assert!(is_significant || test.difference.abs() < it.detectable, "{it:?}");
                verdicts[usize::from(is_significant)] += 1;
            }
        }
        assert!(verdicts.iter().all(|&it| it > 50), "{verdicts:?}");
    }
}
