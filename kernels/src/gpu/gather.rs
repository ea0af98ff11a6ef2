//! The GPU twin of batch gathering.

use std::ops::Range;

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{buffer, output, part};
use crate::gather::{Gather, PICK_WORDS, batch_shape};
use crate::image::CHANNELS;

impl Gather for CubeBackend {
    fn gather_images(
        pixels: CubeTensor,
        held: Range<usize>,
        picks: CubeTensor,
        table: CubeTensor,
        side: usize,
    ) -> CubeTensor {
        let (batch, count, dim) = output(&table, batch_shape(&picks.shape(), side));
        gather_kernel::launch(
            &batch.client,
            count,
            dim,
            part(&pixels, batch.meta.num_elements() / 4),
            buffer(&picks),
            buffer(&table),
            buffer(&batch),
            held.start,
            held.end,
            side,
        );
        batch
    }
}

#[cube(launch)]
fn gather_kernel(
    pixels: &[u32],
    picks: &[i32],
    table: &[f32],
    batch: &mut [f32],
    first: usize,
    end: usize,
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
    let image = usize::cast_from(picks[pick]);
    let is_held = image >= first && image < end;
    let mut byte = 0u32;
    if is_held && x >= 0 && x < side && y >= 0 && y < side {
        let image_channel = (image - first) * CHANNELS + channel;
        let at = image_channel * length * length + usize::cast_from(y * side + x);
        byte = (pixels[at / 4] >> u32::cast_from(at % 4 * 8)) & 255;
    }
    batch[ABSOLUTE_POS] = select(is_held, table[channel * 256 + usize::cast_from(byte)], 0.0f32);
}
