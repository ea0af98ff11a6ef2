//! Both ends of a symmetric operator's spectrum, by Lanczos's method.
//!
//! Power iteration finds the eigenvalue that is largest in size, which may be a negative one. No
//! basis is kept: rounding then repeats eigenvalues that have converged, but does not move the ends.

use nalgebra::DMatrix;

use super::vector::{dot, length, moved, set_length};
use crate::Result;
use crate::metrics::argmax;

/// An estimate, within `residual` of which an eigenvalue lies.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub(super) value: f64,
    pub(super) residual: f64,
}

pub(super) struct Ends {
    pub(super) least: End,
    pub(super) top: End,
    pub(super) iterations: usize,
}

/// Iterates from `start` until `is_enough`, or until there is nothing more to find.
pub(super) async fn ends(
    mut start: Vec<f32>,
    times: impl AsyncFn(&[f32]) -> Result<Vec<f32>>,
    is_enough: impl Fn(&Ends) -> bool,
) -> Result<Ends> {
    set_length(&mut start, 1.0);
    let (mut before, mut current) = (vec![0.0; start.len()], start);
    let (mut diagonal, mut beside) = (Vec::new(), vec![0.0]);
    loop {
        let next = moved(&times(&current).await?, -beside[diagonal.len()], &before);
        diagonal.push(dot(&next, &current));
        let mut next = moved(&next, -diagonal[diagonal.len() - 1], &current);
        beside.push(length(&next));
        let ends = Ends::of(&diagonal, &beside[1..]);
        let size = ends.top.value.abs().max(ends.least.value.abs());
        if is_enough(&ends) || beside[diagonal.len()] <= 1e-6 * size {
            return Ok(ends);
        }
        set_length(&mut next, 1.0);
        (before, current) = (current, next);
    }
}

impl Ends {
    /// From the tridiagonal matrix so far. The last of `beside` is the part that it leaves out.
    fn of(diagonal: &[f64], beside: &[f64]) -> Self {
        let size = diagonal.len();
        let entry = |row: usize, column: usize| match row.abs_diff(column) {
            0 => diagonal[row],
            1 => beside[row.min(column)],
            _ => 0.0,
        };
        let eigen = DMatrix::from_fn(size, size, entry).symmetric_eigen();
        let end = |sign: f64| {
            let index = argmax(eigen.eigenvalues.iter().map(|it| sign * it));
            let residual = beside[size - 1] * eigen.eigenvectors[(size - 1, index)].abs();
            End { value: eigen.eigenvalues[index], residual }
        };
        Self { least: end(-1.0), top: end(1.0), iterations: size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends_of(spectrum: &[f32], iterations: usize) -> Ends {
        let times =
            async |vector: &[f32]| Ok(vector.iter().zip(spectrum).map(|(a, b)| a * b).collect());
        let is_enough = |ends: &Ends| ends.iterations == iterations;
        pollster::block_on(ends(vec![1.0; spectrum.len()], times, is_enough)).unwrap()
    }

    #[test]
    fn a_large_negative_eigenvalue_is_not_taken_for_the_top_one() {
        let bulk = (0..2000).map(|index| index as f32 / 1000.0 - 1.0);
        let spectrum: Vec<f32> = bulk.chain([-50.0, 3.0]).collect();
        let Ends { least, top, .. } = ends_of(&spectrum, 40);
        assert!((top.value - 3.0).abs() < 1e-4 && (least.value + 50.0).abs() < 1e-3);
        // Stopped early, each estimate is still within its residual of an eigenvalue.
        for iterations in 3..12 {
            let Ends { least, top, .. } = ends_of(&spectrum, iterations);
            for End { value, residual } in [least, top] {
                assert!(
                    spectrum.iter().any(|&it| (f64::from(it) - value).abs() <= residual + 1e-4)
                );
            }
        }
    }

    #[test]
    fn an_operator_with_few_eigenvalues_ends_early() {
        assert_eq!(ends_of(&[2.0, 2.0, -1.0], 40).iterations, 2);
        assert_eq!(ends_of(&[0.0; 3], 40).top.value, 0.0);
    }
}
