//! CIFAR's Python layout. The pickle is parsed as data: the functions that it names are never called.

use anyhow::{Context, Result, bail, ensure};
use flatlab_kernels::image::IMAGE_BYTES;
use serde_pickle::{DeOptions, HashableValue, Value};

/// The pixels under `data`, and the labels under `label_key`.
pub(super) fn decode(bytes: &[u8], label_key: &str) -> Result<(Vec<u8>, Vec<i64>)> {
    // With these options an object stands as the tuple that it would have been built from.
    let options = DeOptions::new().replace_unresolved_globals().keep_restore_state();
    let value =
        serde_pickle::value_from_slice(bytes, options).context("it is cut off, or not a pickle")?;
    let Value::Dict(mut entries) = value else { bail!("it does not hold CIFAR's dictionary") };
    // Python 2 wrote its keys as bytes.
    let mut take = |key: &str| {
        let keys = [HashableValue::Bytes(key.into()), HashableValue::String(key.into())];
        keys.iter().find_map(|it| entries.remove(it)).with_context(|| format!("it has no `{key}`"))
    };
    let labels: Vec<i64> = serde_pickle::from_value(take(label_key)?).with_context(|| {
        format!("`{label_key}` is not a plain list of integers; save it with .tolist()")
    })?;
    let (shape, by_column, pixels) = array(take("data")?).context("`data` is not a NumPy array")?;
    ensure!(
        shape == [labels.len(), IMAGE_BYTES] && pixels.len() == labels.len() * IMAGE_BYTES,
        "{0} labels need `data` to be uint8 of shape [{0}, {IMAGE_BYTES}], but it has shape {shape:?} and {1} bytes",
        labels.len(),
        pixels.len()
    );
    if !by_column {
        return Ok((pixels, labels));
    }
    let at = |index: usize| pixels[index % IMAGE_BYTES * labels.len() + index / IMAGE_BYTES];
    Ok(((0..pixels.len()).map(at).collect(), labels))
}

/// An `ndarray`'s shape, whether it is stored column by column, and its bytes.
fn array(value: Value) -> Option<(Vec<usize>, bool, Vec<u8>)> {
    let Value::Tuple(mut parts) = value else { return None };
    let (shape, by_column, bytes) = match &mut parts[..] {
        // The state for `ndarray.__setstate__`, up to protocol 4.
        [_version, shape, _dtype, Value::Bool(fortran), Value::Bytes(bytes)] => {
            (shape, *fortran, bytes)
        }
        // The arguments for NumPy's `_frombuffer`, from protocol 5.
        [Value::Bytes(bytes), _dtype, shape, Value::String(order), ..] => {
            (shape, order == "F", bytes)
        }
        _ => return None,
    };
    Some((serde_pickle::from_value(shape.clone()).ok()?, by_column, std::mem::take(bytes)))
}
