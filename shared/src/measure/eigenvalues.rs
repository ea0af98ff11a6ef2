//! Several of a symmetric operator's top eigenvalues, by Lanczos's method with thick restarts (Wu and
//! Simon 2000). It keeps a basis, so that rounding repeats none of them, and the restarts bound its size.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::lanczos::RitzValue;
use super::vector::{dot, l2_norm, set_norm};
use crate::Result;

/// The most vectors in the basis, and how many a restart keeps.
const BASIS: usize = 30;
const KEPT: usize = 16;
/// A value is known once its residual is this share of it, or the second share of the largest in size.
const TOLERANCES: [f64; 2] = [3e-3, 1e-5];
const CHUNK: usize = 4096;

pub(super) struct Top {
    /// In falling order.
    pub(super) values: Vec<RitzValue>,
    pub(super) iterations: usize,
    pub(super) converged: bool,
}

/// The top `count`, from at `most` that many products. `draw` gives a random vector for each number.
pub(super) async fn top_eigenvalues(
    count: usize,
    draw: impl Fn(usize) -> Vec<f32>,
    product: impl AsyncFn(&[f32]) -> Result<Vec<f32>>,
    most: usize,
) -> Result<Top> {
    let (mut basis, mut next, mut iterations) = (Vec::<Vec<f32>>::new(), draw(0), 0);
    let (mut projected, mut has_repeats) = (DMatrix::<f64>::zeros(BASIS, BASIS), false);
    loop {
        set_norm(&mut next, 1.0);
        let (last, image) = (basis.len(), product(&next).await?);
        basis.push(std::mem::replace(&mut next, image));
        iterations += 1;
        for (index, part) in orthogonalise(&mut next, &basis).into_iter().enumerate() {
            (projected[(index, last)], projected[(last, index)]) = (part, part);
        }
        let (size, rest) = (basis.len(), l2_norm(&next));
        let eigen = projected.view((0, 0), (size, size)).into_owned().symmetric_eigen();
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let ritz = |&index: &usize| RitzValue {
            value: eigen.eigenvalues[index],
            residual: rest * eigen.eigenvectors[(last, index)].abs(),
        };
        let (values, largest) =
            (Vec::from_iter(order.iter().take(count).map(ritz)), eigen.eigenvalues.amax());
        let is_known = |it: &RitzValue| {
            it.residual <= (TOLERANCES[0] * it.value.abs()).max(TOLERANCES[1] * largest)
        };
        // One start meets an eigenvalue once, however often it is repeated. If its vectors run out,
        // there are repeats, and other starts fill the basis.
        let is_exhausted = rest <= 1e-5 * largest;
        has_repeats |= is_exhausted;
        let is_filled = size >= if has_repeats { BASIS } else { count };
        let converged = size == next.len() || (is_filled && values.iter().all(is_known));
        if converged || iterations >= most {
            return Ok(Top { values, iterations, converged });
        }
        if is_exhausted {
            next = draw(iterations);
            orthogonalise(&mut next, &basis);
        }
        if size == BASIS {
            rotate(&mut basis, &eigen.eigenvectors.select_columns(&order[..KEPT]));
            projected.fill(0.0);
            (0..KEPT).for_each(|index| projected[(index, index)] = eigen.eigenvalues[order[index]]);
        }
    }
}

/// Takes the `basis` out of `vector`, and returns how much of each it held. A second pass mends the first's rounding.
fn orthogonalise(vector: &mut [f32], basis: &[Vec<f32>]) -> Vec<f64> {
    let mut totals = vec![0.0; basis.len()];
    for _ in 0..2 {
        let parts: Vec<f64> = basis.par_iter().map(|unit| dot(unit, vector)).collect();
        vector.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, values)| {
            for (unit, &part) in basis.iter().zip(&parts) {
                add(values, -part, &unit[chunk * CHUNK..]);
            }
        });
        totals.iter_mut().zip(parts).for_each(|(total, part)| *total += part);
    }
    totals
}

/// Replaces the `basis`, in its own memory, with the combination in each column of `mixtures`.
fn rotate(basis: &mut Vec<Vec<f32>>, mixtures: &DMatrix<f64>) {
    let length = basis[0].len();
    for start in (0..length).step_by(CHUNK) {
        let places = start..length.min(start + CHUNK);
        let old: Vec<Vec<f32>> = basis.iter().map(|unit| unit[places.clone()].to_vec()).collect();
        for (unit, mixture) in basis.iter_mut().zip(mixtures.column_iter()) {
            let new = &mut unit[places.clone()];
            new.fill(0.0);
            old.iter().zip(&mixture).for_each(|(old, &factor)| add(new, factor, old));
        }
    }
    basis.truncate(mixtures.ncols());
}

fn add(values: &mut [f32], factor: f64, terms: &[f32]) {
    values.iter_mut().zip(terms).for_each(|(value, term)| *value += factor as f32 * term);
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::super::vector::weight_noise;
    use super::*;

    fn top_of(spectrum: &[f32], most: usize) -> Top {
        let product =
            async |vector: &[f32]| Ok(vector.iter().zip(spectrum).map(|(a, b)| a * b).collect());
        let draw = |number| weight_noise(0, number, spectrum.len());
        pollster::block_on(top_eigenvalues(10, draw, product, most)).unwrap()
    }

    #[test]
    fn far_outliers_are_not_repeated_and_close_values_are_not_missed() {
        let top = [1000.0, 30.0, 3.0, 2.9, 2.8, 2.7, 2.6, 2.5, 2.4, 2.3];
        let bulk = (0..9000).map(|index| index as f32 / 3000.0 - 1.0);
        let spectrum: Vec<f32> = bulk.chain(top).chain([-50.0]).collect();
        let found = top_of(&spectrum, 200);
        assert!(found.converged && found.iterations > BASIS, "{}", found.iterations);
        for (found, expected) in found.values.iter().zip(top) {
            assert_relative_eq!(found.value, f64::from(expected), max_relative = 0.01);
        }
        assert!(!top_of(&spectrum, 15).converged);
    }

    #[test]
    fn a_zero_operator_has_ten_zeros() {
        let found = top_of(&[0.0; 100], 200);
        assert!(found.converged && found.values.iter().map(|it| it.value).eq([0.0; 10]));
    }
}
