//! The product of spectral norms in the FSFP paper's Eq. 4, carried over to a convolutional network.

use std::ops::Range;

use flatlab_kernels::layer::NORM_EPSILON;

use crate::measure::lanczos::{Extremes, lanczos};
use crate::measure::vector::{add_scaled, dot, scale};
use crate::network::{Model, Op};
use crate::random::{Purpose, Stream};
use crate::{Result, require};

/// The product up to some node, in two factors, so that a branch and its shortcut can share the first.
#[derive(Clone, Copy)]
struct Product {
    earlier_blocks: f64,
    this_block: f64,
}

impl Product {
    fn total(self) -> f64 {
        self.earlier_blocks * self.this_block
    }

    fn next_block(self) -> Self {
        Self { earlier_blocks: self.total(), this_block: 1.0 }
    }

    fn times(self, norm: f64) -> Self {
        Self { this_block: self.this_block * norm, ..self }
    }

    fn plus(self, other: Self) -> Self {
        if self.earlier_blocks == other.earlier_blocks {
            Self { this_block: self.this_block + other.this_block, ..self }
        } else {
            Self { earlier_blocks: 1.0, this_block: self.total() + other.total() }
        }
    }
}

/// A convolution counts with its batch norm folded in, as a matrix with one filter to a row. A
/// residual block counts as the norm of its shortcut plus the product along its branch. `None` if the
/// network has a custom layer or a transformer's, whose norm is unknown.
pub(super) async fn norm_product(model: &Model) -> Result<Option<f64>> {
    let graph = model.architecture.graph();
    let gains = |weight: Range<usize>, channels: Range<usize>| {
        let pairs = model.weights[weight].iter().zip(&model.variances[channels]);
        pairs.map(|(&weight, &variance)| {
            f64::from(weight) / (f64::from(variance) + NORM_EPSILON).sqrt()
        })
    };
    let mut products: Vec<Product> = Vec::new();
    for (node, readers) in graph.nodes.iter().zip(graph.readers()) {
        let input = || products[node.inputs[0]];
        let product = match node.op.clone() {
            Op::Input => Product { earlier_blocks: 1.0, this_block: 1.0 },
            Op::ConvBn(layer) => {
                let gains = layer.stages.normalises().then(|| {
                    gains(layer.channels_from(layer.weight), layer.channels_from(layer.channel))
                });
                let gains = gains.into_iter().flatten();
                input().times(if layer.stages.convolves() {
                    let mut kernel = model.weights[layer.kernel_range()].to_vec();
                    let size = kernel.len() / layer.geometry.outputs;
                    kernel
                        .chunks_mut(size)
                        .zip(gains)
                        .for_each(|(filter, gain)| scale(filter, gain));
                    spectral_norm(&kernel, size).await?
                } else {
                    gains.map(f64::abs).fold(0.0, f64::max)
                })
            }
            Op::Linear { weight, bias } => {
                let columns = weight.len() / bias.len();
                input().next_block().times(spectral_norm(&model.weights[weight], columns).await?)
            }
            Op::MaxPool { .. } | Op::GlobalAveragePool => input().next_block(),
            Op::Relu | Op::Add | Op::Custom { only_rearranges: true, .. } => input(),
            Op::Custom { .. } | Op::LayerNorm { .. } | Op::Gelu | Op::Attention { .. } => {
                return Ok(None);
            }
        };
        let shortcut = node.inputs.get(1).map(|&shortcut| products[shortcut]);
        let product = shortcut.into_iter().fold(product, Product::plus);
        products.push(if readers > 1 { product.next_block() } else { product });
    }
    Ok(products.pop().map(Product::total))
}

/// The root of WᵀW's top eigenvalue.
async fn spectral_norm(matrix: &[f32], columns: usize) -> Result<f64> {
    let gram_product = async |vector: &[f32]| {
        let add = |sum: Vec<f32>, row: &[f32]| add_scaled(&sum, dot(row, vector), row);
        let product = matrix.chunks(columns).fold(vec![0.0; columns], add);
        require!(product.iter().all(|it| it.is_finite()), "a layer's norm overflows f32");
        Ok(product)
    };
    let should_stop = |extremes: &Extremes| {
        extremes.top.residual <= 1e-5 * extremes.top.value || extremes.iterations == 100
    };
    let start = Stream::new(0, Purpose::LanczosStart, 0).normals(columns);
    Ok(lanczos(start, gram_product, should_stop).await?.top.value.max(0.0).sqrt())
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::network::{Architecture, Family, Features, Init, Layers, Network, Size, Spec};

    /// One pre-activation block, and as many custom layers as its size says.
    struct PreActivation;

    impl Network for PreActivation {
        fn name(&self, _: Size) -> String {
            "pre-activation".into()
        }

        fn usual_width(&self, _: Size) -> usize {
            3
        }

        fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
            let filled = |value: f32| [Init::Constant(value); 2];
            let y = layers.batch_norm("bn", x.clone()).relu();
            let mut x = layers.linear_with("mix", y, 3, filled(2.0)) + x;
            for _ in 0..spec.size[0] {
                x = layers.custom(x.clone(), [], x.shape(), |x, []| x.exp());
            }
            layers.linear_with("fc", x.global_average_pool(), spec.classes, filled(0.5))
        }
    }

    fn product(custom_layers: usize) -> Option<f64> {
        let family = Family::new(&PreActivation, [custom_layers, 0]);
        let mut model = Model::initial(Architecture::new(family, 3, 12).unwrap(), 0);
        model.variances = vec![1.0, 0.25, 4.0];
        pollster::block_on(norm_product(&model)).unwrap()
    }

    #[test]
    fn a_block_counts_as_one_plus_its_branch_and_a_custom_layer_has_no_known_norm() {
        // An m × n matrix that is filled with c has the norm c√(mn). The largest gain is 1 / √0.25.
        assert_relative_eq!(product(0).unwrap(), (1.0 + 2.0 * 6.0) * 3.0, max_relative = 1e-4);
        assert_eq!(product(1), None);
    }
}
