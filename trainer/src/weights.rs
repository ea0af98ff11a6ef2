//! Weights files: safetensors, read and written, and PyTorch's checkpoints, read.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flatlab_shared::network::{Array, Model, StateDict};
use half::{bf16, f16};
use pytorch_reader::{DType, PytorchError, PytorchReader};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use crate::failure::OrRefuse;

const MAX_BYTES: u64 = 8 << 30;
/// The first tensor of a ResNet, and of a VGG. What stands before it in a name is a wrapper's prefix.
const STEMS: [&str; 2] = ["conv1.weight", "features.0.weight"];

/// Reads a `.safetensors`, `.pt` or `.pth` file. A pickle is parsed; nothing in it is run.
pub fn read_model(path: &Path) -> Result<Model> {
    let read = || -> Result<Model> {
        ensure!(fs::metadata(path)?.len() <= MAX_BYTES, "the limit on a weights file is 8 GiB");
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let tensors = match extension.to_str() {
            Some("safetensors") => decode(&fs::read(path)?)?,
            Some("pt" | "pth" | "th" | "bin" | "ckpt" | "tar") => read_pytorch(path)?,
            _ => bail!("expected a run folder, or a file ending in .safetensors, .pt or .pth"),
        };
        Ok(Model::from_state_dict(unwrap_names(tensors)?)?)
    };
    read().or_refuse(|| format!("cannot use {}", path.display()))
}

/// SHA-256 of the model's values, whatever file they came from.
pub fn digest(model: &Model) -> String {
    let mut hash = Sha256::new();
    for array in model.to_state_dict().values() {
        hash.update(bytemuck::cast_slice(&array.values));
    }
    hex::encode(hash.finalize())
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

fn read_pytorch(path: &Path) -> Result<StateDict> {
    let tensors = match PytorchReader::new(path) {
        // The reader also stops at sound objects that it does not know, such as a `defaultdict`.
        Err(PytorchError::Pickle(cause)) => bail!(
            "it is damaged, or holds objects that cannot be read here ({cause})\n  \
             Save the weights alone, with torch.save(model.state_dict(), …)."
        ),
        reader => reader?.into_tensors(),
    };
    // As f32s. A view may claim far more values than the file stores.
    let values = tensors.values().map(|it| it.num_elements() as u64);
    let bytes = values.fold(0, u64::saturating_add).saturating_mul(4);
    ensure!(bytes <= MAX_BYTES, "its tensors claim {bytes} bytes; the limit is 8 GiB");
    let mut arrays = StateDict::new();
    for (name, tensor) in tensors {
        let dtype = match tensor.dtype() {
            DType::F64 => Dtype::F64,
            DType::F32 => Dtype::F32,
            DType::F16 => Dtype::F16,
            DType::BF16 => Dtype::BF16,
            DType::I64 => Dtype::I64,
            // Checkpoints hold other things too, such as a generator's state. A weight that is
            // passed over here is reported as missing.
            _ => continue,
        };
        let array = to_array(&name, dtype, tensor.shape(), &tensor.read()?)?;
        arrays.insert(name, array);
    }
    Ok(arrays)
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

fn to_array(name: &str, dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Result<Array> {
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
