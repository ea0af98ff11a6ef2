//! Weights as safetensors, under PyTorch's names.

use std::collections::HashMap;

use anyhow::{Result, bail};
use flatlab_shared::network::{Array, StateDict};
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

/// SHA-256 of a model's values, given its `tensors` as a run saves them.
pub fn digest(tensors: &StateDict) -> String {
    let mut hash = Sha256::new();
    for array in tensors.values() {
        hash.update(bytemuck::cast_slice(&array.values));
    }
    hex::encode(hash.finalize())
}

/// The tensors of a safetensors file.
pub fn decode(bytes: &[u8]) -> Result<StateDict> {
    let file = match SafeTensors::deserialize(bytes) {
        Ok(file) => file,
        Err(cause) => bail!("it is cut off, or not a safetensors file ({cause})"),
    };
    let convert = |(name, view): (&str, TensorView<'_>)| {
        Ok((name.to_owned(), to_array(name, view.dtype(), view.shape(), view.data())?))
    };
    file.iter().map(convert).collect()
}

/// The tensor called `name`, from its little-endian `bytes`.
pub fn to_array(name: &str, dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Result<Array> {
    fn each<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes.as_chunks().0.iter().map(|&chunk| convert(chunk)).collect()
    }
    let values = match dtype {
        Dtype::F64 => each(bytes, |it| f64::from_le_bytes(it) as f32),
        Dtype::F32 => each(bytes, f32::from_le_bytes),
        Dtype::F16 => each(bytes, |it| f16::from_le_bytes(it).to_f32()),
        Dtype::BF16 => each(bytes, |it| bf16::from_le_bytes(it).to_f32()),
        Dtype::I64 => each(bytes, |it| i64::from_le_bytes(it) as f32),
        other => bail!("`{name}` has type {other:?}, but weights must be floating-point"),
    };
    Ok(Array { shape: shape.to_vec(), values })
}

/// A safetensors file with one metadata entry; with more, their order would vary between runs.
pub fn encode<'a>(
    tensors: impl IntoIterator<Item = (String, &'a Array)>,
    metadata: (&str, String),
) -> Result<Vec<u8>> {
    let tensors: Vec<(String, &Array)> = tensors.into_iter().collect();
    let counts: Vec<[i64; 1]> = tensors
        .iter()
        .map(|(_, it)| [it.values.first().map_or(0, |&count| count as i64)])
        .collect();
    let mut views = Vec::new();
    for ((name, array), count) in tensors.iter().zip(&counts) {
        let (dtype, bytes) = if name.ends_with("num_batches_tracked") {
            (Dtype::I64, bytemuck::cast_slice(count))
        } else {
            (Dtype::F32, bytemuck::cast_slice(&array.values))
        };
        views.push((name, TensorView::new(dtype, array.shape.clone(), bytes)?));
    }
    Ok(safetensors::serialize(views, Some(HashMap::from([(metadata.0.into(), metadata.1)])))?)
}
