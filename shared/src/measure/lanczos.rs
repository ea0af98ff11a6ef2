//! Both ends of a symmetric operator's spectrum, by Lanczos's method.
//!
//! Power iteration finds the eigenvalue that is largest in size, which may be a negative one. No
//! basis is kept: rounding then repeats eigenvalues that have converged, but does not move the ends.

use nalgebra::DMatrix;

use super::vector::{add_scaled, dot, l2_norm, set_norm};
use crate::Result;
use crate::metrics::argmax;

/// An estimate, within `residual` of which an eigenvalue lies.
#[derive(Clone, Copy, Debug)]
pub(super) struct RitzValue {
    pub(super) value: f64,
    pub(super) residual: f64,
}

pub(super) struct Extremes {
    pub(super) least: RitzValue,
    pub(super) top: RitzValue,
    pub(super) iterations: usize,
    /// Gauss's quadrature of the whole spectrum as the start sees it: each node, and its weight.
    pub(super) quadrature: Vec<[f64; 2]>,
}

/// Iterates from `start` until `should_stop`, or until there is nothing more to find.
pub(super) async fn lanczos(
    mut start: Vec<f32>,
    product: impl AsyncFn(&[f32]) -> Result<Vec<f32>>,
    should_stop: impl Fn(&Extremes) -> bool,
) -> Result<Extremes> {
    set_norm(&mut start, 1.0);
    let (mut before, mut current) = (vec![0.0; start.len()], start);
    let (mut diagonal, mut off_diagonal) = (Vec::new(), vec![0.0]);
    loop {
        let next = add_scaled(&product(&current).await?, -off_diagonal[diagonal.len()], &before);
        diagonal.push(dot(&next, &current));
        let mut next = add_scaled(&next, -diagonal[diagonal.len() - 1], &current);
        off_diagonal.push(l2_norm(&next));
        let extremes = Extremes::of(&diagonal, &off_diagonal[1..]);
        let size = extremes.top.value.abs().max(extremes.least.value.abs());
        if should_stop(&extremes) || off_diagonal[diagonal.len()] <= 1e-6 * size {
            return Ok(extremes);
        }
        set_norm(&mut next, 1.0);
        (before, current) = (current, next);
    }
}

impl Extremes {
    /// From the tridiagonal matrix so far. The last of `off_diagonal` is the part that it leaves out.
    fn of(diagonal: &[f64], off_diagonal: &[f64]) -> Self {
        let size = diagonal.len();
        let entry = |row: usize, column: usize| match row.abs_diff(column) {
            0 => diagonal[row],
            1 => off_diagonal[row.min(column)],
            _ => 0.0,
        };
        let eigen = DMatrix::from_fn(size, size, entry).symmetric_eigen();
        let end = |sign: f64| {
            let index = argmax(eigen.eigenvalues.iter().map(|it| sign * it));
            let residual = off_diagonal[size - 1] * eigen.eigenvectors[(size - 1, index)].abs();
            RitzValue { value: eigen.eigenvalues[index], residual }
        };
        let node =
            |index: usize| [eigen.eigenvalues[index], eigen.eigenvectors[(0, index)].powi(2)];
        let quadrature = (0..size).map(node).collect();
        Self { least: end(-1.0), top: end(1.0), iterations: size, quadrature }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extremes_of(spectrum: &[f32], iterations: usize) -> Extremes {
        let product =
            async |vector: &[f32]| Ok(vector.iter().zip(spectrum).map(|(a, b)| a * b).collect());
        let should_stop = |extremes: &Extremes| extremes.iterations == iterations;
        pollster::block_on(lanczos(vec![1.0; spectrum.len()], product, should_stop)).unwrap()
    }

    #[test]
    fn a_large_negative_eigenvalue_is_not_taken_for_the_top_one() {
        let bulk = (0..2000).map(|index| index as f32 / 1000.0 - 1.0);
        let spectrum: Vec<f32> = bulk.chain([-50.0, 3.0]).collect();
        let Extremes { least, top, .. } = extremes_of(&spectrum, 40);
        assert!((top.value - 3.0).abs() < 1e-4 && (least.value + 50.0).abs() < 1e-3);
        // Stopped early, each estimate is still within its residual of an eigenvalue.
        for iterations in 3..12 {
            let Extremes { least, top, .. } = extremes_of(&spectrum, iterations);
            for RitzValue { value, residual } in [least, top] {
                assert!(
                    spectrum.iter().any(|&it| (f64::from(it) - value).abs() <= residual + 1e-4)
                );
            }
        }
    }

    #[test]
    fn an_operator_with_few_eigenvalues_ends_early() {
        assert_eq!(extremes_of(&[2.0, 2.0, -1.0], 40).iterations, 2);
        assert_eq!(extremes_of(&[0.0; 3], 40).top.value, 0.0);
    }
}
