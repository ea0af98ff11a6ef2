//! The lowering that suits any convolution: a tile is one pixel, and its terms are its window.

use pulp::Simd;

use super::lanes::{copy, rows};
use super::lowering::{Layout, Lowering, Products, SLACK, Tiles, strip};
use crate::layer::Geometry;

pub(super) struct Im2col(pub(super) Geometry);

impl Im2col {
    /// The input row that a `line` sees through that row of `taps`, unless it is padding.
    #[inline(always)]
    fn row(&self, line: usize, taps: usize) -> Option<usize> {
        (line * self.0.stride + taps).checked_sub(self.0.size / 2).filter(|&y| y < self.0.height)
    }
}

impl Lowering for Im2col {
    fn geometry(&self) -> &Geometry {
        &self.0
    }

    fn layout(&self) -> Layout {
        Layout { terms: self.0.taps(), groups: 1, tile: 1 }
    }

    #[inline(always)]
    fn input_transform<S: Simd>(
        &self,
        simd: S,
        image: &[f32],
        line: usize,
        to: Tiles,
        scratch: &mut Vec<f32>,
    ) {
        let Geometry { width, inputs, size, stride, .. } = self.0;
        let (length, padding) = (width * inputs, size / 2 * inputs);
        // Whole registers are copied. What spills over lands on the next row of taps, or in the slack.
        let run = (size * inputs).next_multiple_of(S::F32_LANES);
        let (padded, _) = strip(scratch, 1, length + 2 * padding + SLACK);
        padded[..padding].fill(0.0);
        padded[padding + length..].fill(0.0);
        for taps in 0..size {
            match self.row(line, taps) {
                Some(y) => {
                    padded[padding..][..length].copy_from_slice(&image[y * length..][..length])
                }
                None => padded.fill(0.0),
            }
            let patches = rows(&mut to.values[taps * size * inputs..], to.stride);
            copy(simd, rows(padded, stride * inputs), patches, [self.0.output_width(), run]);
        }
    }

    #[inline(always)]
    fn input_transform_backward<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: usize,
        image: &mut [f32],
        _: &mut Vec<f32>,
    ) {
        let Geometry { width, inputs, size, stride, .. } = self.0;
        for (down, y) in (0..size).filter_map(|taps| Some((taps, self.row(line, taps)?))) {
            for across in 0..size {
                // The pixels for which this tap misses the padding.
                let first = (size / 2).saturating_sub(across).div_ceil(stride);
                let end = (width + size / 2).saturating_sub(across).div_ceil(stride);
                let pixels = first..end.min(self.0.output_width());
                for (channel, count, panel) in from.panels(inputs).filter(|_| !pixels.is_empty()) {
                    let terms =
                        &panel[(down * size + across) * from.group_stride + first * from.width..];
                    let x = first * stride + across - size / 2;
                    let to =
                        rows(&mut image[(y * width + x) * inputs + channel..], stride * inputs);
                    copy(simd, rows(terms, from.width), to.added_to(), [pixels.len(), count]);
                }
            }
        }
    }

    #[inline(always)]
    fn output_transform<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: &mut [f32],
        _: &mut Vec<f32>,
    ) {
        for (channel, count, panel) in from.panels(self.0.outputs) {
            let to = rows(&mut line[channel..], self.0.outputs);
            copy(simd, rows(panel, from.width), to, [self.0.output_width(), count]);
        }
    }

    #[inline(always)]
    fn output_transform_backward<S: Simd>(
        &self,
        simd: S,
        line: &[f32],
        to: Tiles,
        _: &mut Vec<f32>,
    ) {
        let shape = [self.0.output_width(), self.0.outputs];
        copy(simd, rows(line, self.0.outputs), rows(to.values, to.stride), shape);
    }

    #[inline(always)]
    fn kernel_transform<S: Simd>(
        &self,
        _: S,
        taps: &[f32],
        terms: &mut [f32],
        stride: usize,
        _: &mut Vec<f32>,
    ) {
        for (tap, term) in taps.chunks(taps.len() / self.0.taps()).zip(terms.chunks_mut(stride)) {
            term[..tap.len()].copy_from_slice(tap);
        }
    }

    #[inline(always)]
    fn kernel_transform_backward<S: Simd>(
        &self,
        _: S,
        terms: &[f32],
        stride: usize,
        taps: &mut [f32],
        _: &mut Vec<f32>,
    ) {
        let length = taps.len() / self.0.taps();
        for (tap, term) in taps.chunks_mut(length).zip(terms.chunks(stride)) {
            tap.copy_from_slice(&term[..length]);
        }
    }
}
