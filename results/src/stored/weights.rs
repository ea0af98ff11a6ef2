//! Weights as safetensors, under PyTorch's names.

use std::collections::HashMap;

use anyhow::{Result, bail};
use flatlab_shared::network::{Array, Model, StateDict};
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

/// The first tensor of a ResNet, and of a VGG. What stands before it in a name is a wrapper's prefix.
const STEMS: [&str; 2] = ["conv1.weight", "features.0.weight"];

/// SHA-256 of the model's values, whatever file they came from.
pub fn digest(model: &Model) -> String {
    let mut hash = Sha256::new();
    for array in model.to_state_dict().values() {
        hash.update(bytemuck::cast_slice(&array.values));
    }
    hex::encode(hash.finalize())
}

/// The network among `tensors`, whatever wrapper they were saved in.
pub fn model_of(tensors: StateDict) -> Result<Model> {
    Ok(Model::from_state_dict(unwrap_names(tensors)?)?)
}

/// Keeps the tensors under the network's prefix (`module.`, `state_dict.`, …), without that prefix.
fn unwrap_names(tensors: StateDict) -> Result<StateDict> {
    let stem = STEMS.into_iter().find(|stem| tensors.keys().any(|name| name.ends_with(stem)));
    let prefixes = tensors.keys().filter_map(|name| name.strip_suffix(stem?));
    let prefix = match prefixes.filter(|prefix| !prefix.contains("layer")).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [prefix] => prefix.to_owned(),
        ref several => bail!(
            "it holds several networks, under {several:?}\n  Save the one that you mean alone."
        ),
    };
    let strip = |(name, array): (String, Array)| Some((name.strip_prefix(&prefix)?.into(), array));
    Ok(tensors.into_iter().filter_map(strip).collect())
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
    let counts: Vec<[i64; 1]> = tensors.iter().map(|(_, it)| [it.values[0] as i64]).collect();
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
