//! Weights as safetensors, under PyTorch's names.

use std::collections::HashMap;

use anyhow::{Result, bail};
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::{Array, StateDict, Structure};
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::config::Config;
use super::layout::FORMAT;

const RECORD_KEY: &str = "flatlab_reading";

/// What a run's model file says of its forward pass, beyond its tensors.
#[derive(Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The pixels along a side of its inputs.
    pub image_size: usize,
    /// How pixels become inputs.
    pub normalisation: Normalisation,
    /// Where it departs from the usual structure.
    pub structure: Structure,
    /// What it was trained on.
    pub data: DataRecord,
}

/// How a run's images were decoded and labelled.
#[derive(Serialize, Deserialize)]
pub struct DataRecord {
    /// See [`Config::data_digest`]. A file leaves it out, so that equal models have equal bytes.
    #[serde(skip)]
    pub digest: String,
    /// In the order of the logits.
    pub class_names: Vec<String>,
    /// See [`Config::bit_depth`].
    pub bit_depth: Option<usize>,
    /// See [`Config::ignore_exif`].
    pub ignore_exif: bool,
}

impl Record {
    /// That of the run with these settings.
    pub fn of(run: &Config) -> Self {
        let (normalisation, structure) = (run.normalisation, run.structure);
        let data = DataRecord {
            digest: run.data_digest.clone(),
            class_names: run.class_names.clone(),
            bit_depth: run.bit_depth,
            ignore_exif: run.ignore_exif,
        };
        Self { format: FORMAT, image_size: run.side(), normalisation, structure, data }
    }

    /// The one in the metadata of a safetensors file, if it has one.
    pub fn decode(bytes: &[u8]) -> Result<Option<Self>> {
        let (_, header) = SafeTensors::read_metadata(bytes)?;
        let Some(text) = header.metadata().as_ref().and_then(|it| it.get(RECORD_KEY)) else {
            return Ok(None);
        };
        let value: serde_json::Value = serde_json::from_str(text)?;
        flatlab_shared::check_format(value["format"].as_u64().unwrap_or(0), FORMAT)?;
        Ok(Some(serde_json::from_value(value)?))
    }
}

/// The model file of `run`. One that an earlier release began has no [`Record`], and keeps its bytes.
pub fn encode_model(tensors: &StateDict, run: &Config) -> Result<Vec<u8>> {
    let metadata = match run.took_data_as_stored() {
        true => ("flatlab_format", FORMAT.to_string()),
        false => (RECORD_KEY, serde_json::to_string(&Record::of(run))?),
    };
    encode(tensors.iter().map(|(name, array)| (name.clone(), array)), metadata)
}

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
        Dtype::I32 => each(bytes, |it| i32::from_le_bytes(it) as f32),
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
