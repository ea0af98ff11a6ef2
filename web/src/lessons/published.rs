//! Single runs from Tables 2, 4, 10 and 11 of "Prediction Stability as a Function-Space Proxy for
//! Flat Minima" (anonymous authors), and tests of them. None of the runs is flatlab's.

use flatlab_shared::random::{Purpose, Stream};
use flatlab_shared::statistics::{Sample, Test};
use rand::seq::SliceRandom;

/// The runs of each method in one table.
pub const RUNS: usize = 5;

/// One measure of one model.
#[derive(Debug, PartialEq)]
pub struct Table {
    /// Its number in the paper.
    pub number: u32,
    /// Each method that it lists, with its runs.
    pub methods: &'static [(&'static str, [f64; RUNS])],
}

/// Test accuracy in per cent.
pub const RESNET18_ACCURACY: Table = Table {
    number: 4,
    methods: &[
        ("sgd", [62.96, 62.40, 62.49, 62.44, 63.15]),
        ("fsfp", [64.33, 64.28, 64.13, 64.83, 64.71]),
    ],
};
/// Test accuracy in per cent.
pub const RESNET50_ACCURACY: Table = Table {
    number: 2,
    methods: &[
        ("sgd", [63.13, 62.46, 62.69, 64.45, 62.50]),
        ("fsfp", [65.61, 66.26, 64.77, 63.43, 64.50]),
    ],
};
/// Of ResNet-50.
pub const ABSOLUTE_SHARPNESS: Table = Table {
    number: 10,
    methods: &[
        ("sgd", [2.7366, 50.9754, 25.5841, 19.1503, 2.9343]),
        ("fsfp", [2.9457, 4.4828, 3.5953, 2.8275, 3.1756]),
        ("sam", [4.1696, 3.8683, 4.5273, 4.1393, 4.8893]),
    ],
};
/// Of ResNet-50.
pub const NORMALIZED_SHARPNESS: Table = Table {
    number: 11,
    methods: &[
        ("sgd", [0.0042, 0.0061, 0.0055, 0.0049, 0.0051]),
        ("fsfp", [0.0048, 0.0033, 0.0035, 0.0046, 0.0042]),
        ("sam", [0.0029, 0.0036, 0.0033, 0.0028, 0.0026]),
    ],
};

/// An exact permutation test of some runs against a baseline's, with Welch's test beside it.
#[derive(Clone, Debug, PartialEq)]
pub struct PermutationTest {
    /// Their mean, and the baseline's.
    pub means: [f64; 2],
    /// Welch's test.
    pub welch: Test,
    /// The difference under every way of splitting the runs into groups of those sizes, shuffled.
    pub permuted: Vec<f64>,
}

impl PermutationTest {
    /// `None` unless each side has two runs or more. There may be at most [`RUNS`] a side.
    pub fn of(runs: &[f64], baseline: &[f64], seed: u32) -> Option<Self> {
        let (own, other, all) =
            (Sample::of(runs)?, Sample::of(baseline)?, [runs, baseline].concat());
        let total: f64 = all.iter().sum();
        let difference = |subset: u32| {
            let members = all.iter().enumerate().filter(|(place, _)| subset >> place & 1 == 1);
            let sum: f64 = members.map(|it| it.1).sum();
            sum / runs.len() as f64 - (total - sum) / baseline.len() as f64
        };
        let subsets = (0..1u32 << all.len()).filter(|it| it.count_ones() as usize == runs.len());
        let mut permuted: Vec<f64> = subsets.map(difference).collect();
        permuted.shuffle(&mut Stream::new(seed.into(), Purpose::LessonShuffle, 0).rng());
        Some(Self { means: [own.mean, other.mean], welch: Test::welch(&own, &other)?, permuted })
    }

    /// Whether a permuted difference is as large as the real one, either way and but for rounding.
    pub fn is_matched_by(&self, difference: f64) -> bool {
        difference.abs() >= self.welch.difference.abs() * (1.0 - 1e-9)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn fsfp_in(table: &Table) -> PermutationTest {
        PermutationTest::of(&table.methods[1].1, &table.methods[0].1, 0).unwrap()
    }

    #[test]
    fn the_tables_give_scipys_p_values() {
        let tables = [RESNET18_ACCURACY, RESNET50_ACCURACY, ABSOLUTE_SHARPNESS];
        for (table, p) in tables.iter().zip([2.6960e-5, 0.016_791, 0.130_548]) {
            assert_relative_eq!(fsfp_in(table).welch.p, p, max_relative = 1e-4);
        }
    }

    #[test]
    fn groups_that_do_not_overlap_are_matched_by_two_permutations_in_252() {
        let test = fsfp_in(&RESNET18_ACCURACY);
        let matched = test.permuted.iter().filter(|&&it| test.is_matched_by(it)).count();
        assert_eq!([matched, test.permuted.len()], [2, 252]);
    }
}
