//! Moving numbers between host and device. Every read goes through here, and no step makes one.

use burn::tensor::{Device, Tensor, TensorData};

use crate::{Error, Result};

pub(crate) fn upload(values: &[f32], device: &Device) -> Tensor<1> {
    Tensor::from_data(TensorData::new(values.to_vec(), [values.len()]), device)
}

/// Waits for the device. Asynchronous, because a browser's GPU cannot be read any other way.
#[expect(clippy::disallowed_methods, reason = "this is the one place that reads a device")]
pub(crate) async fn download<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>> {
    let data = tensor.into_data_async().await.map_err(|error| Error::Device(error.to_string()))?;
    data.try_into_vec().map_err(|error| Error::Device(error.to_string()))
}
