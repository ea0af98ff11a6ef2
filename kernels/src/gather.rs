//! Cuts a batch out of a data set in one pass: select, crop, mirror and normalise.

use burn::backend::flex::FlexTensor;
use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, Flex, backend_extension};
use burn::tensor::{DType, Device, Int, Shape, Tensor, TensorData};

use crate::image::{CHANNELS, IMAGE_BYTES, Pick, SIDE};

/// A packed pick is its index, its corner's x and y, and 1 if it is mirrored.
pub(crate) const PICK_WORDS: usize = 4;

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Gather: Backend {
    fn gather_images(
        pixels: IntTensor<Self>,
        picks: IntTensor<Self>,
        table: FloatTensor<Self>,
    ) -> FloatTensor<Self>;
}

pub(crate) fn batch_shape(picks: &Shape) -> Shape {
    Shape::new([picks[0], SIDE, SIDE, CHANNELS])
}

impl Gather for Flex {
    fn gather_images(pixels: FlexTensor, picks: FlexTensor, table: FlexTensor) -> FlexTensor {
        let shape = batch_shape(picks.layout().shape());
        let (picks, table) = (picks.to_contiguous(), table.storage::<f32>());
        let inside = |at: i32| usize::try_from(at).ok().filter(|&at| at < SIDE);
        let mut batch = Vec::with_capacity(shape.num_elements());
        for &[index, left, top, mirrored] in &picks.storage::<i32>().as_chunks().0[..shape[0]] {
            let image = &pixels.bytes()[index as usize * IMAGE_BYTES..][..IMAGE_BYTES];
            for (y, x) in (0..SIDE as i32).flat_map(|y| (0..SIDE as i32).map(move |x| (y, x))) {
                let x = if mirrored == 1 { SIDE as i32 - 1 - x } else { x };
                let source = inside(top + y).zip(inside(left + x));
                batch.extend((0..CHANNELS).map(|channel| {
                    let byte = source.map_or(0, |(y, x)| image[(channel * SIDE + y) * SIDE + x]);
                    table[channel * 256 + usize::from(byte)]
                }));
            }
        }
        FlexTensor::from_data(TensorData::new(batch, shape))
    }
}

/// Four bytes to a word, since not every GPU can address single bytes.
pub fn pack_pixels(pixels: &[u8], device: &Device) -> Tensor<1, Int> {
    let words: Vec<i32> = pixels.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it)).collect();
    let shape = [words.len()];
    Tensor::from_data(TensorData::new(words, shape), (device, DType::I32))
}

/// `picks` as the rows that [`images`] reads.
pub fn pack_picks(picks: &[Pick], device: &Device) -> Tensor<2, Int> {
    let pack = |it: &Pick| [it.index as i32, it.corner[0], it.corner[1], i32::from(it.mirrored)];
    let words = TensorData::new(picks.iter().flat_map(pack).collect(), [picks.len(), PICK_WORDS]);
    Tensor::from_data(words, (device, DType::I32))
}

/// The picked images, each byte looked up in its channel's part of `table`.
pub fn images(pixels: Tensor<1, Int>, picks: Tensor<2, Int>, table: Tensor<1>) -> Tensor<4> {
    Tensor::from_dispatch(Dispatch::gather_images(
        pixels.into_dispatch(),
        picks.into_dispatch(),
        table.into_dispatch(),
    ))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use burn::tensor::s;

    use super::*;
    use crate::test_device::{device, values};
    use crate::transfer::upload;

    #[test]
    fn a_batch_equals_padding_then_cropping_mirroring_and_normalising() {
        let pixels: Vec<u8> = (0..3 * IMAGE_BYTES).map(|i| (i * 37 + i / 251) as u8).collect();
        let (mean, std) = ([0.5, 0.4, 0.3], [0.2, 0.25, 0.5]);
        let picks =
            [(1, [0, 0], false), (2, [-4, 3], false), (0, [4, -1], true), (2, [0, 0], true)]
                .map(|(index, corner, mirrored)| Pick { index, corner, mirrored });

        let cpu = Device::flex();
        let floats: Vec<f32> = pixels.iter().map(|&pixel| f32::from(pixel) / 255.0).collect();
        let padded = Tensor::<4>::zeros([3, 3, 40, 40], &cpu)
            .slice_assign(s![.., .., 4..36, 4..36], upload(&floats, &cpu).reshape([3, 3, 32, 32]));
        let per_channel = |it: [f64; 3]| upload(&it.map(|v| v as f32), &cpu).reshape([1, 3, 1, 1]);
        let expected = picks[1..].iter().flat_map(|pick| {
            let [x, y] = pick.corner.map(|at| (at + 4) as usize);
            let crop = padded.clone().narrow(0, pick.index, 1).narrow(2, y, 32).narrow(3, x, 32);
            let crop = if pick.mirrored { crop.flip([3]) } else { crop };
            let crop = (crop - per_channel(mean)) / per_channel(std);
            values(crop.permute([0, 2, 3, 1]))
        });

        let input = |at: usize| ((at % 256) as f64 / 255.0 - mean[at / 256]) / std[at / 256];
        let table: Vec<f32> = (0..CHANNELS * 256).map(|at| input(at) as f32).collect();
        let picks = pack_picks(&picks, &device()).slice_dim(0, 1..4);
        let batch =
            values(images(pack_pixels(&pixels, &device()), picks, upload(&table, &device())));
        assert_abs_diff_eq!(batch[..], expected.collect::<Vec<_>>()[..], epsilon = 1e-5);
    }
}
