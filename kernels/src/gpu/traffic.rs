//! Counts the bytes that a kernel reads and writes, as its arguments are bound.

use std::cell::RefCell;
use std::collections::BTreeMap;

use burn_cubecl::tensor::CubeTensor;

/// For each allocation and offset, the bytes that the next launch touches there.
type Bound = BTreeMap<(usize, Option<u64>), u64>;

thread_local! {
    /// `None` unless this thread's launches are being counted.
    static BOUND: RefCell<Option<Bound>> = const { RefCell::new(None) };
}

/// Starts or stops counting.
pub(crate) fn set_counting(is_on: bool) {
    BOUND.set(is_on.then(Bound::new));
}

/// Says that the next launch touches that many `values` of `tensor`. One that is bound twice counts once.
pub(super) fn note(tensor: &CubeTensor, values: usize) {
    BOUND.with_borrow_mut(|bound| {
        if let Some(bound) = bound {
            let place = (tensor.handle.memory.descriptor().id.value, tensor.handle.offset_start);
            let bytes = bound.entry(place).or_default();
            *bytes = ((values * tensor.dtype.size()) as u64).max(*bytes);
        }
    });
}

/// The bytes that were noted since the last call.
pub(crate) fn take() -> u64 {
    BOUND.with_borrow_mut(|bound| bound.iter_mut().flat_map(std::mem::take).map(|it| it.1).sum())
}
