//! The matrices of a convolution's three products, as functions of a row and a column.
//!
//! | Result | Its rows | Its columns | Summed over |
//! |---|---|---|---|
//! | Output | output pixels | outputs | taps × inputs |
//! | Input's gradient | input pixels of one *phase* | inputs | taps × outputs |
//! | Kernel's gradient | outputs | taps × inputs | output pixels |
//!
//! A phase is a place in a stride × stride block. Its pixels are reached by the same taps, so a stride
//! wastes no products. A long sum with a small result is cut into *splits*, each with a result of its own.

use cubecl::prelude::*;

use crate::layer::Geometry;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Output,
    Input,
    Kernel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Left,
    Right,
}

/// Known when a kernel is compiled, which makes the divisions below cheap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Product {
    pub(super) role: Role,
    pub(super) geometry: Geometry,
}

impl Product {
    pub(super) fn columns(&self) -> usize {
        match self.role {
            Role::Output => self.geometry.outputs,
            Role::Input => self.geometry.inputs,
            Role::Kernel => self.geometry.taps() * self.geometry.inputs,
        }
    }

    /// The most terms in a sum, unless that depends on the batch.
    pub(super) fn terms(&self) -> Option<usize> {
        match self.role {
            Role::Output => Some(self.geometry.taps() * self.geometry.inputs),
            Role::Input => Some(self.geometry.taps() * self.geometry.outputs),
            Role::Kernel => None,
        }
    }

    pub(super) fn phases(&self) -> usize {
        if self.role == Role::Input { self.geometry.stride.pow(2) } else { 1 }
    }

    /// Whether the result is f32 splits, which a later launch adds up. A map of 4 × 4 has too few
    /// tiles to fill a large card.
    pub(super) fn is_split(&self) -> bool {
        let is_small = self.geometry.output_pixels() <= 16 && self.phases() == 1;
        self.terms().is_none_or(|terms| is_small && terms >= 2048)
    }

    /// The channels that lie side by side in a factor's buffer.
    pub(super) fn channels(&self, side: Side) -> usize {
        let is_outputs = side == Side::Left && self.role != Role::Output;
        if is_outputs { self.geometry.outputs } else { self.geometry.inputs }
    }

    /// Whether those run along the sum, and not along the result.
    pub(super) fn runs_along_sum(&self, side: Side) -> bool {
        self.role == Role::Output || (self.role, side) == (Role::Input, Side::Left)
    }
}

/// What a launch is told.
#[derive(CubeLaunch, CubeType)]
pub(super) struct Extent {
    /// Of the output.
    pub(super) pixels: usize,
    pub(super) rows: usize,
    pub(super) splits: usize,
    /// The terms in each split but the last.
    pub(super) split_terms: usize,
    /// Where the layer's kernel starts among the packed ones.
    pub(super) packed: usize,
    /// 1 if the output's moments are wanted, or the input's gradient is added to another.
    pub(super) has_extra: u32,
}

/// The part of the result that a workgroup makes, and the terms that it adds.
#[derive(CubeType)]
pub(super) struct Tile {
    pub(super) split: usize,
    pub(super) phase: usize,
    pub(super) row: usize,
    pub(super) column: usize,
    pub(super) start: usize,
    pub(super) end: usize,
}

/// The first tap, along one axis, that reaches input pixels at this `place` in their block; and
/// how many do.
#[cube]
fn reaching(place: usize, #[comptime] geometry: Geometry) -> (usize, usize) {
    let (size, stride) = (comptime![geometry.size], comptime![geometry.stride]);
    let first = (place + size / 2) % stride;
    (first, (size + stride - 1 - first) / stride)
}

/// This workgroup's tile, of `rows` × `columns`. A spare workgroup's split is past the last.
#[cube]
pub(super) fn own_tile(
    extent: &Extent,
    #[comptime] product: Product,
    #[comptime] rows: usize,
    #[comptime] columns: usize,
) -> Tile {
    let (geometry, phases) = (comptime![product.geometry], comptime![product.phases()]);
    let (across, down) =
        (comptime![product.columns().div_ceil(columns)], extent.rows.div_ceil(rows));
    let (phase, split) = (CUBE_POS / across / down % phases, CUBE_POS / across / down / phases);
    let mut terms = comptime![product.terms().unwrap_or(0)].runtime();
    if comptime![product.role == Role::Input] {
        let (_, tall) = reaching(phase / comptime![geometry.stride], geometry);
        let (_, wide) = reaching(phase % comptime![geometry.stride], geometry);
        terms = tall * wide * comptime![geometry.outputs];
    } else if comptime![product.role == Role::Kernel] {
        terms = extent.pixels;
    }
    let start = split * extent.split_terms;
    Tile {
        split,
        phase,
        row: CUBE_POS / across % down * rows,
        column: CUBE_POS % across * columns,
        start,
        end: (start + extent.split_terms).min(terms),
    }
}

/// An output pixel's image, row and column.
#[cube]
fn locate(pixel: usize, #[comptime] geometry: Geometry) -> (usize, usize, usize) {
    let (height, width) = (comptime![geometry.output_height()], comptime![geometry.output_width()]);
    (pixel / width / height, pixel / width % height, pixel % width)
}

/// Where in the input an output `pixel` finds that `term` of its window, and whether not in the padding.
#[cube]
fn in_window(pixel: usize, term: usize, #[comptime] geometry: Geometry) -> (usize, bool) {
    let (size, stride) = (comptime![geometry.size], comptime![geometry.stride]);
    let (height, width) = (comptime![geometry.height], comptime![geometry.width]);
    let inputs = comptime![geometry.inputs];
    let (image, row, column) = locate(pixel, geometry);
    let tap = term / inputs;
    // Below zero, these wrap round to beyond the image.
    let y = row * stride + tap / size - size / 2;
    let x = column * stride + tap % size - size / 2;
    (((image * height + y) * width + x) * inputs + term % inputs, both(y < height, x < width))
}

/// For the input's gradient: the tap of a `term` in a `phase`, down and across.
#[cube]
fn tap_of(phase: usize, term: usize, #[comptime] geometry: Geometry) -> (usize, usize) {
    let (stride, number) = (comptime![geometry.stride], term / comptime![geometry.outputs]);
    let (top, _) = reaching(phase / stride, geometry);
    let (left, taps) = reaching(phase % stride, geometry);
    let across = taps.max(1);
    (top + number / across * stride, left + number % across * stride)
}

/// Where in the output's gradient an input pixel, the `row`th of its phase, finds that `term`.
#[cube]
fn in_reach(
    phase: usize,
    row: usize,
    term: usize,
    #[comptime] geometry: Geometry,
) -> (usize, bool) {
    let (size, stride) = (comptime![geometry.size], comptime![geometry.stride]);
    let (height, width) = (comptime![geometry.output_height()], comptime![geometry.output_width()]);
    let outputs = comptime![geometry.outputs];
    let (image, block_y, block_x) = locate(row, geometry);
    let (tap_y, tap_x) = tap_of(phase, term, geometry);
    let y = (block_y * stride + phase / stride + size / 2 - tap_y) / stride;
    let x = (block_x * stride + phase % stride + size / 2 - tap_x) / stride;
    (((image * height + y) * width + x) * outputs + term % outputs, both(y < height, x < width))
}

/// `&&`, without the branch that it would put between two loads.
#[cube]
fn both(first: bool, second: bool) -> bool {
    select(first, second, false)
}

/// Where a factor's element lies in its buffer, and whether it is there and not zero. `line` is a row
/// of the tile for the left factor, and a column for the right.
#[cube]
pub(super) fn factor_at(
    line: usize,
    term: usize,
    tile: &Tile,
    extent: &Extent,
    #[comptime] product: Product,
    #[comptime] side: Side,
) -> (usize, bool) {
    let (geometry, role) = (comptime![product.geometry], comptime![product.role]);
    let (inputs, outputs) = (comptime![geometry.inputs], comptime![geometry.outputs]);
    let (row, column, taps) = (tile.row + line, tile.column + line, comptime![geometry.taps()]);
    let (at, is_inside) = if comptime![side == Side::Left && role == Role::Output] {
        in_window(row, term, geometry)
    } else if comptime![side == Side::Left && role == Role::Input] {
        in_reach(tile.phase, row, term, geometry)
    } else if comptime![side == Side::Left] {
        (term * outputs + row, true.runtime())
    } else if comptime![role == Role::Output] {
        (extent.packed + column * taps * inputs + term, true.runtime())
    } else if comptime![role == Role::Input] {
        let (tap_y, tap_x) = tap_of(tile.phase, term, geometry);
        let tap = tap_y * comptime![geometry.size] + tap_x;
        (extent.packed + (term % outputs * taps + tap) * inputs + column, true.runtime())
    } else {
        in_window(term, column, geometry)
    };
    let has_line = if comptime![side == Side::Left] {
        row < extent.rows
    } else {
        column < comptime![product.columns()]
    };
    (at, both(both(has_line, term < tile.end), is_inside))
}

/// The same for the result, at that `row` and `column` of the tile.
#[cube]
pub(super) fn result_at(
    row: usize,
    column: usize,
    tile: &Tile,
    extent: &Extent,
    #[comptime] product: Product,
) -> (usize, bool) {
    let (geometry, columns) = (comptime![product.geometry], comptime![product.columns()]);
    let mut is_inside = both(tile.row + row < extent.rows, tile.column + column < columns);
    let mut line = tile.row + row;
    if comptime![product.phases() > 1] {
        let (height, width) = (comptime![geometry.height], comptime![geometry.width]);
        let stride = comptime![geometry.stride];
        let (image, block_y, block_x) = locate(line, geometry);
        let y = block_y * stride + tile.phase / stride;
        let x = block_x * stride + tile.phase % stride;
        is_inside = both(is_inside, both(y < height, x < width));
        line = (image * height + y) * width + x;
    }
    ((tile.split * extent.rows + line) * columns + tile.column + column, is_inside)
}
