//! The product of spectral norms in the FSFP paper's Eq. 4, carried over to a convolutional network.

use flatlab_kernels::layer::NORM_EPSILON;

use super::super::lanczos::{Ends, ends};
use super::super::vector::{dot, moved, scale};
use crate::Result;
use crate::network::{Blueprint, Model, Shortcut, Unit};
use crate::random::{Purpose, Stream};

/// A layer is a convolution with its batch norm folded in, as a matrix with one filter to a row.
/// A block counts as the norm of its shortcut plus the product along its branch.
pub(super) async fn norm_product(model: &Model) -> Result<f64> {
    let blueprint = Blueprint::of(&model.architecture);
    let values = |index: usize| &model.weights[blueprint.parameters[index].range.clone()];
    let unit_norm = async |unit: Unit| {
        let (mut kernel, gains) = (values(unit.kernel).to_vec(), values(unit.weight));
        let (variances, size) = (
            &model.variances[blueprint.norms[unit.norm].range.clone()],
            kernel.len() / gains.len(),
        );
        for ((filter, &gain), &variance) in kernel.chunks_mut(size).zip(gains).zip(variances) {
            scale(filter, f64::from(gain) / (f64::from(variance) + NORM_EPSILON).sqrt());
        }
        spectral_norm(&kernel, size).await
    };
    let mut product = match blueprint.stem {
        Some(stem) => unit_norm(stem).await?,
        None => 1.0,
    };
    for block in &blueprint.blocks {
        let mut branch = 1.0;
        for &unit in &block.branch {
            branch *= unit_norm(unit).await?;
        }
        product *= branch
            + match block.shortcut {
                Some(Shortcut::Projection(unit)) => unit_norm(unit).await?,
                Some(Shortcut::Identity | Shortcut::Padded { .. }) => 1.0,
                None => 0.0,
            };
    }
    let classifier = values(blueprint.classifier[0]);
    Ok(product * spectral_norm(classifier, classifier.len() / model.architecture.classes).await?)
}

/// The root of WᵀW's top eigenvalue.
async fn spectral_norm(matrix: &[f32], columns: usize) -> Result<f64> {
    let times = async |vector: &[f32]| {
        let add = |sum: Vec<f32>, row: &[f32]| moved(&sum, dot(row, vector), row);
        let product = matrix.chunks(columns).fold(vec![0.0; columns], add);
        crate::require!(product.iter().all(|it| it.is_finite()), "a layer's norm overflows f32");
        Ok(product)
    };
    let is_enough =
        |ends: &Ends| ends.top.residual <= 1e-5 * ends.top.value || ends.iterations == 100;
    let start = Stream::new(0, Purpose::LanczosStart, 0).normals(columns);
    Ok(ends(start, times, is_enough).await?.top.value.max(0.0).sqrt())
}
