//! The crate's one error type.

use std::borrow::Borrow;

/// Why a computation was refused, or failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The caller's settings, data or weights are at fault; the text says how.
    #[error("{0}")]
    Invalid(String),
    /// The device failed to carry out its work.
    #[error("the device failed: {0}")]
    Device(String),
}

/// A value, or this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

#[cfg(feature = "tensor")]
impl From<flatlab_kernels::transfer::DeviceError> for Error {
    fn from(cause: flatlab_kernels::transfer::DeviceError) -> Self {
        Self::Device(cause.0)
    }
}

/// Returns [`Error::Invalid`] with the formatted text unless the condition holds.
#[macro_export]
macro_rules! require {
    ($holds:expr, $($text:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            return Err($crate::error::Error::Invalid(format!($($text)+)));
        }
    }};
}

/// Refuses a stored format that is later than the `known` one.
pub fn check_format(found: u64, known: u32) -> Result<()> {
    require!(
        found <= known.into(),
        "it has format {found}, and this flatlab reads up to {known}\n  Use a newer flatlab."
    );
    Ok(())
}

/// Finds `name` among `known`, in any letter case and with or without dashes (`ResNet-18`).
pub(crate) fn find_by_name<T: Copy, Name: Borrow<str>>(
    kind: &str,
    name: &str,
    known: &[T],
    name_of: impl Fn(T) -> Name,
) -> Result<T> {
    let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let found = known.iter().find(|&&it| plain(name_of(it).borrow()) == plain(name));
    found.copied().ok_or_else(|| {
        let names: Vec<Name> = known.iter().map(|&it| name_of(it)).collect();
        Error::Invalid(format!("there is no {kind} `{name}`; choose from {}", names.join(", ")))
    })
}
