//! Large vectors that are cleared piece by piece, by the thread that is about to write each piece.
//!
//! `vec![0.0; n]` would go through all of the memory once more, on one core.

use std::mem::MaybeUninit;

use rayon::prelude::*;

/// The part of a new vector that is still to be written.
pub(super) struct Uninit<'a>(&'a mut [MaybeUninit<f32>]);

impl<'a> Uninit<'a> {
    pub(super) fn remaining(&self) -> usize {
        self.0.len()
    }

    /// The next `count` values, as zeros.
    #[expect(unsafe_code, reason = "the compiler cannot see that the values were written")]
    pub(super) fn take(&mut self, count: usize) -> &'a mut [f32] {
        let piece = self.0.split_off_mut(..count).expect("the part has that many values left");
        piece.fill(MaybeUninit::new(0.0));
        // SAFETY: the line above wrote every value.
        unsafe { piece.assume_init_mut() }
    }
}

/// A vector of `length` values, made side by side in `parts` of up to `share`; and what each returns.
#[expect(unsafe_code, reason = "the compiler cannot see that the values were written")]
pub(super) fn build<T: Send>(
    length: usize,
    [parts, share]: [usize; 2],
    fill: impl Fn(usize, &mut Uninit<'_>) -> T + Sync,
) -> (Vec<f32>, Vec<T>) {
    let mut values = Vec::with_capacity(length);
    let mut rest = &mut values.spare_capacity_mut()[..length];
    let mut next = |_| Uninit(rest.split_off_mut(..share.min(rest.len())).unwrap_or_default());
    let uninit_parts: Vec<_> = (0..parts).map(&mut next).collect();
    assert!(rest.is_empty());
    let results = uninit_parts.into_par_iter().enumerate().map(|(part, mut uninit)| {
        let result = fill(part, &mut uninit);
        uninit.take(uninit.remaining());
        result
    });
    let results = results.collect();
    // SAFETY: the parts cover all `length` values, and `take` has written each of them to its end.
    unsafe { values.set_len(length) };
    (values, results)
}

/// `length` values, where `fill` is given each cache-sized `piece` and the index at which it starts.
pub(super) fn by_chunks(
    length: usize,
    piece: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Vec<f32> {
    let share = (1usize << 16).next_multiple_of(piece);
    let fill_part = |part: usize, uninit: &mut Uninit<'_>| {
        for start in (part * share..).step_by(piece).take(uninit.remaining().div_ceil(piece)) {
            fill(start, uninit.take(piece.min(uninit.remaining())));
        }
    };
    build(length, [length.div_ceil(share), share], fill_part).0
}

pub(super) fn zeros(length: usize) -> Vec<f32> {
    const SHARE: usize = 1 << 19;
    build(length, [length.div_ceil(SHARE), SHARE], |_, _| ()).0
}
