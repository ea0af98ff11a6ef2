//! Lets the compiler use AVX2 in a loop, on the processors that turn out to have it.

/// Runs `work`, which must be `#[inline(always)]` to gain anything. Rust neither fuses nor reorders
/// floating-point operations, so the result is the same either way.
#[inline(always)]
pub(crate) fn vectorised(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = pulp::x86::V3::try_new() {
        return avx2.vectorize(work);
    }
    work();
}
