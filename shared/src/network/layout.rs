//! The places of named tensors in a flat buffer.

use std::ops::Range;

use super::state_dict::{Array, StateDict};
use crate::{Error, Result, require};

/// One named tensor's place in a flat buffer.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Its name in a state dict.
    pub name: String,
    /// The length of each axis. The first counts a layer's filters or outputs.
    pub shape: Vec<usize>,
    /// Where its values lie, in row-major order.
    pub range: Range<usize>,
}

impl Slot {
    /// Puts a tensor after those in `slots`, and returns its place.
    pub fn append(slots: &mut Vec<Self>, name: String, shape: &[usize]) -> Range<usize> {
        let start = Self::end_of(slots);
        let range = start..start.saturating_add(shape.iter().product());
        slots.push(Self { name, shape: shape.to_vec(), range: range.clone() });
        range
    }

    pub(super) fn end_of(slots: &[Self]) -> usize {
        slots.last().map_or(0, |slot| slot.range.end)
    }

    /// Its name without the `weight` or `bias` that tells it from the rest of its layer.
    pub(crate) fn layer(&self) -> &str {
        let stem = ["weight", "bias"].iter().find_map(|part| self.name.strip_suffix(part));
        stem.and_then(|stem| stem.strip_suffix(['.', '_'])).unwrap_or(&self.name)
    }

    pub(crate) fn is_bias(&self) -> bool {
        self.name.ends_with("bias")
    }
}

/// Cuts a flat buffer into tensors, named by their slots and `suffix`.
pub(crate) fn split<'a>(
    slots: &'a [Slot],
    suffix: &'a str,
    flat: &'a [f32],
) -> impl Iterator<Item = (String, Array)> + 'a {
    slots.iter().map(move |slot| {
        let array = Array { shape: slot.shape.clone(), values: flat[slot.range.clone()].to_vec() };
        (slot.name.clone() + suffix, array)
    })
}

/// The inverse of [`split`]; the tensors are removed from `tensors`.
pub(crate) fn join(slots: &[Slot], suffix: &str, tensors: &mut StateDict) -> Result<Vec<f32>> {
    let parts = slots.iter().map(|slot| take(tensors, &(slot.name.clone() + suffix), &slot.shape));
    Ok(parts.collect::<Result<Vec<_>>>()?.concat())
}

/// Removes the tensor `name`, which must have `shape` and finite values.
pub(crate) fn take(tensors: &mut StateDict, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let array =
        tensors.remove(name).ok_or_else(|| Error::Invalid(format!("`{name}` is missing")))?;
    require!(
        array.shape == shape && array.values.len() == shape.iter().product::<usize>(),
        "`{name}` has shape {:?}, but should have {shape:?}",
        array.shape
    );
    require!(array.values.iter().all(|it| it.is_finite()), "`{name}` holds NaN or infinity");
    Ok(array.values)
}
