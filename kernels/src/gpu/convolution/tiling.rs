//! A kernel's tile, fitted to one product and one card. All of it is known when a kernel is compiled.

use cubecl::client::Client;

use super::operands::{Product, Role, Side};
use crate::conv_kernel::{ConvKernel, Fragment};
use crate::gpu::rounding::vector_size;

/// The subgroups (warps) of a workgroup that use the matrix units.
const SUBGROUPS: usize = 4;
/// The side of a tile whose channels must be read one by one, which keeps them in few registers.
const SCALAR_SIDE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    pub(super) product: Product,
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The terms that are in shared memory at a time.
    pub(super) depth: usize,
    pub(super) threads: usize,
    pub(super) fragment: Option<Fragment>,
    /// Whether the factors may be moved as four 32-bit words. Vulkan's vectors have four elements,
    /// and its matrices load from memory of any type.
    moves_words: bool,
}

impl Tiling {
    pub(super) fn new(kernel: ConvKernel, product: Product, client: &Client) -> Self {
        let ConvKernel { fragment, tile: [long, short, depth] } = kernel;
        let (geometry, [m, n, k]) = (product.geometry, fragment.unwrap_or([8, 8, depth]));
        let is_scalar = vector_size(geometry.inputs | geometry.outputs) == 1;
        let fit = |side: usize, needed: Option<usize>, least: usize| {
            let side = if is_scalar { side.min(SCALAR_SIDE) } else { side };
            needed.map_or(side, |needed| needed.next_power_of_two().min(side)).max(least)
        };
        let [rows, columns] = match product.role {
            Role::Kernel => {
                [fit(short, Some(geometry.outputs), m), fit(long, Some(product.columns()), n)]
            }
            _ => [fit(long, None, m), fit(short, Some(product.columns()), n)],
        };
        let threads = match fragment {
            // wgpu leaves a subgroup's size to the driver. So there are threads enough for the largest,
            // and if they come in more subgroups than are needed, the others only fetch.
            Some(_) => SUBGROUPS * (client.properties().hardware.plane_size_max as usize).max(32),
            None => (rows * columns / vector_size(product.columns())).min(256),
        };
        let moves_words = fragment.is_some() && client.name().contains("spirv");
        let depth = fit(depth, product.terms(), k);
        Self { product, rows, columns, depth, threads, fragment, moves_words }
    }

    /// The results that are written at once.
    pub(super) fn vector_size(&self) -> usize {
        vector_size(self.product.columns())
    }

    /// The threads side by side in a row of the result.
    pub(super) fn across(&self) -> usize {
        self.columns / self.vector_size()
    }

    pub(super) fn factor(&self, side: Side) -> Factor {
        let (channels, along_sum) =
            (self.product.channels(side), self.product.runs_along_sum(side));
        let width = if side == Side::Left { self.rows } else { self.columns };
        let [lines, run] = if along_sum { [width, self.depth] } else { [self.depth, width] };
        let is_words = self.moves_words && channels.is_multiple_of(8);
        let size = if is_words { 8 } else { vector_size(channels) };
        Factor { product: self.product, side, along_sum, lines, run, size, threads: self.threads }
    }

    /// How many subgroups stand down the tile and across it, so that each one's part is nearly square.
    pub(super) fn subgroups(&self, [m, n, _]: Fragment) -> [usize; 2] {
        let [mut down, mut across] = [1, 1];
        for _ in 0..SUBGROUPS.ilog2() {
            let [height, width] = [self.rows / down, self.columns / across];
            if width > n && (width >= height || height == m) {
                across *= 2;
            } else if height > m {
                down *= 2;
            }
        }
        [down, across]
    }
}

/// A factor's share of a tile: `lines` of `run` values, which lie side by side in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Factor {
    pub(super) product: Product,
    pub(super) side: Side,
    /// Whether a run is terms of the sum, and not rows or columns of the result.
    pub(super) along_sum: bool,
    pub(super) lines: usize,
    pub(super) run: usize,
    /// The values in one load.
    pub(super) size: usize,
    threads: usize,
}

impl Factor {
    /// Whether a load is four words of two f16 each.
    pub(super) fn is_words(&self) -> bool {
        self.size == 8
    }

    /// The lines that the workgroup loads at once.
    pub(super) fn lines_at_once(&self) -> usize {
        self.threads / (self.run / self.size)
    }

    /// The loads that each thread makes.
    pub(super) fn loads(&self) -> usize {
        self.lines.div_ceil(self.lines_at_once())
    }
}
