//! Moving numbers between host and device. Every read goes through here, and no step makes one.

use burn::tensor::{DType, Device, Tensor, TensorData};

/// The device failed to carry out its work; the text is its own account.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(pub String);

/// `values` as a tensor on `device`.
pub fn upload(values: &[f32], device: &Device) -> Tensor<1> {
    Tensor::from_data(TensorData::new(values.to_vec(), [values.len()]), device)
}

/// The tensor in f32. One that is so already stays as it is.
pub fn widen<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    if tensor.dtype() == DType::F32 { tensor } else { tensor.cast(DType::F32) }
}

/// Waits for the device. Asynchronous, because a browser's GPU cannot be read any other way.
#[expect(clippy::disallowed_methods, reason = "this is the one place that reads a device")]
pub async fn download<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, DeviceError> {
    let data =
        widen(tensor).into_data_async().await.map_err(|error| DeviceError(error.to_string()))?;
    data.try_into_vec().map_err(|error| DeviceError(error.to_string()))
}
