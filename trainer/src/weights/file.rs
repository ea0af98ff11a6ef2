//! The tensors of a safetensors or PyTorch file, which is known by its first bytes.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flatlab_results::stored::weights::{Record, to_array};
use flatlab_shared::network::{Array, StateDict};
use pytorch_reader::{DType, PytorchError, PytorchReader};
use safetensors::{Dtype, SafeTensors};

const MAX_BYTES: u64 = 8 << 30;

/// A file whose tensors are named, and not yet decoded.
pub(super) enum TensorFile {
    Safetensors(Vec<u8>),
    Pytorch(PytorchReader),
}

impl TensorFile {
    /// A pickle is parsed; nothing in it is run.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let (file, mut opening) = (File::open(path)?, Vec::new());
        ensure!(file.metadata()?.len() <= MAX_BYTES, "the limit on a weights file is 8 GiB");
        file.take(9).read_to_end(&mut opening)?;
        // The length of a header, as a little-endian u64, and the first byte of its JSON.
        if matches!(opening[..], [_, _, _, _, 0, 0, 0, 0, b'{']) {
            return Ok(Self::Safetensors(fs::read(path)?));
        }
        let reader = match PytorchReader::new(path) {
            Ok(reader) => reader,
            // The reader also stops at sound objects that it does not know, such as a `defaultdict`.
            Err(PytorchError::Pickle(cause)) => bail!(
                "it is damaged, or holds objects that cannot be read here ({cause})\n  \
                 Save the weights alone, with torch.save(model.state_dict(), …)."
            ),
            Err(cause) => {
                bail!("it is cut off, or neither a safetensors file nor PyTorch's ({cause})")
            }
        };
        // As f32s. A view may claim far more values than the file stores.
        let values = reader.tensors().values().map(|it| it.num_elements() as u64);
        let bytes = values.fold(0, u64::saturating_add).saturating_mul(4);
        ensure!(bytes <= MAX_BYTES, "its tensors claim {bytes} bytes; the limit is 8 GiB");
        Ok(Self::Pytorch(reader))
    }

    /// Every tensor's name, in order.
    pub(super) fn names(&self) -> Result<Vec<String>> {
        let mut names: Vec<String> = match self {
            Self::Safetensors(bytes) => parse(bytes)?.names().into_iter().map(Into::into).collect(),
            Self::Pytorch(reader) => reader.keys(),
        };
        names.sort_unstable();
        Ok(names)
    }

    /// The tensors of these `names`, which lose their common `prefix`.
    pub(super) fn read(&self, prefix: &str, names: &[&str]) -> Result<StateDict> {
        let each = |array: &dyn Fn(&str) -> Result<Array>| {
            names.iter().map(|name| Ok((name[prefix.len()..].to_owned(), array(name)?))).collect()
        };
        match self {
            Self::Safetensors(bytes) => {
                let file = parse(bytes)?;
                each(&|name| {
                    let view = file.tensor(name)?;
                    to_array(name, view.dtype(), view.shape(), view.data())
                })
            }
            Self::Pytorch(reader) => each(&|name| {
                let tensor = &reader.tensors()[name];
                to_array(name, dtype(tensor.dtype()), tensor.shape(), &tensor.read()?)
            }),
        }
    }

    /// What flatlab wrote beside the tensors, if it wrote them.
    pub(super) fn record(&self) -> Result<Option<Record>> {
        match self {
            Self::Safetensors(bytes) => Record::decode(bytes),
            Self::Pytorch(_) => Ok(None),
        }
    }
}

fn parse(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    SafeTensors::deserialize(bytes).or_else(|cause| bail!("it is cut off, or damaged ({cause})"))
}

fn dtype(dtype: DType) -> Dtype {
    match dtype {
        DType::F64 => Dtype::F64,
        DType::F32 => Dtype::F32,
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::I64 => Dtype::I64,
        DType::I32 => Dtype::I32,
        DType::I16 => Dtype::I16,
        DType::I8 => Dtype::I8,
        DType::U64 => Dtype::U64,
        DType::U32 => Dtype::U32,
        DType::U16 => Dtype::U16,
        DType::U8 => Dtype::U8,
        DType::Bool => Dtype::BOOL,
    }
}
