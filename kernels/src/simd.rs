//! Lets the compiler use AVX2 or AVX-512 in a loop, on the processors that turn out to have them.

/// Runs `work`, which must be `#[inline(always)]` to gain anything. Rust neither fuses nor reorders
/// floating-point operations, so the result is the same either way.
#[inline(always)]
pub fn vectorised(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    pulp::Arch::new().dispatch(work);
    #[cfg(not(target_arch = "x86_64"))]
    work();
}
