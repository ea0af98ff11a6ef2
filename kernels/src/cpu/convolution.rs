//! Convolution and its gradients, a cache-sized band of lines at a time. [`Lowering`] has the terms.
//!
//! Callers hook into each line while it is in the cache, which saves batch norm its own passes.

use std::ops::Range;
use std::sync::Mutex;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::filters::{Over, transform_kernel, transform_kernel_backward};
use super::im2col::Im2col;
use super::lanes::using;
use super::lowering::{Layout, Lowering, Products, SLACK, Tiles, row_stride};
use super::matrix::{Left, Right, multiply, panel_width};
use super::sums::Sums;
use super::uninit::{Uninit, build, zeros};
use super::winograd::Winograd;
use crate::layer::Geometry;

/// The batch is cut into at most this many parts, each with its own sum for the kernel's gradient.
const MAX_PARTS: usize = 16;
/// Fewer parts for a large kernel, so that together those sums hold at most this many values.
const PART_BUDGET: usize = 5 << 20;
/// The values in a band's terms and products, which should stay in the second-level cache. For a
/// kernel with more terms than that, a band has as many, to repay reading them.
const BAND: usize = 100_000;

/// Is given each line of the output, the index at which it starts, and its part's sums.
pub(super) type Epilogue<'a> = &'a (dyn Fn(usize, &mut [f32], &mut Sums) + Sync);
/// Writes a line of the output's gradient, given the index at which it starts.
pub(super) type GradOutput<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

#[derive(Clone, Copy)]
pub(super) struct Convolution<'a> {
    pub(super) arch: Arch,
    pub(super) geometry: Geometry,
    pub(super) input: &'a [f32],
    pub(super) kernel: &'a [f32],
}

/// Whether to compute the input's gradient.
#[derive(Clone, Copy)]
pub(super) enum GradInput<'a> {
    Skip,
    /// It is added to the gradient accumulated so far, if there is one.
    Compute(Option<&'a [f32]>),
}

impl Convolution<'_> {
    pub(super) fn forward(self, epilogue: Epilogue) -> (Vec<f32>, Vec<Sums>) {
        self.arch.dispatch(Lowered(self, Forward(epilogue)))
    }

    /// Writes the kernel's gradient over `grad_kernel`, and returns the input's.
    pub(super) fn backward(
        self,
        grad_output: GradOutput,
        grad_input: GradInput,
        grad_kernel: &mut [f32],
    ) -> Vec<f32> {
        self.arch.dispatch(Lowered(self, Backward { grad_output, grad_input, grad_kernel }))
    }
}

trait Pass {
    type Output;

    fn run<S: Simd, L: Lowering>(self, plan: Plan<S, L>) -> Self::Output;
}

/// Chooses the lowering, once the instruction set is known.
struct Lowered<'a, P>(Convolution<'a>, P);

impl<P: Pass> WithSimd for Lowered<'_, P> {
    type Output = P::Output;

    fn with_simd<S: Simd>(self, simd: S) -> P::Output {
        let Self(convolution, pass) = self;
        if Winograd::suits(&convolution.geometry) {
            pass.run(Plan::new(simd, Winograd(convolution.geometry), convolution))
        } else {
            pass.run(Plan::new(simd, Im2col(convolution.geometry), convolution))
        }
    }
}

/// How the work is cut up. Lines are numbered through the whole batch.
struct Plan<'a, S, L> {
    simd: S,
    lowering: L,
    layout: Layout,
    geometry: Geometry,
    input: &'a [f32],
    kernel: &'a [f32],
    batch: usize,
    lines_per_image: usize,
    tiles_per_line: usize,
    images_per_part: usize,
    lines_per_band: usize,
    /// Workspaces that finished parts have released for later ones.
    workspaces: Mutex<Vec<[Vec<f32>; 2]>>,
}

impl<'a, S: Simd, L: Lowering> Plan<'a, S, L> {
    fn new(simd: S, lowering: L, convolution: Convolution<'a>) -> Self {
        let (Convolution { geometry, input, kernel, .. }, layout) =
            (convolution, lowering.layout());
        let batch = input.len() / geometry.input_length();
        let lines_per_image = geometry.output_height().div_ceil(layout.tile);
        let tiles_per_line = geometry.output_width().div_ceil(layout.tile);
        let terms = layout.terms * geometry.inputs * geometry.outputs;
        let images_per_part =
            batch.div_ceil(1 << (PART_BUDGET / terms).clamp(1, MAX_PARTS).ilog2());
        let tile = layout.terms * geometry.inputs + layout.groups * geometry.outputs;
        let lines = images_per_part * lines_per_image;
        let bands = lines.div_ceil(BAND.max(terms).div_ceil(tile * tiles_per_line));
        Self {
            simd,
            lowering,
            layout,
            geometry,
            input,
            kernel,
            batch,
            lines_per_image,
            tiles_per_line,
            images_per_part,
            lines_per_band: lines.div_ceil(bands),
            workspaces: Mutex::default(),
        }
    }

    fn parts(&self) -> usize {
        self.batch.div_ceil(self.images_per_part)
    }

    fn bands(&self, part: usize) -> impl Iterator<Item = Range<usize>> {
        let line =
            |part: usize| (part * self.images_per_part).min(self.batch) * self.lines_per_image;
        let (end, step) = (line(part + 1), self.lines_per_band);
        (line(part)..end).step_by(step).map(move |start| start..end.min(start + step))
    }

    /// The values of the output that a line covers.
    fn span(&self, line: usize) -> Range<usize> {
        let height = self.geometry.output_height();
        let top = line / self.lines_per_image * height;
        let row = |line: usize| top + height.min(line * self.layout.tile);
        let (line, length) =
            (line % self.lines_per_image, self.geometry.output_width() * self.geometry.outputs);
        row(line) * length..row(line + 1) * length
    }

    /// Two buffers for a band, at that many values for each tile, until [`Self::release`].
    fn workspace(&self, per_tile: [usize; 2]) -> [Vec<f32>; 2] {
        let left = self.workspaces.lock().expect("nothing panics under this lock").pop();
        left.unwrap_or_else(|| {
            per_tile.map(|it| zeros(self.lines_per_band * self.tiles_per_line * it))
        })
    }

    fn release(&self, workspace: [Vec<f32>; 2]) {
        self.workspaces.lock().expect("nothing panics under this lock").push(workspace);
    }

    /// The terms that one group sums over.
    fn depth(&self) -> usize {
        self.layout.terms / self.layout.groups * self.geometry.inputs
    }

    fn term_stride(&self) -> usize {
        row_stride(self.layout.terms * self.geometry.inputs + SLACK)
    }

    fn transform_inputs(&self, band: Range<usize>, terms: &mut [f32], scratch: &mut Vec<f32>) {
        let (stride, pitch) = (self.term_stride(), self.geometry.inputs);
        for (line, values) in band.zip(terms.chunks_mut(self.tiles_per_line * stride)) {
            let image = &self.input[line / self.lines_per_image * self.geometry.input_length()..];
            let (line, to) = (line % self.lines_per_image, Tiles { values, stride, pitch });
            using(
                self.simd,
                #[inline(always)]
                || self.lowering.input_transform(self.simd, image, line, to, scratch),
            );
        }
    }

    /// Fills `target`, which is panels × `groups` × `length`, with the products of the `factors`
    /// of each panel and group. Threads share those out if the parts are too few for them.
    fn multiply<'f>(
        &self,
        target: &mut [f32],
        [groups, length]: [usize; 2],
        adds: bool,
        factors: impl Fn(usize, usize) -> (Left<'f>, Right<'f>) + Sync,
    ) {
        let mut targets: Vec<_> = target.chunks_mut(length).enumerate().collect();
        // A group's panels have the same left factor, which then stays in the cache.
        targets.sort_by_key(|(index, _)| index % groups);
        let product = |(index, target): (usize, &mut [f32])| {
            let (left, right) = factors(index / groups, index % groups);
            multiply(self.simd, left, right, target, adds);
        };
        if self.parts() < 2 * rayon::current_num_threads() {
            targets.into_par_iter().for_each(product);
        } else {
            targets.into_iter().for_each(product);
        }
    }

    /// The products of the `index`th line of a band of that many `tiles`.
    fn products<'p>(
        &self,
        values: &'p [f32],
        [groups, tiles, width]: [usize; 3],
        index: usize,
    ) -> Products<'p> {
        let values = &values[index * self.tiles_per_line * width..];
        Products {
            values,
            width,
            group_stride: tiles * width,
            panel_stride: groups * tiles * width,
        }
    }
}

struct Forward<'a>(Epilogue<'a>);

impl Pass for Forward<'_> {
    type Output = (Vec<f32>, Vec<Sums>);

    fn run<S: Simd, L: Lowering>(self, plan: Plan<S, L>) -> Self::Output {
        let Plan { simd, geometry, layout: Layout { groups, .. }, .. } = plan;
        let kernel = transform_kernel(simd, &plan.lowering, plan.kernel, Over::Inputs);
        let (depth, stride) = (plan.depth(), plan.term_stride());
        let width = panel_width::<S>(geometry.outputs);
        let columns = groups * geometry.outputs.next_multiple_of(width);
        let part = |part: usize, output: &mut Uninit<'_>| {
            let [mut terms, mut products] = plan.workspace([stride, columns]);
            let (mut scratch, mut sums) = (Vec::new(), Sums::new(geometry.outputs));
            for band in plan.bands(part) {
                let tiles = band.len() * plan.tiles_per_line;
                plan.transform_inputs(band.clone(), &mut terms, &mut scratch);
                let products = &mut products[..tiles * columns];
                plan.multiply(products, [groups, tiles * width], false, |panel, group| {
                    let values = &kernel[(panel * groups + group) * depth * width..];
                    let left = Left { values: &terms[group * depth..], strides: [stride, 1] };
                    (left, Right { values, stride: width, depth, width })
                });
                for (index, span) in band.map(|line| plan.span(line)).enumerate() {
                    let from = plan.products(products, [groups, tiles, width], index);
                    let line = output.take(span.len());
                    using(
                        simd,
                        #[inline(always)]
                        || plan.lowering.output_transform(simd, from, line, &mut scratch),
                    );
                    self.0(span.start, line, &mut sums);
                }
            }
            plan.release([terms, products]);
            sums
        };
        let image = geometry.output_pixels() * geometry.outputs;
        build(plan.batch * image, [plan.parts(), plan.images_per_part * image], part)
    }
}

struct Backward<'a> {
    grad_output: GradOutput<'a>,
    grad_input: GradInput<'a>,
    grad_kernel: &'a mut [f32],
}

impl Pass for Backward<'_> {
    type Output = Vec<f32>;

    fn run<S: Simd, L: Lowering>(self, plan: Plan<S, L>) -> Vec<f32> {
        let Self { grad_output, grad_input, grad_kernel } = self;
        let Plan { simd, geometry, layout: Layout { terms: count, groups, .. }, .. } = plan;
        let (kernel, image_length) = match grad_input {
            GradInput::Skip => (Vec::new(), 0),
            GradInput::Compute(_) => (
                transform_kernel(simd, &plan.lowering, plan.kernel, Over::Outputs),
                geometry.input_length(),
            ),
        };
        let (depth, term_stride) = (plan.depth(), plan.term_stride());
        let [width, input_width] = [geometry.outputs, geometry.inputs].map(panel_width::<S>);
        let pitch = geometry.outputs.next_multiple_of(width);
        let stride = row_stride(groups * pitch);
        let input_columns =
            count * geometry.inputs.next_multiple_of(input_width) * image_length.min(1);
        let part = |part: usize, images: &mut Uninit<'_>| {
            // The terms' gradients take the terms' place.
            let [mut terms, mut grad_products] =
                plan.workspace([term_stride.max(input_columns), stride]);
            let mut sum = zeros(groups * depth * pitch);
            let (mut grad_line, mut scratch, mut image) = (Vec::new(), Vec::new(), &mut [][..]);
            for (number, band) in plan.bands(part).enumerate() {
                let tiles = band.len() * plan.tiles_per_line;
                let rows = grad_products.chunks_mut(plan.tiles_per_line * stride);
                for (span, values) in band.clone().map(|line| plan.span(line)).zip(rows) {
                    grad_line.resize(span.len(), 0.0);
                    grad_output(span.start, &mut grad_line);
                    let to = Tiles { values, stride, pitch };
                    using(
                        simd,
                        #[inline(always)]
                        || {
                            plan.lowering.output_transform_backward(
                                simd,
                                &grad_line,
                                to,
                                &mut scratch,
                            )
                        },
                    );
                }
                plan.transform_inputs(band.clone(), &mut terms, &mut scratch);
                plan.multiply(&mut sum, [groups, depth * width], number > 0, |panel, group| {
                    let left = Left { values: &terms[group * depth..], strides: [1, term_stride] };
                    let values = &grad_products[group * pitch + panel * width..];
                    (left, Right { values, stride, depth: tiles, width })
                });
                let GradInput::Compute(accumulated) = grad_input else { continue };

                let (depth, width) = (geometry.outputs, input_width);
                let products = &mut terms[..tiles * input_columns];
                plan.multiply(products, [count, tiles * width], false, |panel, term| {
                    let group = term * groups / count;
                    let left =
                        Left { values: &grad_products[group * pitch..], strides: [stride, 1] };
                    let values = &kernel[(panel * count + term) * depth * width..];
                    (left, Right { values, stride: width, depth, width })
                });
                for (index, line) in band.enumerate() {
                    let (number, line) = (line / plan.lines_per_image, line % plan.lines_per_image);
                    if line == 0 {
                        image = images.take(image_length);
                        if let Some(accumulated) = accumulated {
                            image.copy_from_slice(
                                &accumulated[number * image_length..][..image_length],
                            );
                        }
                    }
                    let from = plan.products(products, [count, tiles, width], index);
                    using(
                        simd,
                        #[inline(always)]
                        || {
                            plan.lowering.input_transform_backward(
                                simd,
                                from,
                                line,
                                image,
                                &mut scratch,
                            )
                        },
                    );
                }
            }
            plan.release([terms, grad_products]);
            sum
        };
        let parts = [plan.parts(), plan.images_per_part * image_length];
        let (grad_input, sums) = build(plan.batch * image_length, parts, part);
        transform_kernel_backward(simd, &plan.lowering, &total(sums), grad_kernel);
        grad_input
    }
}

/// The sum of the parts, added in their order.
fn total(mut parts: Vec<Vec<f32>>) -> Vec<f32> {
    const PIECE: usize = 4096;
    let mut total = parts.remove(0);
    total.par_chunks_mut(PIECE).enumerate().for_each(|(piece, total)| {
        for part in &parts {
            total.iter_mut().zip(&part[piece * PIECE..]).for_each(|(total, part)| *total += part);
        }
    });
    total
}
