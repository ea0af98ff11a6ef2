//! One vector register of f32, for any instruction set; and linear maps between rows of values.

use std::ops::{Add, Mul, Range, Sub};

use pulp::Simd;

/// Compiles `work`, which must be `#[inline(always)]`, for `simd`'s instructions. The bound matters:
/// a closure of another kind is called through a shim that is not inlined, fifty times slower.
#[inline(always)]
pub(super) fn using<S: Simd>(simd: S, work: impl FnOnce()) {
    simd.vectorize(work);
}

/// Asks for `count` values from index `start` on to be brought into the cache. They need not exist.
#[inline(always)]
#[cfg_attr(
    not(target_arch = "x86_64"),
    expect(unused_variables, reason = "only x86 has a stable hint")
)]
pub(super) fn prefetch(values: &[f32], start: usize, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..count.div_ceil(16) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        let address = values.as_ptr().wrapping_add(start + 16 * line);
        // SAFETY: every x86-64 has the instruction, which reads nothing and cannot fault.
        #[expect(unsafe_code, reason = "it is an intrinsic")]
        unsafe {
            _mm_prefetch::<_MM_HINT_T1>(address.cast());
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Lanes<S: Simd>(S, S::f32s);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub(super) fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// `self + factor × other`, in one instruction where there is one.
    #[inline(always)]
    pub(super) fn plus(self, factor: f32, other: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.0.splat_f32s(factor), other.1, self.1))
    }

    /// # Safety
    /// `count` values, at most a register's worth, must be readable at `from`.
    #[inline(always)]
    #[expect(unsafe_code, reason = "callers check a whole loop's bounds at once")]
    pub(super) unsafe fn load(simd: S, from: *const f32, count: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(simd, unsafe {
            if count == S::F32_LANES {
                from.cast::<S::f32s>().read_unaligned()
            } else {
                simd.partial_load_f32s(std::slice::from_raw_parts(from, count))
            }
        })
    }

    /// Writes the first `count` lanes over the values at `to`, or if `adds`, adds them.
    ///
    /// # Safety
    /// `count` values, at most a register's worth, must be readable and writable at `to`.
    #[inline(always)]
    #[expect(unsafe_code, reason = "callers check a whole loop's bounds at once")]
    pub(super) unsafe fn store(self, to: *mut f32, count: usize, adds: bool) {
        // SAFETY: the caller's promise.
        unsafe {
            let Self(simd, values) = if adds { self + Self::load(self.0, to, count) } else { self };
            if count == S::F32_LANES {
                to.cast::<S::f32s>().write_unaligned(values);
            } else {
                simd.partial_store_f32s(std::slice::from_raw_parts_mut(to, count), values);
            }
        }
    }
}

impl<S: Simd> Add for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0, self.0.add_f32s(self.1, other.1))
    }
}

impl<S: Simd> Sub for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0, self.0.sub_f32s(self.1, other.1))
    }
}

impl<S: Simd> Mul<f32> for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self(self.0, self.0.mul_f32s(self.1, self.0.splat_f32s(factor)))
    }
}

/// A linear map from `I` values to `O`.
pub(super) trait Map<const I: usize, const O: usize> {
    fn apply<S: Simd>(&self, values: [Lanes<S>; I]) -> [Lanes<S>; O];
}

/// Rows that start `stride` values apart, in a slice that begins with the first one `present`.
/// The others read as zeros, and what is written to them is dropped.
pub(super) struct Rows<T> {
    values: T,
    stride: usize,
    present: Range<usize>,
    adds: bool,
}

#[inline(always)]
pub(super) fn rows<T>(values: T, stride: usize) -> Rows<T> {
    Rows { values, stride, present: 0..usize::MAX, adds: false }
}

impl<T: AsRef<[f32]>> Rows<T> {
    #[inline(always)]
    pub(super) fn only(self, present: Range<usize>) -> Self {
        Self { present, ..self }
    }

    /// What is written is added to what is there.
    #[inline(always)]
    pub(super) fn added_to(self) -> Self {
        Self { adds: true, ..self }
    }

    /// Whether the slice holds `length` values for each row below `count` that is present.
    #[inline(always)]
    fn holds(&self, count: usize, length: usize) -> bool {
        let later_rows = count.min(self.present.end).saturating_sub(self.present.start + 1);
        later_rows * self.stride + length <= self.values.as_ref().len()
    }
}

/// Sends each of `length` columns of `from` through `map`, into `to`.
#[inline(always)]
#[expect(unsafe_code, reason = "a bounds check for each register would cost as much as the map")]
pub(super) fn mix<S: Simd, const I: usize, const O: usize>(
    simd: S,
    map: impl Map<I, O>,
    from: Rows<&[f32]>,
    to: Rows<&mut [f32]>,
    length: usize,
) {
    assert!(from.holds(I, length) && to.holds(O, length));
    let (source, target) = (from.values.as_ptr(), to.values.as_mut_ptr());
    macro_rules! columns {
        ($start:expr, $count:expr) => {
            let mut values = [Lanes::splat(simd, 0.0); I];
            for (row, value) in values.iter_mut().enumerate() {
                if from.present.contains(&row) {
                    let at = (row - from.present.start) * from.stride + $start;
                    // SAFETY: the row is present, and these columns are below `length`.
                    *value = unsafe { Lanes::load(simd, source.add(at), $count) };
                }
            }
            let results = map.apply(values);
            for (row, result) in results.iter().enumerate() {
                if to.present.contains(&row) {
                    let at = (row - to.present.start) * to.stride + $start;
                    // SAFETY: likewise.
                    unsafe { result.store(target.add(at), $count, to.adds) };
                }
            }
        };
    }
    let (whole, rest) = (length / S::F32_LANES, length % S::F32_LANES);
    for register in 0..whole {
        columns!(register * S::F32_LANES, S::F32_LANES);
    }
    if rest > 0 {
        columns!(length - rest, rest);
    }
}

/// Copies `length` columns of `count` rows, all of which must be present.
#[inline(always)]
#[expect(unsafe_code, reason = "a bounds check for each register would cost more than the copy")]
pub(super) fn copy<S: Simd>(
    simd: S,
    from: Rows<&[f32]>,
    to: Rows<&mut [f32]>,
    [count, length]: [usize; 2],
) {
    assert!([&from.present, &to.present] == [&(0..usize::MAX); 2]);
    assert!(from.holds(count, length) && to.holds(count, length));
    let (whole, rest) = (length / S::F32_LANES, length % S::F32_LANES);
    let (source, target) = (from.values.as_ptr(), to.values.as_mut_ptr());
    for row in 0..count {
        // SAFETY: the row is below `count`, and the columns below `length`.
        unsafe {
            let (source, target) = (source.add(row * from.stride), target.add(row * to.stride));
            for at in (0..whole).map(|register| register * S::F32_LANES) {
                Lanes::load(simd, source.add(at), S::F32_LANES).store(
                    target.add(at),
                    S::F32_LANES,
                    to.adds,
                );
            }
            if rest > 0 {
                let at = length - rest;
                Lanes::load(simd, source.add(at), rest).store(target.add(at), rest, to.adds);
            }
        }
    }
}
