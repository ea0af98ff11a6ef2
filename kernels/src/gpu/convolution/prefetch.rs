//! A factor on its way to shared memory. A thread asks for its share of the next terms, and the loads
//! are under way while it multiplies the present ones.

use cubecl::prelude::*;

use super::operands::{Extent, Tile, factor_at};
use super::tiling::Factor;

/// A thread's loads, in its registers.
#[derive(CubeType)]
pub(super) struct Prefetch<E: Numeric, N: Size> {
    values: Array<Vector<E, N>>,
    is_inside: Array<bool>,
    #[cube(comptime)]
    factor: Factor,
}

/// The line of a thread's `load`, and its place along that line.
#[cube]
pub(super) fn place(#[comptime] load: usize, #[comptime] factor: Factor) -> (usize, usize) {
    let (own, across) = (UNIT_POS as usize, comptime![factor.run / factor.size]);
    (own / across + comptime![load * factor.lines_at_once()], own % across * comptime![factor.size])
}

/// Whether that `line` is one of the factor's. A small tile has fewer loads than threads.
#[cube]
pub(super) fn is_wanted(line: usize, #[comptime] factor: Factor) -> bool {
    if comptime![factor.lines.is_multiple_of(factor.lines_at_once())] {
        true.runtime()
    } else {
        line < comptime![factor.lines]
    }
}

#[cube]
impl<E: Numeric, N: Size> Prefetch<E, N> {
    pub(super) fn new(#[comptime] factor: Factor) -> Self {
        let loads = comptime![factor.loads()];
        Prefetch::<E, N> { values: Array::new(loads), is_inside: Array::new(loads), factor }
    }

    /// Starts the loads for the terms from `first` on. Nothing here branches, or waits for one.
    pub(super) fn fetch(
        &mut self,
        buffer: &[Vector<E, N>],
        first: usize,
        tile: &Tile,
        extent: &Extent,
    ) {
        let factor = comptime![self.factor];
        let (product, side) = (comptime![factor.product], comptime![factor.side]);
        #[unroll]
        for load in 0..comptime![factor.loads()] {
            let (line, along) = place(load, factor);
            let (at, is_inside) = if comptime![factor.along_sum] {
                factor_at(line, first + along, tile, extent, product, side)
            } else {
                factor_at(along, first + line, tile, extent, product, side)
            };
            self.values[load] = buffer[select(is_inside, at / comptime![factor.size], 0)];
            self.is_inside[load] = is_inside;
        }
    }

    /// What that `load` brought, or zeros for the padding.
    pub(super) fn take(&self, #[comptime] load: usize) -> Vector<E, N> {
        select(self.is_inside[load], self.values[load], Vector::<E, N>::from_int(0))
    }
}
