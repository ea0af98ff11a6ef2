//! From f32 to the type in which feature maps are stored.
//!
//! Vulkan lets a cast to f16 round either way. One that rounds toward zero shrinks every value, and
//! turns an overflow into 65,504, which nothing would notice. So values are rounded while they are
//! still f32, and the cast has nothing left to decide.

use burn::backend::TensorMetadata;
pub(super) use burn::backend::cubecl::dtype_to_elem_type as elem_type;
use burn::tensor::{DType, Shape};
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{buffer, grid};

/// The bits of 65,520, the least magnitude whose nearest f16 is infinite.
const OVERFLOW: u32 = 0x477F_F000;
const INFINITY: u32 = 0x7F80_0000;
const SIGN: u32 = 0x8000_0000;
/// The last 13 bits of an f32, which an f16 lacks.
const DROPPED: u32 = 0x1FFF;

/// The type of a layer's feature maps and packed kernel.
pub(super) fn stored_type(half: bool) -> DType {
    if half { DType::F16 } else { DType::F32 }
}

/// An uninitialised tensor of that type, on the device of `like`.
pub(super) fn empty_of(dtype: DType, like: &CubeTensor, shape: impl Into<Shape>) -> CubeTensor {
    empty_device_contiguous_dtype(like.client.clone(), like.device.clone(), shape.into(), dtype)
}

/// How many of that many `channels` a thread handles at once.
pub(super) fn vector_size(channels: usize) -> usize {
    if channels.is_multiple_of(4) { 4 } else { 1 }
}

/// The nearest f16, with ties to even. What is too large becomes infinite, and NaN stays so.
#[cube]
fn nearest_half<N: Size>(value: Vector<f32, N>) -> Vector<f32, N> {
    let bits = Vector::<u32, N>::reinterpret(value);
    let magnitude = bits & Vector::new(comptime![!SIGN]);
    let odd = (magnitude >> Vector::new(13u32)) & Vector::new(1u32);
    let rounded =
        (magnitude + Vector::new(comptime![DROPPED / 2]) + odd) & Vector::new(comptime![!DROPPED]);
    let beyond = magnitude.max(Vector::new(INFINITY));
    let chosen = select_many(magnitude.less_than(&Vector::new(OVERFLOW)), rounded, beyond);
    Vector::<f32, N>::reinterpret(chosen | (bits & Vector::new(SIGN)))
}

/// The value that an `F` will hold.
#[cube]
pub(super) fn rounded<F: Float, N: Size>(value: Vector<f32, N>) -> Vector<f32, N> {
    let bytes = F::size().comptime();
    if comptime![bytes == 2] { nearest_half(value) } else { value }
}

/// Every cast from f32 goes through this, or through [`rounded`].
#[cube]
pub(super) fn stored<F: Float, N: Size>(value: Vector<f32, N>) -> Vector<F, N> {
    Vector::cast_from(rounded::<F, N>(value))
}

/// The tensor in the layer's type, which is f16 if `half`.
pub(super) fn as_stored(tensor: CubeTensor, half: bool) -> CubeTensor {
    if !half || tensor.dtype == DType::F16 {
        return burn_cubecl::kernel::into_contiguous(tensor);
    }
    let (result, length) =
        (empty_of(DType::F16, &tensor, tensor.shape()), tensor.meta.num_elements());
    let size = vector_size(length);
    let (count, dim) = grid(&tensor, length / size);
    let [from, to] = [&tensor, &result].map(buffer);
    to_half::launch(&tensor.client, count, dim, size, from, to, length / size);
    result
}

#[cube(launch)]
fn to_half<N: Size>(input: &[Vector<f32, N>], result: &mut [Vector<half::f16, N>], length: usize) {
    if ABSOLUTE_POS < length {
        result[ABSOLUTE_POS] = stored::<half::f16, N>(input[ABSOLUTE_POS]);
    }
}

#[cfg(test)]
mod tests {
    use burn::backend::DispatchDevice;
    use burn::backend::ops::FloatTensorOps;
    use burn::tensor::TensorData;
    use burn_cubecl::CubeBackend;
    use burn_cubecl::ops::into_data_sync;
    use half::f16;

    use super::*;
    use crate::counter::Key;
    use crate::gpu::empty;
    use crate::test_device::device;

    #[cube(launch)]
    fn before_the_cast<N: Size>(input: &[Vector<f32, N>], result: &mut [Vector<f32, N>]) {
        if ABSOLUTE_POS < input.len() {
            result[ABSOLUTE_POS] = nearest_half(input[ABSOLUTE_POS]);
        }
    }

    #[test]
    fn a_value_is_rounded_and_overflows_before_the_driver_has_a_say() {
        let DispatchDevice::Cube(device) = device().as_dispatch().clone() else { return };
        let ties = [2049.0, 2051.0, -2049.0, 0.0];
        let edges = [65504.0, 65519.99, 65520.0, -65520.0, 1e9, f32::MAX, f32::NEG_INFINITY];
        let draws = Key::of_seed(0).normals(100).into_iter().map(|draw| 100.0 * draw);
        // NVIDIA's NaN has every bit set, and would carry into the sign.
        let nan = f32::from_bits(!SIGN);
        let given: Vec<f32> = [nan].into_iter().chain(ties).chain(edges).chain(draws).collect();
        let input =
            CubeBackend::float_from_data(TensorData::new(given.clone(), [given.len()]), &device);
        let (wide, (count, dim)) = (empty(&input, [given.len()]), grid(&input, given.len()));
        before_the_cast::launch(&input.client, count, dim, 4, buffer(&input), buffer(&wide));
        for result in [wide, as_stored(input, true)] {
            let found: Vec<f32> = into_data_sync(result).iter().collect();
            let expected: Vec<f32> = given.iter().map(|&it| f16::from_f32(it).to_f32()).collect();
            assert!(found[0].is_nan());
            assert_eq!(found[1..], expected[1..]);
        }
    }
}
