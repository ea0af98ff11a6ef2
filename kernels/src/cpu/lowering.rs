//! A way to turn a convolution into matrix products.
//!
//! The output is cut into *lines*, each some rows of pixels high, and a line into *tiles*. A tile's
//! window on the input becomes a row of `terms × inputs` values, and each pair of channels gets as
//! many terms from the kernel. The terms fall into equal groups, and each group makes one matrix
//! product. Every step is linear, and the gradients take the same steps backwards.

use pulp::Simd;

use crate::layer::Geometry;

/// A row of terms is followed by at least this many values that may be overwritten: a register, less one.
pub(super) const SLACK: usize = 15;

pub(super) struct Layout {
    pub(super) terms: usize,
    pub(super) groups: usize,
    /// A tile's side, in output pixels.
    pub(super) tile: usize,
}

/// Products, as panels × groups × tiles × the panel's `width`, from some line's first tile on.
#[derive(Clone, Copy)]
pub(super) struct Products<'a> {
    pub(super) values: &'a [f32],
    pub(super) width: usize,
    pub(super) group_stride: usize,
    pub(super) panel_stride: usize,
}

impl<'a> Products<'a> {
    /// For each panel: its first channel, how many of the `channels` it holds, and its values.
    #[inline(always)]
    pub(super) fn panels(self, channels: usize) -> impl Iterator<Item = (usize, usize, &'a [f32])> {
        let firsts = (0..channels).step_by(self.width).enumerate();
        firsts.map(move |(panel, first)| {
            (first, self.width.min(channels - first), &self.values[panel * self.panel_stride..])
        })
    }
}

/// A line's tiles: one row for each, `stride` apart, in which the terms or groups are `pitch` apart.
pub(super) struct Tiles<'a> {
    pub(super) values: &'a mut [f32],
    pub(super) stride: usize,
    pub(super) pitch: usize,
}

/// Each method is to be inlined into code for `simd`. `scratch` may hold anything.
pub(super) trait Lowering: Sync {
    fn geometry(&self) -> &Geometry;

    fn layout(&self) -> Layout;

    /// The terms of the tiles in that `line` of an image.
    fn input_transform<S: Simd>(
        &self,
        simd: S,
        image: &[f32],
        line: usize,
        to: Tiles,
        scratch: &mut Vec<f32>,
    );

    /// Adds the terms' gradients, one term to a group, to the image's.
    fn input_transform_backward<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: usize,
        image: &mut [f32],
        scratch: &mut Vec<f32>,
    );

    /// A line of the output, from its products.
    fn output_transform<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: &mut [f32],
        scratch: &mut Vec<f32>,
    );

    /// The products' gradients, from the line's.
    fn output_transform_backward<S: Simd>(
        &self,
        simd: S,
        line: &[f32],
        to: Tiles,
        scratch: &mut Vec<f32>,
    );

    /// From one row of `length` weights for each tap, one for each term, `stride` apart.
    fn kernel_transform<S: Simd>(
        &self,
        simd: S,
        taps: &[f32],
        terms: &mut [f32],
        stride: usize,
        scratch: &mut Vec<f32>,
    );

    /// The taps' gradients, from the terms'.
    fn kernel_transform_backward<S: Simd>(
        &self,
        simd: S,
        terms: &[f32],
        stride: usize,
        taps: &mut [f32],
        scratch: &mut Vec<f32>,
    );
}

/// An odd number of cache lines, so that rows do not compete for a few of the cache's sets.
pub(super) fn row_stride(length: usize) -> usize {
    length.next_multiple_of(16) | 16
}

/// `count` rows in `scratch`, of `length` values each, and their stride. They may hold anything.
#[inline(always)]
pub(super) fn strip(scratch: &mut Vec<f32>, count: usize, length: usize) -> (&mut [f32], usize) {
    let stride = row_stride(length);
    if scratch.len() < count * stride {
        scratch.resize(count * stride, 0.0);
    }
    (&mut scratch[..count * stride], stride)
}
