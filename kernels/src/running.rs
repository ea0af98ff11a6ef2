//! Averages and sums that run over many steps, and that a step which overflowed leaves as they were.

use burn::tensor::Tensor;

#[cfg(feature = "gpu")]
use crate::gpu;
use crate::transfer::upload;

/// `new`, or `old` if the one value of `skip` is 1.
pub fn unless_skipped(new: Tensor<1>, old: Tensor<1>, skip: Option<Tensor<1>>) -> Tensor<1> {
    match skip {
        Some(skip) => new.mask_where(skip.equal_scalar(1.0).expand(old.dims()), old),
        None => new,
    }
}

/// Two `running` averages of one length, each moved by that `share` of the way to its `latest` values,
/// [unless skipped](unless_skipped).
pub fn blend(
    running: [Tensor<1>; 2],
    latest: [Tensor<1>; 2],
    share: f64,
    skip: Option<Tensor<1>>,
) -> [Tensor<1>; 2] {
    #[cfg(feature = "gpu")]
    if gpu::is_on_gpu(&running[0]) {
        return gpu::running::blend(running, latest, [(1.0 - share) as f32, share as f32], skip);
    }
    [0, 1].map(|index| {
        let moved = running[index].clone() * (1.0 - share) + latest[index].clone() * share;
        unless_skipped(moved, running[index].clone(), skip.clone())
    })
}

/// One number to add to a sum.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a step has only a few")]
pub enum Term {
    /// The host knows it.
    Count(f32),
    /// It is a tensor's one value.
    Value(Tensor<1>),
}

impl Term {
    /// As one value, on the device of `like`.
    pub fn tensor(self, like: &Tensor<1>) -> Tensor<1> {
        match self {
            Self::Count(count) => upload(&[count], &like.device()),
            Self::Value(value) => value,
        }
    }
}

/// Adds one of the `terms` to each of the `sums`, unless the one value of `guard` is not finite.
pub fn add_terms(sums: Tensor<1>, terms: Vec<Term>, guard: Option<Tensor<1>>) -> Tensor<1> {
    #[cfg(feature = "gpu")]
    if gpu::is_on_gpu(&sums) {
        let (mut counts, mut values) = (vec![0.0; terms.len()], Vec::new());
        for (place, term) in terms.into_iter().enumerate() {
            match term {
                Term::Count(count) => counts[place] = count,
                Term::Value(value) => values.push((place, value)),
            }
        }
        return gpu::running::add_terms(sums, counts, values, guard);
    }
    let terms = Tensor::cat(terms.into_iter().map(|term| term.tensor(&sums)).collect(), 0);
    let skip = guard.map(|guard| guard.is_finite().bool_not().float());
    unless_skipped(sums.clone() + terms, sums, skip)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_device::{device, values};
    use crate::twin_tests::{assert_close, random};

    fn one(value: f32) -> Tensor<1> {
        upload(&[value], &device())
    }

    #[test]
    fn averages_move_a_tenth_of_the_way_unless_skipped() {
        let [old, latest] =
            [0, 2].map(|it| [it, it + 1].map(|seed| random(seed, [4801], &device())));
        let [still, goal] = [old.clone(), latest.clone()].map(|pair| pair.map(values));
        let moved = [0, 1].map(|index| {
            still[index].iter().zip(&goal[index]).map(|(a, b)| a + (b - a) / 10.0).collect()
        });
        for skip in [None, Some(0.0)] {
            let found = blend(old.clone(), latest.clone(), 0.1, skip.map(one)).map(values);
            assert_close(&found, &moved, 1e-6, skip);
        }
        let spoilt = [(); 2].map(|()| upload(&[f32::NAN; 4801], &device()));
        assert_eq!(blend(old, spoilt, 0.1, Some(one(1.0))).map(values), still);
    }

    #[test]
    fn each_sum_gains_its_own_term_unless_the_guard_overflowed() {
        // One count alone, a few of each kind, and more values than one launch binds.
        for length in [1, 4, 23] {
            let multiples = |of: f32| (1..=length).map(|at| of * at as f32).collect::<Vec<_>>();
            let term = |at: u8| {
                if at % 3 == 1 { Term::Count(at.into()) } else { Term::Value(one(at.into())) }
            };
            let sums = |guard: Option<f32>| {
                let old = upload(&multiples(100.0), &device());
                values(add_terms(old, (1..=length).map(term).collect(), guard.map(one)))
            };
            assert_eq!([None, Some(f32::MAX)].map(sums), [multiples(101.0), multiples(101.0)]);
            let spoilt = [Some(f32::NAN), Some(f32::INFINITY)].map(sums);
            assert_eq!(spoilt, [multiples(100.0), multiples(100.0)]);
        }
    }
}
