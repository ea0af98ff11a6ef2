//! Errors that blame the user's flags or files. Each is a [`flatlab_shared::Error::Invalid`].

use std::fmt::Display;

use anyhow::Result;

/// The refusal that says `text`.
pub fn refusal(text: String) -> anyhow::Error {
    flatlab_shared::Error::Invalid(text).into()
}

/// Returns a [`refusal`] with the formatted text.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse {
    ($($text:tt)+) => {
        return Err($crate::refusal::refusal(format!($($text)+)))
    };
}
#[doc(inline)]
pub use refuse;

/// Blames an error on the user's input.
pub trait OrRefuse<T> {
    /// Puts `what` before the cause.
    fn or_refuse(self, what: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Display> OrRefuse<T> for std::result::Result<T, E> {
    fn or_refuse(self, what: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| refusal(format!("{}: {cause:#}", what())))
    }
}
