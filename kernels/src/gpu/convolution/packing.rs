//! Between PyTorch's layout of a kernel, outputs × inputs × taps, and the one that the products read
//! and write, outputs × taps × inputs.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use crate::gpu::rounding::{elem_type, empty_of, stored, stored_type};
use crate::gpu::{buffer, grid, part, workgroups};
use crate::layer::ConvBn;
use crate::passes::{PACKED_BLOCK, Placed};

const PACK_THREADS: usize = 256;

/// A layer as the packing kernel sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Entry {
    from: usize,
    to: usize,
    length: usize,
    inputs: usize,
    taps: usize,
}

/// The kernels of all the `layers`, each at its place, in one launch.
pub(in crate::gpu) fn pack(weights: &CubeTensor, layers: &[Placed]) -> CubeTensor {
    let entry = |&Placed { layer: ConvBn { geometry, kernel, .. }, packed, .. }: &Placed| {
        let (length, inputs, taps) = (geometry.kernel_length(), geometry.inputs, geometry.taps());
        Entry { from: kernel, to: packed, length, inputs, taps }
    };
    let entries: Vec<Entry> = layers.iter().map(entry).collect();
    let last = layers.last().expect("there is a layer to pack");
    let (dtype, length) = (stored_type(last.layer.half), last.packed_end());
    let packed = empty_of(dtype, weights, [length]);
    let (count, dim) = workgroups(weights, length / PACKED_BLOCK, PACK_THREADS);
    let values = entries.iter().map(|entry| entry.length).sum();
    let [from, to] = [weights, &packed].map(|tensor| part(tensor, values));
    pack_kernels::launch(&weights.client, count, dim, from, to, entries, elem_type(dtype));
    packed
}

/// Adds up the `splits` of a `layer`'s packed gradient, into its part of the flat `gradient`.
pub(super) fn unpack(splits: &CubeTensor, gradient: &CubeTensor, layer: &ConvBn) {
    let (geometry, length) = (layer.geometry, layer.geometry.kernel_length());
    let (count, dim) = grid(gradient, length);
    unpack_gradient::launch(
        &gradient.client,
        count,
        dim,
        buffer(splits),
        part(gradient, 2 * length),
        splits.meta.num_elements(),
        layer.kernel,
        length,
        geometry.inputs,
        geometry.taps(),
    );
}

/// Where an element lies once each filter, a matrix of `rows` × `columns`, is transposed.
#[cube]
fn transposed(at: usize, rows: usize, columns: usize) -> usize {
    let line = at / columns;
    (line / rows * columns + at % columns) * rows + line % rows
}

/// A workgroup fills one block, which lies within one layer.
#[cube(launch)]
#[allow(clippy::needless_range_loop, reason = "a kernel can unroll only a range")]
fn pack_kernels<F: Float>(
    weights: &[f32],
    packed: &mut [Vector<F, Const<1>>],
    #[comptime] entries: Vec<Entry>,
    #[define(F)] _stored: ElemType,
) {
    let block = CUBE_POS * PACKED_BLOCK;
    let mut from = 0usize;
    let mut to = 0usize;
    let mut length = 0usize;
    let mut inputs = 1usize;
    let mut taps = 1usize;
    #[unroll]
    for index in 0..comptime![entries.len()] {
        let entry = comptime![entries[index]];
        let is_reached = block >= comptime![entry.to];
        from = select(is_reached, comptime![entry.from], from);
        to = select(is_reached, comptime![entry.to], to);
        length = select(is_reached, comptime![entry.length], length);
        inputs = select(is_reached, comptime![entry.inputs], inputs);
        taps = select(is_reached, comptime![entry.taps], taps);
    }
    let end = (block - to + PACKED_BLOCK).min(length);
    for at in range_stepped(block - to + UNIT_POS as usize, end, PACK_THREADS) {
        let value = weights[from + transposed(at, taps, inputs)];
        packed[to + at] = stored::<F, Const<1>>(Vector::new(value));
    }
}

#[cube(launch)]
fn unpack_gradient(
    splits: &[f32],
    gradient: &mut [f32],
    end: usize,
    start: usize,
    length: usize,
    inputs: usize,
    taps: usize,
) {
    if ABSOLUTE_POS < length {
        let mut sum = 0.0f32;
        for at in range_stepped(transposed(ABSOLUTE_POS, inputs, taps), end, length) {
            sum += splits[at];
        }
        gradient[start + ABSOLUTE_POS] += sum;
    }
}
