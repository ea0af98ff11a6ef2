//! CIFAR's Python layout. The pickle is parsed as data: the functions that it names are never called.

use std::thread;

use anyhow::{Context, Result, bail, ensure};
use flatlab_kernels::image::IMAGE_BYTES;
use serde_pickle::{DeOptions, HashableValue, Value};

/// CIFAR's own files have a handful. Python 3's protocol 2 adds a tuple for each image's name.
const MAX_CONTAINERS: usize = 200_000;
/// More than `serde_pickle` needs for a level of nesting, even if it is not optimised.
const STACK_PER_LEVEL: usize = 8 << 10;

/// The pixels under `data`, and the labels under `label_key`.
pub(super) fn decode(bytes: &[u8], label_key: &str) -> Result<(Vec<u8>, Vec<i64>)> {
    // `serde_pickle` recurses without a limit, so it gets a stack on which all containers could nest.
    let containers = count_containers(bytes);
    ensure!(
        containers <= MAX_CONTAINERS,
        "it holds {containers} lists, tuples and dictionaries; the limit is {MAX_CONTAINERS}"
    );
    let builder = thread::Builder::new().stack_size((containers + 256) * STACK_PER_LEVEL);
    thread::scope(|scope| {
        let parsing = builder.spawn_scoped(scope, || parse(bytes, label_key))?;
        parsing.join().unwrap_or_else(|_| bail!("it is not a sound pickle"))
    })
}

/// Counts the opcodes that build one, up to the pickle's end or its first fault.
fn count_containers(mut bytes: &[u8]) -> usize {
    let mut count = 0;
    while let Some((&opcode, rest)) = bytes.split_first().filter(|it| *it.0 != b'.') {
        count += usize::from(b"])}ltdio\x85\x86\x87\x8f\x91\x92".contains(&opcode));
        bytes = argument_length(opcode, rest).and_then(|it| rest.get(it..)).unwrap_or_default();
    }
    count
}

/// Of the argument with which `rest` starts, as Python's `pickletools` lists them.
fn argument_length(opcode: u8, rest: &[u8]) -> Option<usize> {
    let lines = |count| rest.split_inclusive(|&it| it == b'\n').take(count).map(<[u8]>::len).sum();
    let counted = |width: usize| {
        let length = rest.get(..width)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
        usize::try_from(length).ok()?.checked_add(width)
    };
    match opcode {
        b'K' | b'h' | b'q' | 0x80 => Some(1),
        b'M' => Some(2),
        b'J' | b'j' | b'r' => Some(4),
        b'G' | 0x95 => Some(8),
        b'F' | b'I' | b'L' | b'S' | b'V' | b'g' | b'p' => Some(lines(1)),
        b'c' | b'i' => Some(lines(2)),
        b'C' | b'U' | 0x8a | 0x8c => counted(1),
        b'B' | b'T' | b'X' | 0x8b => counted(4),
        0x8d | 0x8e | 0x96 => counted(8),
        _ => Some(0),
    }
}

fn parse(bytes: &[u8], label_key: &str) -> Result<(Vec<u8>, Vec<i64>)> {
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
