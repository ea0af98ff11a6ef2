//! Sums over the pixels of a feature map, for each channel.
//!
//! A workgroup takes a band of pixels and some of the channels. Each thread keeps to one vector of
//! channels, so neighbours read neighbouring values. The workgroup leaves two figures for each of its
//! channels in a tensor of 2 × channels × bands, and a later launch adds up the bands.

use burn::backend::TensorMetadata;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::rounding::vector_size;
use super::{THREADS, empty, workgroups};

/// The threads of a workgroup that walks a band.
pub(super) const BAND_THREADS: usize = 256;
/// A thread takes at least this many pixels.
const MIN_PIXELS: usize = 4;

/// Two figures for each channel and band.
pub(super) struct BandSums {
    pub(super) values: CubeTensor,
    /// The pixels in each band but the last.
    pub(super) height: usize,
}

impl BandSums {
    /// Room for those of a `map`.
    pub(super) fn new(map: &CubeTensor, height: usize) -> Self {
        let Bands { pixels, channels, .. } = Bands::of(map);
        Self { values: empty(map, [2, channels, pixels.div_ceil(height)]), height }
    }
}

/// How a pass over a feature map is shared out.
#[derive(Clone, Copy, CubeLaunch, CubeType)]
pub(super) struct Bands {
    pub(super) pixels: usize,
    pub(super) channels: usize,
    /// The vectors of channels that a workgroup takes: a power of two.
    across: usize,
    pub(super) height: usize,
}

impl Bands {
    pub(super) fn of(map: &CubeTensor) -> Self {
        let [batch, height, width, channels] = map.shape().dims();
        let (pixels, vectors) = (batch * height * width, channels / vector_size(channels));
        let across = vectors.next_power_of_two().min(16);
        let each = (pixels * vectors / (2 * THREADS)).max(MIN_PIXELS);
        Self { pixels, channels, across, height: each * BAND_THREADS / across }
    }

    pub(super) fn vector_size(&self) -> usize {
        vector_size(self.channels)
    }

    pub(super) fn grid(&self, like: &CubeTensor) -> (CubeCount, CubeDim) {
        let across = (self.channels / self.vector_size()).div_ceil(self.across);
        workgroups(like, across * self.pixels.div_ceil(self.height), BAND_THREADS)
    }

    pub(super) fn launch(&self) -> BandsLaunch {
        BandsLaunch::new(self.pixels, self.channels, self.across, self.height)
    }
}

/// A thread's place among the bands and channels.
#[derive(CubeType)]
pub(super) struct Column {
    pub(super) band: usize,
    /// The first of its channels. Either may lie past the end.
    pub(super) channel: usize,
    pub(super) bands: Bands,
}

/// A thread's column, and the start, end and step of its vectors in the map.
#[cube]
pub(super) fn walk<N: Size>(bands: &Bands) -> (Column, usize, usize, usize) {
    let size = N::value().comptime();
    let (vectors, own) = (bands.channels / size, UNIT_POS as usize);
    let workgroups = vectors.div_ceil(bands.across);
    let band = CUBE_POS / workgroups;
    let vector = CUBE_POS % workgroups * bands.across + own % bands.across;
    let start = (band * bands.height + own / bands.across) * vectors + vector;
    let end = select(vector < vectors, ((band + 1) * bands.height).min(bands.pixels) * vectors, 0);
    let column =
        column(band, vector * size, bands.pixels, bands.channels, bands.across, bands.height);
    (column, start, end, BAND_THREADS / bands.across * vectors)
}

/// A [`Column`] of a workgroup whose threads are `across` vectors wide.
#[cube]
pub(super) fn column(
    band: usize,
    channel: usize,
    pixels: usize,
    channels: usize,
    across: usize,
    height: usize,
) -> Column {
    Column { band, channel, bands: Bands { pixels, channels, across, height } }
}

/// A column's channels among those that lie from `start` on. Past the end, the last ones.
#[cube]
pub(super) fn own<N: Size>(values: &[f32], start: usize, column: &Column) -> Vector<f32, N> {
    let size = N::value().comptime();
    let first = start + column.channel.min(column.bands.channels - size);
    let mut vector = Vector::<f32, N>::empty();
    #[unroll]
    for lane in 0..size {
        vector.insert(lane, values[first + lane]);
    }
    vector
}

/// The pixels in a `band`.
#[cube]
pub(super) fn band_pixels(band: usize, height: usize, pixels: usize) -> f32 {
    f32::cast_from((pixels - band * height).min(height))
}

/// The sum of `value` over the workgroup's threads that have this one's channels. All must call it,
/// with a `scratch` in shared memory that has a place for each.
#[cube]
pub(super) fn column_sum<N: Size>(
    value: Vector<f32, N>,
    scratch: &mut [Vector<f32, N>],
    column: &Column,
) -> Vector<f32, N> {
    let (own, across) = (UNIT_POS as usize, column.bands.across);
    scratch[own] = value;
    sync_cube();
    let mut half = (CUBE_DIM / 2) as usize;
    while half >= across {
        if own < half {
            let other = scratch[own + half];
            scratch[own] += other;
        }
        sync_cube();
        half /= 2;
    }
    let total = scratch[own % across];
    sync_cube();
    total
}

/// Writes the workgroup's two figures for this column into the [`BandSums`].
#[cube]
pub(super) fn publish<N: Size>(
    first: Vector<f32, N>,
    second: Vector<f32, N>,
    sums: &mut [f32],
    column: &Column,
) {
    let (channels, count) =
        (column.bands.channels, column.bands.pixels.div_ceil(column.bands.height));
    if (UNIT_POS as usize) < column.bands.across && column.channel < channels && column.band < count
    {
        #[unroll]
        for lane in 0..first.vector_size() {
            let at = (column.channel + lane) * count + column.band;
            sums[at] = first.extract(lane);
            sums[channels * count + at] = second.extract(lane);
        }
    }
}

/// A thread's sums towards a mean and a variance. Its values are measured from its first one, so the
/// squares stay small even if the mean is large.
#[derive(CubeType)]
pub(super) struct Moments<N: Size> {
    count: f32,
    centre: Vector<f32, N>,
    sum: Vector<f32, N>,
    squares: Vector<f32, N>,
}

#[cube]
impl<N: Size> Moments<N> {
    pub(super) fn new() -> Self {
        let zero = Vector::<f32, N>::new(0.0f32);
        Moments::<N> { count: 0.0f32, centre: zero, sum: zero, squares: zero }
    }

    pub(super) fn add(&mut self, value: Vector<f32, N>) {
        self.centre = select(self.count == 0.0f32, value, self.centre);
        let offset = value - self.centre;
        self.count += 1.0f32;
        self.sum += offset;
        self.squares += offset * offset;
    }

    /// Publishes the band's mean, and its sum of squares about that. All threads must call it.
    pub(super) fn publish(
        &self,
        scratch: &mut [Vector<f32, N>],
        sums: &mut [f32],
        column: &Column,
    ) {
        let count = Vector::<f32, N>::new(self.count);
        let pixels = band_pixels(column.band, column.bands.height, column.bands.pixels);
        let mean =
            column_sum(self.centre * count + self.sum, scratch, column) / Vector::new(pixels);
        let shift = self.centre - mean;
        let squares = self.squares + shift * (self.sum + self.sum + shift * count);
        publish(mean, column_sum(squares, scratch, column), sums, column);
    }
}
