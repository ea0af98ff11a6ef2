//! The GPU twin of a fully connected layer: one launch each way, with a thread for each result.
//!
//! On a GPU with wide subgroups and 32 KiB of shared memory, burn's own matrix product asks for more
//! than that, and panics. These products are a sliver of a step, so they take the plainest way.

use burn::tensor::Tensor as BurnTensor;
use cubecl::prelude::*;

use super::primitive::{raw, wrapped};
use super::{buffer, empty, grid, output, part};

/// The matrix and the bias have their `starts` in the flat `weights`.
pub(crate) fn forward(
    input: BurnTensor<2>,
    weights: BurnTensor<1>,
    starts: [usize; 2],
    outputs: usize,
) -> BurnTensor<2> {
    let ([rows, inputs], input, weights) = (input.dims(), raw(input), raw(weights));
    let (result, count, dim) = output(&input, [rows, outputs].into());
    let [from, own, to] = [buffer(&input), part(&weights, (inputs + 1) * outputs), buffer(&result)];
    let sizes = SizesLaunch::new(rows, inputs, outputs, starts[0], starts[1]);
    linear_forward::launch(&input.client, count, dim, from, own, to, sizes);
    wrapped(result)
}

/// The flat `gradient` with this layer's parts added in place, and the input's gradient.
pub(crate) fn backward(
    [input, grad_output]: [BurnTensor<2>; 2],
    [weights, gradient]: [BurnTensor<1>; 2],
    starts: [usize; 2],
) -> (BurnTensor<1>, BurnTensor<2>) {
    let ([rows, inputs], [_, outputs]) = (input.dims(), grad_output.dims());
    let ([input, grad_output], [weights, gradient]) =
        ([input, grad_output].map(raw), [weights, gradient].map(raw));
    let (grad_input, parameters) = (empty(&input, [rows, inputs]), (inputs + 1) * outputs);
    let (count, dim) = grid(&input, parameters + rows * inputs);
    linear_backward::launch(
        &input.client,
        count,
        dim,
        buffer(&input),
        buffer(&grad_output),
        part(&weights, inputs * outputs),
        part(&gradient, 2 * parameters),
        buffer(&grad_input),
        SizesLaunch::new(rows, inputs, outputs, starts[0], starts[1]),
    );
    (wrapped(gradient), wrapped(grad_input))
}

/// The matrix product over the last two axes.
pub(super) fn batched_product(left: BurnTensor<4>, right: BurnTensor<4>) -> BurnTensor<4> {
    let ([batch, heads, rows, depth], [.., columns]) = (left.dims(), right.dims());
    let [left, right] = [left, right].map(raw);
    let (result, count, dim) = output(&left, [batch, heads, rows, columns].into());
    let ([a, b, to], length) =
        ([&left, &right, &result].map(buffer), batch * heads * rows * columns);
    multiply_batches::launch(&left.client, count, dim, a, b, to, length, rows, depth, columns);
    wrapped(result)
}

#[cube(launch)]
fn multiply_batches(
    left: &[f32],
    right: &[f32],
    result: &mut [f32],
    length: usize,
    rows: usize,
    depth: usize,
    columns: usize,
) {
    if ABSOLUTE_POS >= length {
        terminate!();
    }
    let (row, column) = (ABSOLUTE_POS / columns, ABSOLUTE_POS % columns);
    let first = row / rows * depth * columns + column;
    let mut sum = 0.0f32;
    for at in 0..depth {
        sum += left[row * depth + at] * right[first + at * columns];
    }
    result[ABSOLUTE_POS] = sum;
}

#[derive(CubeLaunch, CubeType)]
struct Sizes {
    rows: usize,
    inputs: usize,
    outputs: usize,
    /// Where the matrix starts in the flat weights.
    matrix: usize,
    /// Where the bias does.
    bias: usize,
}

#[cube(launch)]
fn linear_forward(input: &[f32], weights: &[f32], result: &mut [f32], sizes: &Sizes) {
    if ABSOLUTE_POS >= sizes.rows * sizes.outputs {
        terminate!();
    }
    let (row, unit) = (ABSOLUTE_POS / sizes.outputs, ABSOLUTE_POS % sizes.outputs);
    let mut sum = 0.0f32;
    for at in 0..sizes.inputs {
        sum += input[row * sizes.inputs + at] * weights[sizes.matrix + unit * sizes.inputs + at];
    }
    result[ABSOLUTE_POS] = sum + weights[sizes.bias + unit];
}

/// The first threads take the matrix, the next the bias, and the last the input.
#[cube(launch)]
fn linear_backward(
    input: &[f32],
    grad_output: &[f32],
    weights: &[f32],
    gradient: &mut [f32],
    grad_input: &mut [f32],
    sizes: &Sizes,
) {
    let (inputs, outputs) = (sizes.inputs, sizes.outputs);
    let (matrix_end, bias_end) = (outputs * inputs, outputs * (inputs + 1));
    let mut sum = 0.0f32;
    if ABSOLUTE_POS < matrix_end {
        let (unit, column) = (ABSOLUTE_POS / inputs, ABSOLUTE_POS % inputs);
        for row in 0..sizes.rows {
            sum += grad_output[row * outputs + unit] * input[row * inputs + column];
        }
        gradient[sizes.matrix + ABSOLUTE_POS] += sum;
    } else if ABSOLUTE_POS < bias_end {
        let unit = ABSOLUTE_POS - matrix_end;
        for row in 0..sizes.rows {
            sum += grad_output[row * outputs + unit];
        }
        gradient[sizes.bias + unit] += sum;
    } else if ABSOLUTE_POS < bias_end + sizes.rows * inputs {
        let at = ABSOLUTE_POS - bias_end;
        let (row, column) = (at / inputs, at % inputs);
        for unit in 0..outputs {
            sum +=
                grad_output[row * outputs + unit] * weights[sizes.matrix + unit * inputs + column];
        }
        grad_input[at] = sum;
    }
}
