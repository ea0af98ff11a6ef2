//! Between a kernel in PyTorch's layout and its terms, which are laid out for matrix products:
//! panels × terms × the channels that are summed over × the panel's width.

use pulp::Simd;
use rayon::prelude::*;

use super::lanes::using;
use super::lowering::Lowering;
use super::matrix::panel_width;
use super::uninit::{Uninit, build};

/// The summed channels that are transposed at once, within the first-level cache.
const BAND: usize = 16;

/// Which channels the products sum over. The others make the columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Over {
    Inputs,
    Outputs,
}

pub(super) fn transform_kernel<S: Simd>(
    simd: S,
    lowering: &impl Lowering,
    kernel: &[f32],
    over: Over,
) -> Vec<f32> {
    let geometry = lowering.geometry();
    let (taps, filter) = (geometry.taps(), geometry.inputs * geometry.taps());
    let ([depth, columns], [depth_stride, column_stride]) = match over {
        Over::Inputs => ([geometry.inputs, geometry.outputs], [taps, filter]),
        Over::Outputs => ([geometry.outputs, geometry.inputs], [filter, taps]),
    };
    let width = panel_width::<S>(columns);
    let (panels, share) = (columns.div_ceil(width), lowering.layout().terms * depth * width);
    let fill = |panel: usize, uninit: &mut Uninit<'_>| {
        let (terms, mut by_tap, mut scratch) = (uninit.take(share), Vec::new(), Vec::new());
        for first in (0..depth).step_by(BAND) {
            let band = BAND.min(depth - first);
            by_tap.resize(taps * band * width, 0.0);
            for (tap, rows) in by_tap.chunks_exact_mut(band * width).enumerate() {
                for (channel, row) in (first..).zip(rows.chunks_exact_mut(width)) {
                    let start = panel * width * column_stride + channel * depth_stride + tap;
                    let used = &mut row[..width.min(columns - panel * width)];
                    for (column, to) in used.iter_mut().enumerate() {
                        *to = kernel[start + column * column_stride];
                    }
                }
            }
            let terms = &mut terms[first * width..];
            using(
                simd,
                #[inline(always)]
                || lowering.kernel_transform(simd, &by_tap, terms, depth * width, &mut scratch),
            );
        }
    };
    build(panels * share, [panels, share], fill).0
}

/// Writes the kernel's gradient, given that of its terms [`Over::Inputs`].
pub(super) fn transform_kernel_backward<S: Simd>(
    simd: S,
    lowering: &impl Lowering,
    terms: &[f32],
    kernel: &mut [f32],
) {
    let geometry = lowering.geometry();
    let (taps, depth) = (geometry.taps(), geometry.inputs);
    let width = panel_width::<S>(geometry.outputs);
    let panels = terms.par_chunks(lowering.layout().terms * depth * width);
    panels.zip(kernel.par_chunks_mut(width * depth * taps)).for_each(|(terms, filters)| {
        let (mut by_tap, mut scratch) = (Vec::new(), Vec::new());
        for first in (0..depth).step_by(BAND) {
            let band = BAND.min(depth - first);
            by_tap.resize(taps * band * width, 0.0);
            let terms = &terms[first * width..];
            using(
                simd,
                #[inline(always)]
                || {
                    lowering.kernel_transform_backward(
                        simd,
                        terms,
                        depth * width,
                        &mut by_tap,
                        &mut scratch,
                    )
                },
            );
            for (column, filter) in filters.chunks_exact_mut(depth * taps).enumerate() {
                let channels = filter[first * taps..].chunks_exact_mut(taps).take(band);
                for (channel, weights) in channels.enumerate() {
                    for (tap, to) in weights.iter_mut().enumerate() {
                        *to = by_tap[(tap * band + channel) * width + column];
                    }
                }
            }
        }
    });
}
