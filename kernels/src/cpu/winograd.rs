//! Winograd's F(4 × 4, 3 × 3), after Lavin and Gray (2016): 36 multiplications make a tile of 4 × 4
//! pixels, where im2col needs 144.
//!
//! Along each axis, a kernel and a window are polynomials. Their product is taken at six points,
//! and the result is interpolated. Each map below works along one axis, so it is applied twice.

use std::ops::Range;

use pulp::Simd;

use super::lanes::{Lanes, Map, mix, rows};
use super::lowering::{Layout, Lowering, Products, Tiles, strip};
use crate::layer::Geometry;

// The points are 0, ±A, ±B and ∞. With A × B near 1 they round far less than the usual 1 and 2.
const A: f32 = 0.625;
const B: f32 = 1.5;
const A2: f32 = A * A;
const B2: f32 = B * B;
/// For 0, ±A and ±B: one over the product of the point's distances to the other four.
const SCALES: [f32; 3] = [1.0 / (A2 * B2), 0.5 / (A2 * (A2 - B2)), 0.5 / (B2 * (B2 - A2))];

/// Six pixels to their terms, and its transpose.
struct Window;
/// Six products to four pixels, and its transpose.
struct Interpolation;
/// Three taps to their terms, and its transpose.
struct Taps;
struct Transposed<M>(M);

impl Map<6, 6> for Window {
    #[inline(always)]
    fn apply<S: Simd>(&self, [d0, d1, d2, d3, d4, d5]: [Lanes<S>; 6]) -> [Lanes<S>; 6] {
        let (even_a, odd_a) = (d4.plus(-B2, d2), d3.plus(-B2, d1));
        let (even_b, odd_b) = (d4.plus(-A2, d2), d3.plus(-A2, d1));
        [
            d4.plus(-A2 - B2, d2).plus(A2 * B2, d0),
            even_a.plus(A, odd_a),
            even_a.plus(-A, odd_a),
            even_b.plus(B, odd_b),
            even_b.plus(-B, odd_b),
            d5.plus(-A2 - B2, d3).plus(A2 * B2, d1),
        ]
    }
}

impl Map<6, 6> for Transposed<Window> {
    #[inline(always)]
    fn apply<S: Simd>(&self, [v0, v1, v2, v3, v4, v5]: [Lanes<S>; 6]) -> [Lanes<S>; 6] {
        let (even_a, odd_a, even_b, odd_b) = (v1 + v2, v1 - v2, v3 + v4, v3 - v4);
        [
            v0 * (A2 * B2),
            (v5 * (A2 * B2)).plus(-A * B2, odd_a).plus(-B * A2, odd_b),
            (v0 * (-A2 - B2)).plus(-B2, even_a).plus(-A2, even_b),
            (v5 * (-A2 - B2)).plus(A, odd_a).plus(B, odd_b),
            v0 + even_a + even_b,
            v5,
        ]
    }
}

impl Map<6, 4> for Interpolation {
    #[inline(always)]
    fn apply<S: Simd>(&self, [m0, m1, m2, m3, m4, m5]: [Lanes<S>; 6]) -> [Lanes<S>; 4] {
        let (even_a, odd_a, even_b, odd_b) = (m1 + m2, m1 - m2, m3 + m4, m3 - m4);
        [
            m0 + even_a + even_b,
            (odd_a * A).plus(B, odd_b),
            (even_a * A2).plus(B2, even_b),
            m5.plus(A * A2, odd_a).plus(B * B2, odd_b),
        ]
    }
}

impl Map<4, 6> for Transposed<Interpolation> {
    #[inline(always)]
    fn apply<S: Simd>(&self, [y0, y1, y2, y3]: [Lanes<S>; 4]) -> [Lanes<S>; 6] {
        let (even_a, odd_a) = (y0.plus(A2, y2), y1.plus(A2, y3));
        let (even_b, odd_b) = (y0.plus(B2, y2), y1.plus(B2, y3));
        [
            y0,
            even_a.plus(A, odd_a),
            even_a.plus(-A, odd_a),
            even_b.plus(B, odd_b),
            even_b.plus(-B, odd_b),
            y3,
        ]
    }
}

impl Map<3, 6> for Taps {
    #[inline(always)]
    fn apply<S: Simd>(&self, [g0, g1, g2]: [Lanes<S>; 3]) -> [Lanes<S>; 6] {
        let (even_a, even_b) = (g0.plus(A2, g2), g0.plus(B2, g2));
        [
            g0 * SCALES[0],
            even_a.plus(A, g1) * SCALES[1],
            even_a.plus(-A, g1) * SCALES[1],
            even_b.plus(B, g1) * SCALES[2],
            even_b.plus(-B, g1) * SCALES[2],
            g2,
        ]
    }
}

impl Map<6, 3> for Transposed<Taps> {
    #[inline(always)]
    fn apply<S: Simd>(&self, [u0, u1, u2, u3, u4, u5]: [Lanes<S>; 6]) -> [Lanes<S>; 3] {
        let (even_a, even_b) = ((u1 + u2) * SCALES[1], (u3 + u4) * SCALES[2]);
        [
            (even_a + even_b).plus(SCALES[0], u0),
            ((u1 - u2) * (A * SCALES[1])).plus(B * SCALES[2], u3 - u4),
            u5.plus(A2, even_a).plus(B2, even_b),
        ]
    }
}

pub(super) struct Winograd(pub(super) Geometry);

impl Winograd {
    /// Whether it applies, and the image and the channels are enough to repay the transforms.
    pub(super) fn suits(geometry: &Geometry) -> bool {
        let Geometry { height, width, inputs, size, stride, .. } = *geometry;
        (size, stride) == (3, 1) && height.min(width) >= 4 && inputs >= 4
    }

    fn tiles(&self) -> usize {
        self.0.width.div_ceil(4)
    }

    /// Which of a line's six rows of input miss the padding, and where the first of them starts.
    fn inside(&self, line: usize) -> (Range<usize>, usize) {
        let present = usize::from(line == 0)..(self.0.height + 1 - 4 * line).min(6);
        (present, (4 * line).saturating_sub(1) * self.0.width * self.0.inputs)
    }
}

impl Lowering for Winograd {
    fn geometry(&self) -> &Geometry {
        &self.0
    }

    fn layout(&self) -> Layout {
        Layout { terms: 36, groups: 36, tile: 4 }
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
        let (channels, length) = (self.0.inputs, self.0.width * self.0.inputs);
        let (strip, stride) = strip(scratch, 6, (4 * self.tiles() + 2) * channels);
        let (present, start) = self.inside(line);
        let from = rows(&image[start..], length).only(present);
        mix(simd, Window, from, rows(&mut strip[channels..], stride), length);
        for (y, row) in strip.chunks_exact_mut(stride).enumerate() {
            row[..channels].fill(0.0);
            row[channels + length..].fill(0.0);
            for tile in 0..self.tiles() {
                let terms = rows(&mut to.values[tile * to.stride + 6 * y * to.pitch..], to.pitch);
                mix(simd, Window, rows(&row[4 * tile * channels..], channels), terms, channels);
            }
        }
    }

    #[inline(always)]
    fn input_transform_backward<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: usize,
        image: &mut [f32],
        scratch: &mut Vec<f32>,
    ) {
        let (channels, length) = (self.0.inputs, self.0.width * self.0.inputs);
        let (strip, stride) = strip(scratch, 6, (4 * self.tiles() + 2) * channels);
        for (y, row) in strip.chunks_exact_mut(stride).enumerate() {
            row.fill(0.0);
            for (channel, count, panel) in from.panels(channels) {
                for tile in 0..self.tiles() {
                    let terms = &panel[6 * y * from.group_stride + tile * from.width..];
                    let to = rows(&mut row[4 * tile * channels + channel..], channels).added_to();
                    mix(simd, Transposed(Window), rows(terms, from.group_stride), to, count);
                }
            }
        }
        let (present, start) = self.inside(line);
        let to = rows(&mut image[start..], length).only(present).added_to();
        mix(simd, Transposed(Window), rows(&strip[channels..], stride), to, length);
    }

    #[inline(always)]
    fn output_transform<S: Simd>(
        &self,
        simd: S,
        from: Products,
        line: &mut [f32],
        scratch: &mut Vec<f32>,
    ) {
        let (channels, length) = (self.0.outputs, self.0.width * self.0.outputs);
        let (strip, stride) = strip(scratch, 6, 4 * self.tiles() * channels);
        for (y, row) in strip.chunks_exact_mut(stride).enumerate() {
            for (channel, count, panel) in from.panels(channels) {
                for tile in 0..self.tiles() {
                    let products = &panel[6 * y * from.group_stride + tile * from.width..];
                    let to = rows(&mut row[4 * tile * channels + channel..], channels);
                    mix(simd, Interpolation, rows(products, from.group_stride), to, count);
                }
            }
        }
        let present = 0..line.len() / length;
        mix(simd, Interpolation, rows(strip, stride), rows(line, length).only(present), length);
    }

    #[inline(always)]
    fn output_transform_backward<S: Simd>(
        &self,
        simd: S,
        line: &[f32],
        to: Tiles,
        scratch: &mut Vec<f32>,
    ) {
        let (channels, length) = (self.0.outputs, self.0.width * self.0.outputs);
        let (strip, stride) = strip(scratch, 6, 4 * self.tiles() * channels);
        let from = rows(line, length).only(0..line.len() / length);
        mix(simd, Transposed(Interpolation), from, rows(strip, stride), length);
        for (y, row) in strip.chunks_exact_mut(stride).enumerate() {
            row[length..].fill(0.0);
            for tile in 0..self.tiles() {
                let from = rows(&row[4 * tile * channels..], channels);
                let to = rows(&mut to.values[tile * to.stride + 6 * y * to.pitch..], to.pitch);
                mix(simd, Transposed(Interpolation), from, to, channels);
            }
        }
    }

    #[inline(always)]
    fn kernel_transform<S: Simd>(
        &self,
        simd: S,
        taps: &[f32],
        terms: &mut [f32],
        stride: usize,
        scratch: &mut Vec<f32>,
    ) {
        let length = taps.len() / 9;
        let (strip, pitch) = strip(scratch, 6, 3 * length);
        mix(simd, Taps, rows(taps, 3 * length), rows(strip, pitch), 3 * length);
        for (row, terms) in strip.chunks_exact(pitch).zip(terms.chunks_mut(6 * stride)) {
            mix(simd, Taps, rows(row, length), rows(terms, stride), length);
        }
    }

    #[inline(always)]
    fn kernel_transform_backward<S: Simd>(
        &self,
        simd: S,
        terms: &[f32],
        stride: usize,
        taps: &mut [f32],
        scratch: &mut Vec<f32>,
    ) {
        let length = taps.len() / 9;
        let (strip, pitch) = strip(scratch, 6, 3 * length);
        for (row, terms) in strip.chunks_exact_mut(pitch).zip(terms.chunks(6 * stride)) {
            mix(simd, Transposed(Taps), rows(terms, stride), rows(row, length), length);
        }
        mix(simd, Transposed(Taps), rows(strip, pitch), rows(taps, 3 * length), 3 * length);
    }
}
