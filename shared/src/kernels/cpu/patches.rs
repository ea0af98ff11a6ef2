//! The lowering that suits any convolution: a tile is one pixel, and its terms are its window.

use std::ops::Range;

use pulp::Simd;

use super::lanes::{Same, mix, rows};
use super::lowering::{Layout, Lowering, Products, Tiles};
use crate::kernels::layer::Geometry;

pub(super) struct Patches(pub(super) Geometry);

impl Patches {
    /// Along an axis of that `length`: the taps of output pixel `at` that miss the padding, and
    /// the input pixel under the first of them.
    #[inline(always)]
    fn inside(&self, at: usize, length: usize) -> (Range<usize>, usize) {
        let (centre, padding) = (at * self.0.stride, self.0.size / 2);
        let taps = padding.saturating_sub(centre)..self.0.size.min(length + padding - centre);
        (taps, centre.saturating_sub(padding))
    }
}

#[inline(always)]
fn copy<S: Simd>(simd: S, from: &[f32], to: &mut [f32], length: usize) {
    mix(simd, Same, rows(from, 0), rows(to, 0), length);
}

impl Lowering for Patches {
    fn geometry(&self) -> &Geometry {
        &self.0
    }

    fn layout(&self) -> Layout {
        Layout { terms: self.0.taps(), groups: 1, tile: 1 }
    }

    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, image: &[f32], line: usize, to: Tiles, _: &mut Vec<f32>) {
        let Geometry { height, width, inputs, size, .. } = self.0;
        let (down, top) = self.inside(line, height);
        for (pixel, patch) in to.values.chunks_mut(to.stride).enumerate() {
            let (across, left) = self.inside(pixel, width);
            if down.len() < size || across.len() < size {
                patch.fill(0.0);
            }
            for (y, tap) in (top..).zip(down.clone()) {
                let to = &mut patch[(tap * size + across.start) * inputs..];
                copy(simd, &image[(y * width + left) * inputs..], to, across.len() * inputs);
            }
        }
    }

    #[inline(always)]
    fn scatter<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: usize,
        image: &mut [f32],
        _: &mut Vec<f32>,
    ) {
        let Geometry { height, width, inputs, size, .. } = self.0;
        let (down, top) = self.inside(line, height);
        for (channel, count, panel) in from.panels(inputs) {
            for (y, tap_y) in (top..).zip(down.clone()) {
                for pixel in 0..self.0.output_width() {
                    let (across, left) = self.inside(pixel, width);
                    for (x, tap_x) in (left..).zip(across) {
                        let at = (tap_y * size + tap_x) * from.group_stride + pixel * from.width;
                        let to = &mut image[(y * width + x) * inputs + channel..];
                        mix(simd, Same, rows(&panel[at..], 0), rows(to, 0).added_to(), count);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn emit<S: Simd>(&self, simd: S, from: Products, line: &mut [f32], _: &mut Vec<f32>) {
        for (channel, count, panel) in from.panels(self.0.outputs) {
            for (product, pixel) in panel.chunks(from.width).zip(line.chunks_mut(self.0.outputs)) {
                copy(simd, product, &mut pixel[channel..], count);
            }
        }
    }

    #[inline(always)]
    fn absorb<S: Simd>(&self, simd: S, line: &[f32], to: Tiles, _: &mut Vec<f32>) {
        for (pixel, row) in line.chunks(self.0.outputs).zip(to.values.chunks_mut(to.stride)) {
            copy(simd, pixel, row, pixel.len());
        }
    }

    #[inline(always)]
    fn spread<S: Simd>(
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
    fn collect<S: Simd>(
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
