//! The CPU twin of self-attention, with a task for each image.
//!
//! A head's weights have a row for each key. A query's softmax then runs down a column, and all
//! queries take theirs side by side.

use burn::tensor::Tensor;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::exponential::exponential;
use super::matrix::{Left, Right, multiply, panel_width};
use super::uninit::{build, zeros};
use super::{unwrapped, wrapped};
use crate::simd::vectorised;

#[derive(Clone, Copy)]
struct Matrix<'a> {
    elements: Left<'a>,
    shape: [usize; 2],
}

impl<'a> Matrix<'a> {
    /// Its rows start `stride` apart.
    fn new(values: &'a [f32], shape: [usize; 2], stride: usize) -> Self {
        Self { elements: Left { values, strides: [stride, 1] }, shape }
    }

    fn transposed(mut self) -> Self {
        self.elements.strides.reverse();
        self.shape.reverse();
        self
    }

    /// Writes this times `right` into rows of the `target` that start `stride` apart.
    fn times(self, right: Self, (target, stride): (&mut [f32], usize), scratch: &mut Scratch) {
        Arch::new().dispatch(Product { factors: [self, right], target, stride, scratch });
    }
}

/// For a panel of the right factor, and one of the product.
type Scratch = [Vec<f32>; 2];

struct Product<'a> {
    factors: [Matrix<'a>; 2],
    target: &'a mut [f32],
    stride: usize,
    scratch: &'a mut Scratch,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { factors: [left, right], target, stride, scratch: [panel, product] } = self;
        let ([depth, columns], Left { values, strides: [down, across] }) =
            (right.shape, right.elements);
        let width = panel_width::<S>(columns);
        panel.resize(depth * width, 0.0);
        product.resize(left.shape[0] * width, 0.0);
        for first in (0..columns).step_by(width) {
            let count = width.min(columns - first);
            for (row, line) in panel.chunks_mut(width).enumerate() {
                let from = &values[row * down + first * across..];
                if across == 1 {
                    line[..count].copy_from_slice(&from[..count]);
                } else {
                    (0..count).for_each(|column| line[column] = from[column * across]);
                }
            }
            let right = Right { values: panel, stride: width, depth, width };
            multiply(simd, left.elements, right, product, false);
            for (to, from) in target[first..].chunks_mut(stride).zip(product.chunks(width)) {
                to[..count].copy_from_slice(&from[..count]);
            }
        }
    }
}

/// The sizes of one image's attention.
#[derive(Clone, Copy)]
struct Heads {
    count: usize,
    tokens: usize,
    channels: usize,
}

impl Heads {
    fn scale(self) -> f32 {
        ((self.channels / self.count) as f32).sqrt().recip()
    }

    /// Where a `head`'s queries, keys and values start in a token.
    fn starts(self, head: usize) -> [usize; 3] {
        [0, 1, 2].map(|part| part * self.channels + head * self.channels / self.count)
    }

    /// A head's channels, from the first of `values` on, in tokens of so many `parts`.
    fn matrix(self, values: &[f32], parts: usize) -> Matrix<'_> {
        Matrix::new(values, [self.tokens, self.channels / self.count], parts * self.channels)
    }

    fn square(self, values: &[f32]) -> Matrix<'_> {
        Matrix::new(values, [self.tokens; 2], self.tokens)
    }
}

/// Replaces each column of the `scores`, times `scale`, with its softmax.
fn softmax_of_columns(scores: &mut [f32], columns: usize, scale: f32) {
    let (mut highest, mut totals) = (vec![f32::MIN; columns], vec![0.0; columns]);
    vectorised(
        #[inline(always)]
        || {
            for row in scores.chunks(columns) {
                highest.iter_mut().zip(row).for_each(|(highest, &x)| *highest = highest.max(x));
            }
            for row in scores.chunks_mut(columns) {
                for (x, (total, highest)) in row.iter_mut().zip(totals.iter_mut().zip(&highest)) {
                    *x = exponential((*x - highest) * scale);
                    *total += *x;
                }
            }
            for row in scores.chunks_mut(columns) {
                row.iter_mut().zip(&totals).for_each(|(x, total)| *x /= total);
            }
        },
    );
}

/// Turns the `gradient` of those `weights` into that of the scores.
fn softmax_backward(gradient: &mut [f32], weights: &[f32], columns: usize, scale: f32) {
    let mut means = vec![0.0; columns];
    vectorised(
        #[inline(always)]
        || {
            for (row, weights) in gradient.chunks(columns).zip(weights.chunks(columns)) {
                for (mean, (grad, weight)) in means.iter_mut().zip(row.iter().zip(weights)) {
                    *mean += grad * weight;
                }
            }
            for (row, weights) in gradient.chunks_mut(columns).zip(weights.chunks(columns)) {
                for (grad, (weight, mean)) in row.iter_mut().zip(weights.iter().zip(&means)) {
                    *grad = (*grad - mean) * weight * scale;
                }
            }
        },
    );
}

pub(crate) fn attention(packed: Tensor<4>, count: usize) -> [Tensor<4>; 2] {
    let ([batch, _, tokens, width], packed) = (packed.dims(), unwrapped(packed));
    let (channels, square) = (width / 3, tokens * tokens);
    let heads = Heads { count, tokens, channels };
    let [mut output, mut weights] = [tokens * channels, count * square].map(|it| zeros(batch * it));
    let results =
        output.par_chunks_mut(tokens * channels).zip(weights.par_chunks_mut(count * square));
    results.zip(packed.par_chunks(tokens * width)).for_each(|((output, weights), image)| {
        let scratch = &mut Scratch::default();
        for (head, weights) in weights.chunks_mut(square).enumerate() {
            let starts = heads.starts(head);
            let [queries, keys, values] = starts.map(|start| heads.matrix(&image[start..], 3));
            keys.times(queries.transposed(), (weights, tokens), scratch);
            softmax_of_columns(weights, tokens, heads.scale());
            let own = (&mut output[starts[0]..], channels);
            heads.square(weights).transposed().times(values, own, scratch);
        }
    });
    [
        wrapped(output, [batch, 1, tokens, channels]),
        wrapped(weights, [batch, count, tokens, tokens]),
    ]
}

pub(crate) fn attention_backward(
    packed: Tensor<4>,
    weights: Tensor<4>,
    grad_output: Tensor<4>,
) -> Tensor<4> {
    let (shape @ [batch, _, tokens, width], [_, count, ..]) = (packed.dims(), weights.dims());
    let [packed, weights, grad_output] = [packed, weights, grad_output].map(unwrapped);
    let (heads, square) = (Heads { count, tokens, channels: width / 3 }, tokens * tokens);
    let (grad_packed, _) = build(packed.len(), [batch, tokens * width], |image, to| {
        let (to, packed) = (to.take(tokens * width), &packed[image * tokens * width..]);
        let (scratch, grad_scores) = (&mut Scratch::default(), &mut vec![0.0; square]);
        for head in 0..count {
            let (starts, weights) =
                (heads.starts(head), &weights[(image * count + head) * square..]);
            let [queries, keys, values] = starts.map(|start| heads.matrix(&packed[start..], 3));
            let grad = heads.matrix(&grad_output[image * tokens * heads.channels + starts[0]..], 1);
            values.times(grad.transposed(), (grad_scores, tokens), scratch);
            softmax_backward(grad_scores, weights, tokens, heads.scale());
            let [scores, weights] = [&grad_scores[..], weights].map(|it| heads.square(it));
            let factors = [[scores.transposed(), keys], [scores, queries], [weights, grad]];
            for ([left, right], start) in factors.into_iter().zip(starts) {
                left.times(right, (&mut to[start..], width), scratch);
            }
        }
    });
    wrapped(grad_packed, shape)
}
