//! The matrices of a convolution's three products, as functions of a row and a column.
//!
//! | Result | Its rows | Its columns | Summed over | One *split* for each |
//! |---|---|---|---|---|
//! | Output | output pixels | outputs | taps × inputs | |
//! | Input's gradient | input pixels | inputs | taps × outputs | place in a stride × stride block |
//! | Kernel's gradient | taps × inputs | outputs | output pixels | share of the pixels |
//!
//! The input pixels of one split are reached by the same taps, so a stride wastes no products.

use cubecl::prelude::*;

use crate::layer::Geometry;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Output,
    Input,
    Kernel,
}

/// Known when a kernel is compiled, which makes the divisions below cheap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Product {
    pub(super) role: Role,
    pub(super) geometry: Geometry,
    /// Whether other values are added to the result.
    pub(super) adds: bool,
}

impl Product {
    pub(super) fn columns(&self) -> usize {
        if self.role == Role::Input { self.geometry.inputs } else { self.geometry.outputs }
    }

    /// How many channels are read at once.
    pub(super) fn vector_size(&self) -> usize {
        if (self.geometry.inputs | self.geometry.outputs).is_multiple_of(4) { 4 } else { 1 }
    }
}

/// What depends on the batch's size.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Extent {
    /// Of the output.
    pub(super) pixels: usize,
    pub(super) rows: usize,
    pub(super) splits: usize,
    /// The pixels in a split of the kernel's gradient.
    pub(super) split_pixels: usize,
}

/// Marks an element that lies in the padding, or outside its matrix.
pub(super) const OUTSIDE: usize = u32::MAX as usize;

/// The first tap, along one axis, that reaches input pixels at this `place` in their block; and
/// how many do.
#[cube]
fn reaching(place: usize, #[comptime] geometry: Geometry) -> (usize, usize) {
    let (size, stride) = (comptime![geometry.size], comptime![geometry.stride]);
    let first = (place + size / 2) % stride;
    (first, (size + stride - 1 - first) / stride)
}

/// The start and end of what a `split` sums over.
#[cube]
pub(super) fn steps(split: usize, extent: &Extent, #[comptime] product: Product) -> (usize, usize) {
    let geometry = comptime![product.geometry];
    let mut start = 0usize;
    let mut end = comptime![geometry.taps() * geometry.inputs].runtime();
    if comptime![product.role == Role::Input] {
        let (_, down) = reaching(split / comptime![geometry.stride], geometry);
        let (_, across) = reaching(split % comptime![geometry.stride], geometry);
        end = down * across * comptime![geometry.outputs];
    } else if comptime![product.role == Role::Kernel] {
        start = split * extent.split_pixels;
        end = (start + extent.split_pixels).min(extent.pixels);
    }
    (start, end)
}

/// An output pixel's image, row and column.
#[cube]
fn locate(pixel: usize, #[comptime] geometry: Geometry) -> (usize, usize, usize) {
    let (height, width) = (comptime![geometry.output_height()], comptime![geometry.output_width()]);
    (pixel / width / height, pixel / width % height, pixel % width)
}

/// Where in the input an output `pixel` finds that `term` of its window.
#[cube]
fn in_window(pixel: usize, term: usize, extent: &Extent, #[comptime] geometry: Geometry) -> usize {
    let (size, stride) = (comptime![geometry.size], comptime![geometry.stride]);
    let (height, width) = (comptime![geometry.height], comptime![geometry.width]);
    let inputs = comptime![geometry.inputs];
    let (image, row, column) = locate(pixel, geometry);
    let tap = term / inputs;
    // Below zero, these wrap round to beyond the image.
    let y = row * stride + tap / size - size / 2;
    let x = column * stride + tap % size - size / 2;
    let inside = pixel < extent.pixels && tap < size * size && y < height && x < width;
    select(inside, ((image * height + y) * width + x) * inputs + term % inputs, OUTSIDE)
}

/// For the input's gradient: the tap of the `number`th group of steps in a `split`, down and across.
/// Past the last group, it is below the kernel.
#[cube]
fn tap_of(split: usize, number: usize, #[comptime] geometry: Geometry) -> (usize, usize) {
    let stride = comptime![geometry.stride];
    let (top, _) = reaching(split / stride, geometry);
    let (left, across) = reaching(split % stride, geometry);
    (top + number / across * stride, left + number % across * stride)
}

/// Where the left factor's element lies in its buffer.
#[cube]
pub(super) fn left_at(
    split: usize,
    row: usize,
    step: usize,
    extent: &Extent,
    #[comptime] product: Product,
) -> usize {
    let geometry = comptime![product.geometry];
    if comptime![product.role == Role::Output] {
        in_window(row, step, extent, geometry)
    } else if comptime![product.role == Role::Kernel] {
        in_window(step, row, extent, geometry)
    } else {
        let (size, stride) = (comptime![geometry.size], comptime![geometry.stride]);
        let (height, width) =
            (comptime![geometry.output_height()], comptime![geometry.output_width()]);
        let outputs = comptime![geometry.outputs];
        let (image, block_y, block_x) = locate(row, geometry);
        let (tap_y, tap_x) = tap_of(split, step / outputs, geometry);
        let y = (block_y * stride + split / stride + size / 2 - tap_y) / stride;
        let x = (block_x * stride + split % stride + size / 2 - tap_x) / stride;
        let inside = row < extent.pixels && tap_y < size && y < height && x < width;
        select(inside, ((image * height + y) * width + x) * outputs + step % outputs, OUTSIDE)
    }
}

/// The same for the right factor. The sum stops at `end`.
#[cube]
pub(super) fn right_at(
    split: usize,
    step: usize,
    end: usize,
    column: usize,
    #[comptime] product: Product,
) -> usize {
    let (geometry, columns) = (comptime![product.geometry], comptime![product.columns()]);
    let mut row = step;
    if comptime![product.role == Role::Input] {
        let outputs = comptime![geometry.outputs];
        let (tap_y, tap_x) = tap_of(split, step / outputs, geometry);
        row = (tap_y * comptime![geometry.size] + tap_x) * outputs + step % outputs;
    }
    select(step < end && column < columns, row * columns + column, OUTSIDE)
}

/// The same for the result.
#[cube]
pub(super) fn result_at(
    split: usize,
    row: usize,
    column: usize,
    extent: &Extent,
    #[comptime] product: Product,
) -> usize {
    let (geometry, columns) = (comptime![product.geometry], comptime![product.columns()]);
    let mut inside = row < extent.rows && column < columns;
    let mut line = split * extent.rows + row;
    if comptime![product.role == Role::Input] {
        let (height, width) = (comptime![geometry.height], comptime![geometry.width]);
        let stride = comptime![geometry.stride];
        let (image, block_y, block_x) = locate(row, geometry);
        let (y, x) = (block_y * stride + split / stride, block_x * stride + split % stride);
        inside = inside && y < height && x < width;
        line = (image * height + y) * width + x;
    }
    select(inside, line * columns + column, OUTSIDE)
}
