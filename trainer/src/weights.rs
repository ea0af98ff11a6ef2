//! A user's weights file: safetensors, or a PyTorch checkpoint.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flatlab_results::refusal::OrRefuse;
use flatlab_results::stored::weights::{decode, to_array};
use flatlab_shared::network::{Model, StateDict, unwrap_names};
use pytorch_reader::{DType, PytorchError, PytorchReader};
use safetensors::Dtype;

const MAX_BYTES: u64 = 8 << 30;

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
