//! Cuts a batch out of a data set in one pass: select, crop, mirror and normalise.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, Flex, backend_extension};
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use burn::tensor::{DType, Device, Int, Shape, Tensor, TensorData};

use crate::capacity::Capacity;
use crate::image::{CHANNELS, Pick, image_bytes};
use crate::layer::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};

/// A packed pick is its index, its corner's x and y, and 1 if it is mirrored.
pub(crate) const PICK_WORDS: usize = 4;

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Gather: Backend {
    /// The `pixels` are those of the images in `held`. Picks of any others come out as zeros.
    fn gather_images(
        pixels: IntTensor<Self>,
        held: Range<usize>,
        picks: IntTensor<Self>,
        table: FloatTensor<Self>,
        side: usize,
    ) -> FloatTensor<Self>;
}

pub(crate) fn batch_shape(picks: &Shape, side: usize) -> Shape {
    Shape::new([picks[0], side, side, CHANNELS])
}

impl Gather for Flex {
    fn gather_images(
        pixels: FlexTensor,
        held: Range<usize>,
        picks: FlexTensor,
        table: FlexTensor,
        side: usize,
    ) -> FlexTensor {
        let shape = batch_shape(picks.layout().shape(), side);
        let (picks, table) = (picks.to_contiguous(), table.storage::<f32>());
        let inside = |at: i32| usize::try_from(at).ok().filter(|&at| at < side);
        let mut batch = Vec::with_capacity(shape.num_elements());
        for &[index, left, top, mirrored] in &picks.storage::<i32>().as_chunks().0[..shape[0]] {
            if !held.contains(&(index as usize)) {
                batch.resize(batch.len() + image_bytes(side), 0.0);
                continue;
            }
            let start = (index as usize - held.start) * image_bytes(side);
            let image = &pixels.bytes()[start..][..image_bytes(side)];
            for (y, x) in (0..side as i32).flat_map(|y| (0..side as i32).map(move |x| (y, x))) {
                let x = if mirrored == 1 { side as i32 - 1 - x } else { x };
                let source = inside(top + y).zip(inside(left + x));
                batch.extend((0..CHANNELS).map(|channel| {
                    let byte = source.map_or(0, |(y, x)| image[(channel * side + y) * side + x]);
                    table[channel * 256 + usize::from(byte)]
                }));
            }
        }
        FlexTensor::from_data(TensorData::new(batch, shape))
    }
}

/// A data set's bytes on a device, in as many buffers as the limit on their size calls for.
#[derive(Clone, Debug)]
pub struct Pixels {
    /// Each with the images that it holds.
    parts: Vec<(Tensor<1, Int>, Range<usize>)>,
    side: usize,
}

impl Pixels {
    /// The `bytes` of one or more images of that `side`.
    pub fn new(bytes: &[u8], side: usize, device: &Device) -> Self {
        let limit = Capacity::of(device).and_then(|capacity| capacity.buffer.try_into().ok());
        Self::in_parts(bytes, side, limit.unwrap_or(usize::MAX), device)
    }

    fn in_parts(bytes: &[u8], side: usize, limit: usize, device: &Device) -> Self {
        let (length, count) = (image_bytes(side), bytes.len() / image_bytes(side));
        // Parts of even size stay clear of the limit, and so of the padding that an allocator adds.
        let each = count.div_ceil(count.div_ceil((limit / length).saturating_sub(1).max(1)));
        let part = |(index, bytes): (usize, &[u8])| {
            (pack_pixels(bytes, device), index * each..index * each + bytes.len() / length)
        };
        Self { parts: bytes.chunks(each * length).enumerate().map(part).collect(), side }
    }

    /// The picked images, each byte looked up in its channel's part of `table`.
    pub fn images(&self, picks: &Tensor<2, Int>, table: &Tensor<1>) -> Tensor<4> {
        let gather = |(pixels, held): (Tensor<1, Int>, Range<usize>)| {
            let (picks, table) = (picks.clone().into_dispatch(), table.clone().into_dispatch());
            let pixels = pixels.into_dispatch();
            Tensor::from_dispatch(Dispatch::gather_images(pixels, held, picks, table, self.side))
        };
        self.parts.iter().cloned().map(gather).reduce(Tensor::add).expect("there is an image")
    }
}

/// Four bytes to a word, since not every GPU can address single bytes.
fn pack_pixels(pixels: &[u8], device: &Device) -> Tensor<1, Int> {
    let (whole, rest) = pixels.as_chunks();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|at| *rest.get(at).unwrap_or(&0)));
    let words: Vec<i32> = whole.iter().copied().chain(last).map(i32::from_le_bytes).collect();
    let shape = [words.len()];
    Tensor::from_data(TensorData::new(words, shape), (device, DType::I32))
}

/// `picks` as the rows that [`Pixels::images`] reads.
pub fn pack_picks(picks: &[Pick], device: &Device) -> Tensor<2, Int> {
    let pack = |it: &Pick| [it.index as i32, it.corner[0], it.corner[1], i32::from(it.mirrored)];
    let words = TensorData::new(picks.iter().flat_map(pack).collect(), [picks.len(), PICK_WORDS]);
    Tensor::from_data(words, (device, DType::I32))
}

/// A `batch` at another `side`, as PyTorch's bilinear `interpolate` scales it.
pub fn scaled(batch: Tensor<4>, side: usize) -> Tensor<4> {
    if batch.dims()[1] == side {
        return batch;
    }
    let options = InterpolateOptions::new(InterpolateMode::Bilinear)
        .with_align_corners(false)
        .with_output_size([side; 2]);
    interpolate(batch.permute(TO_CHANNELS_FIRST), options).permute(TO_CHANNELS_LAST)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use burn::tensor::s;

    use super::*;
    use crate::test_device::{device, values};
    use crate::transfer::upload;

    #[test]
    fn a_batch_equals_padding_then_cropping_mirroring_and_normalising_however_the_data_is_split() {
        // At 7 pixels, the images' bytes do not fill the last word.
        [32, 7].into_iter().for_each(check_batch);
    }

    #[test]
    fn scaling_samples_between_the_centres_of_pixels() {
        let pixels = [0.0, 4.0, 8.0, 12.0].map(|it| [it, -it, 1.0]);
        let batch = upload(pixels.as_flattened(), &device()).reshape([1, 2, 2, 3]);
        // The new centres lie at −¼, ¼, ¾ and 1¼ of the way from one old centre to the other.
        let shares = [0.0, 0.25, 0.75, 1.0];
        let levels = shares.map(|y| shares.map(|x| 8.0 * y + 4.0 * x));
        let expected: Vec<f32> =
            levels.as_flattened().iter().flat_map(|&it| [it, -it, 1.0]).collect();
        assert_abs_diff_eq!(values(scaled(batch, 4))[..], expected[..], epsilon = 1e-5);
    }

    fn check_batch(side: usize) {
        let pixels: Vec<u8> =
            (0..3 * image_bytes(side)).map(|i| (i * 37 + i / 251) as u8).collect();
        let (mean, std) = ([0.5, 0.4, 0.3], [0.2, 0.25, 0.5]);
        let picks =
            [(1, [0, 0], false), (2, [-4, 3], false), (0, [4, -1], true), (2, [0, 0], true)]
                .map(|(index, corner, mirrored)| Pick { index, corner, mirrored });

        let cpu = Device::flex();
        let floats: Vec<f32> = pixels.iter().map(|&pixel| f32::from(pixel) / 255.0).collect();
        let padded = Tensor::<4>::zeros([3, 3, side + 8, side + 8], &cpu).slice_assign(
            s![.., .., 4..side + 4, 4..side + 4],
            upload(&floats, &cpu).reshape([3, 3, side, side]),
        );
        let per_channel = |it: [f64; 3]| upload(&it.map(|v| v as f32), &cpu).reshape([1, 3, 1, 1]);
        let expected = picks[1..].iter().flat_map(|pick| {
            let [x, y] = pick.corner.map(|at| (at + 4) as usize);
            let crop =
                padded.clone().narrow(0, pick.index, 1).narrow(2, y, side).narrow(3, x, side);
            let crop = if pick.mirrored { crop.flip([3]) } else { crop };
            let crop = (crop - per_channel(mean)) / per_channel(std);
            values(crop.permute([0, 2, 3, 1]))
        });

        let input = |at: usize| ((at % 256) as f64 / 255.0 - mean[at / 256]) / std[at / 256];
        let table: Vec<f32> = (0..CHANNELS * 256).map(|at| input(at) as f32).collect();
        let picks = pack_picks(&picks, &device()).slice_dim(0, 1..4);
        let (expected, table) = (expected.collect::<Vec<_>>(), upload(&table, &device()));
        for (room, parts) in [(100, 1), (3, 2), (2, 3)] {
            let limit = room * image_bytes(side);
            let pixels = Pixels::in_parts(&pixels, side, limit, &device());
            assert_eq!(pixels.parts.len(), parts);
            assert!(pixels.parts.iter().all(|(words, _)| 4 * words.dims()[0] <= limit));
            let batch = values(pixels.images(&picks, &table));
            assert_abs_diff_eq!(batch[..], expected[..], epsilon = 1e-5);
        }
    }
}
