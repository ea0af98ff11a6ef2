//! The GPU twin of batch gathering.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::output;
use crate::gather::{Gather, PICK_WORDS, batch_shape};
use crate::image::CHANNELS;

impl Gather for CubeBackend {
    fn gather_images(
        pixels: CubeTensor,
        picks: CubeTensor,
        table: CubeTensor,
        side: usize,
    ) -> CubeTensor {
        let (batch, count, dim) = output(&table, batch_shape(&picks.shape(), side));
        gather_kernel::launch(
            &batch.client,
            count,
            dim,
            pixels.into_tensor_arg(),
            into_contiguous(picks).into_tensor_arg(),
            table.into_tensor_arg(),
            batch.clone().into_tensor_arg(),
            side,
        );
        batch
    }
}

#[cube(launch)]
fn gather_kernel(
    pixels: &Tensor<u32>,
    picks: &Tensor<i32>,
    table: &Tensor<f32>,
    batch: &mut Tensor<f32>,
    #[comptime] length: usize,
) {
    if ABSOLUTE_POS >= batch.len() {
        terminate!();
    }
    let side = comptime![length as i32];
    let pick = ABSOLUTE_POS / comptime![CHANNELS * length * length] * PICK_WORDS;
    let channel = ABSOLUTE_POS % CHANNELS;
    let column = i32::cast_from(ABSOLUTE_POS / CHANNELS % length);
    let x = picks[pick + 1] + select(picks[pick + 3] == 1, side - 1 - column, column);
    let y = picks[pick + 2] + i32::cast_from(ABSOLUTE_POS / CHANNELS / length % length);
    let mut byte = 0u32;
    if x >= 0 && x < side && y >= 0 && y < side {
        let image_channel = usize::cast_from(picks[pick]) * CHANNELS + channel;
        let at = image_channel * length * length + usize::cast_from(y * side + x);
        byte = (pixels[at / 4] >> u32::cast_from(at % 4 * 8)) & 255;
    }
    batch[ABSOLUTE_POS] = table[channel * 256 + usize::cast_from(byte)];
}
