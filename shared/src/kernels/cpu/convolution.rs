//! Convolution as matrix products over patches, a cache-sized tile of output pixels at a time.
//!
//! A patch is the window that one output pixel sees: its rows, then columns, then channels.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use rayon::prelude::*;

use super::matrix::Matrix;

/// Output pixels in one product: enough to repay gemm's packing of the kernel.
const TILE: usize = 256;
/// The kernel's gradient is summed in at most this many parts, which threads share out.
const MAX_PARTS: usize = 32;
/// Fewer parts for a large kernel, so that together they hold about this many values.
const PART_BUDGET: usize = 1 << 23;

pub(super) struct Convolution {
    batch: usize,
    /// Height and width, before and after.
    input_size: [usize; 2],
    output_size: [usize; 2],
    inputs: usize,
    outputs: usize,
    size: usize,
    stride: usize,
}

impl Convolution {
    pub(super) fn of(input: &FlexTensor, kernel: &FlexTensor, stride: usize) -> Self {
        let [input, kernel] = [input, kernel].map(|it| it.layout().shape().dims::<4>());
        let ([batch, height, width, inputs], [outputs, _, size, _]) = (input, kernel);
        assert!(kernel == [outputs, inputs, size, size] && size % 2 == 1);
        let output_size = [height, width].map(|length| length.div_ceil(stride));
        Self { batch, input_size: [height, width], output_size, inputs, outputs, size, stride }
    }

    pub(super) fn forward(&self, input: &[f32], kernel: &[f32]) -> Vec<f32> {
        let kernel = self.in_patch_order(kernel);
        let mut by_tap = vec![0.0; kernel.len()];
        transpose(&kernel, self.patch_length(), &mut by_tap);
        let kernel = Matrix::with_columns(&by_tap, self.outputs);
        let mut output = vec![0.0; self.batch * self.pixels() * self.outputs];
        let tiles = output.par_chunks_mut(TILE * self.outputs).enumerate();
        tiles.for_each_init(Vec::new, |patches, (index, output)| {
            let pixels = index * TILE..index * TILE + output.len() / self.outputs;
            self.gather(input, pixels, patches).times_into(kernel, output);
        });
        output
    }

    pub(super) fn input_gradient(&self, kernel: &[f32], slope: &[f32]) -> Vec<f32> {
        let kernel = self.in_patch_order(kernel);
        let kernel = Matrix::with_columns(&kernel, self.patch_length());
        let image_length = self.input_size[0] * self.input_size[1] * self.inputs;
        let mut gradient = vec![0.0; self.batch * image_length];
        // Patches overlap within an image, so a thread takes whole images.
        let images = TILE.div_ceil(self.pixels());
        let slopes = slope.par_chunks(images * self.pixels() * self.outputs);
        let groups = gradient.par_chunks_mut(images * image_length).zip(slopes);
        groups.for_each_init(Vec::new, |patches, (gradient, slope)| {
            for (index, slope) in slope.chunks(TILE * self.outputs).enumerate() {
                let count = slope.len() / self.outputs;
                patches.resize(count * self.patch_length(), 0.0);
                Matrix::with_columns(slope, self.outputs).times_into(kernel, patches);
                self.for_each_run(index * TILE..index * TILE + count, |_, inside, at| {
                    let targets = &mut gradient[at..at + inside.len()];
                    targets.iter_mut().zip(&patches[inside]).for_each(|(sum, part)| *sum += part);
                });
            }
        });
        gradient
    }

    pub(super) fn kernel_gradient(&self, input: &[f32], slope: &[f32]) -> Vec<f32> {
        let (length, total) = (self.outputs * self.patch_length(), self.batch * self.pixels());
        let parts = (PART_BUDGET / length).clamp(4, MAX_PARTS);
        let share = total.div_ceil(parts).next_multiple_of(TILE);
        let part = |patches: &mut Vec<f32>, (index, slope): (usize, &[f32])| {
            let mut sum = vec![0.0; length];
            for (start, slope) in
                (index * share..).step_by(TILE).zip(slope.chunks(TILE * self.outputs))
            {
                let patches =
                    self.gather(input, start..start + slope.len() / self.outputs, patches);
                Matrix::with_columns(slope, self.outputs)
                    .transposed()
                    .times_onto(patches, &mut sum);
            }
            sum
        };
        let parts: Vec<Vec<f32>> =
            slope.par_chunks(share * self.outputs).enumerate().map_init(Vec::new, part).collect();

        let mut gradient = vec![0.0; length];
        gradient.par_chunks_mut(self.patch_length()).enumerate().for_each(|(output, filter)| {
            let mut sum = vec![0.0; filter.len()];
            for part in &parts {
                sum.iter_mut()
                    .zip(&part[output * filter.len()..])
                    .for_each(|(sum, part)| *sum += part);
            }
            transpose_serially(&sum, self.inputs, filter);
        });
        gradient
    }

    /// Output pixels in one image.
    fn pixels(&self) -> usize {
        self.output_size[0] * self.output_size[1]
    }

    fn patch_length(&self) -> usize {
        self.size * self.size * self.inputs
    }

    /// PyTorch's kernel with each filter laid out as a patch.
    fn in_patch_order(&self, kernel: &[f32]) -> Vec<f32> {
        let mut ordered = vec![0.0; kernel.len()];
        let filters =
            ordered.par_chunks_mut(self.patch_length()).zip(kernel.par_chunks(self.patch_length()));
        filters.for_each(|(ordered, filter)| {
            transpose_serially(filter, self.size * self.size, ordered)
        });
        ordered
    }

    /// The patches of these output `pixels`, one to a row, in `buffer`.
    fn gather<'a>(
        &self,
        input: &[f32],
        pixels: Range<usize>,
        buffer: &'a mut Vec<f32>,
    ) -> Matrix<'a> {
        buffer.resize(pixels.len() * self.patch_length(), 0.0);
        self.for_each_run(pixels, |whole, inside, at| {
            if inside != whole {
                buffer[whole].fill(0.0);
            }
            let length = inside.len();
            buffer[inside].copy_from_slice(&input[at..at + length]);
        });
        Matrix::with_columns(buffer, self.patch_length())
    }

    /// Visits each row of each patch: its range among the patches, the part of that range which is
    /// not padding, and where that part starts in the input.
    fn for_each_run(
        &self,
        pixels: Range<usize>,
        mut visit: impl FnMut(Range<usize>, Range<usize>, usize),
    ) {
        let ([height, width], [output_height, output_width]) = (self.input_size, self.output_size);
        let (padding, run) = (self.size / 2, self.size * self.inputs);
        let mut start = 0;
        let (mut line, mut column) = (pixels.start / output_width, pixels.start % output_width);
        let (mut image, mut row) = (line / output_height, line % output_height);
        for _ in pixels {
            let x = column * self.stride;
            let (first, end) = (padding.saturating_sub(x), self.size.min(width + padding - x));
            for y in (row * self.stride..).take(self.size) {
                if (padding..height + padding).contains(&y) {
                    let at = ((image * height + y - padding) * width + x + first - padding)
                        * self.inputs;
                    visit(
                        start..start + run,
                        start + first * self.inputs..start + end * self.inputs,
                        at,
                    );
                } else {
                    visit(start..start + run, start..start, 0);
                }
                start += run;
            }
            column += 1;
            if column == output_width {
                (line, column) = (line + 1, 0);
                (image, row) = (line / output_height, line % output_height);
            }
        }
    }
}

/// Writes the transpose of a matrix with that many `columns`.
fn transpose_serially(matrix: &[f32], columns: usize, transposed: &mut [f32]) {
    for (column, line) in transposed.chunks_exact_mut(matrix.len() / columns).enumerate() {
        line.iter_mut().zip(matrix.chunks_exact(columns)).for_each(|(to, row)| *to = row[column]);
    }
}

/// The same for a large matrix, a cache line's worth of columns to a task.
fn transpose(matrix: &[f32], columns: usize, transposed: &mut [f32]) {
    const BAND: usize = 16;
    let rows = matrix.len() / columns;
    transposed.par_chunks_mut(BAND * rows).enumerate().for_each(|(index, band)| {
        for (row, values) in matrix.chunks_exact(columns).enumerate() {
            let lines = band.chunks_exact_mut(rows).zip(&values[index * BAND..]);
            lines.for_each(|(line, value)| line[row] = *value);
        }
    });
}
