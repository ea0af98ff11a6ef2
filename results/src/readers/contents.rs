//! What a file holds, where the command does not say.

use super::delimited::Delimited;
use super::hints::Hints;
use super::layout::Layout;
use super::names::{METHODS, Role, has_word, heading, method_and_seed, name_key, run_and_metric};
use super::workbook;
use crate::runs::is_accuracy;
use crate::spelling::is_among;

/// What a file is read as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    /// A table of results, or a log.
    Runs,
    /// The losses of several runs.
    Series,
    /// Anything else.
    Logits,
}

impl Contents {
    /// By the headings. A file that its reader would refuse counts too, so that its fault is told.
    pub fn of(bytes: &[u8], hints: &Hints) -> Self {
        let is_book = workbook::is_workbook(bytes);
        let opening = if is_book { bytes } else { &bytes[..bytes.len().min(1 << 16)] };
        // A quoted cell may be cut in two.
        let unquoted: Vec<u8> =
            opening.iter().copied().filter(|&it| is_book || it != b'"').collect();
        let read = |bytes| Layout::of(&Delimited::read(bytes, hints.sheet.as_deref())?, None);
        let Ok(layout) = read(opening).or_else(|_| read(&unquoted)) else {
            return if is_book { Self::Runs } else { Self::Logits };
        };
        let names: Vec<_> =
            layout.names.iter().filter(|it| !it.is_empty()).map(|it| heading(it)).collect();
        let has = |role| names.iter().any(|it| it.1 == role);
        let mut values =
            names.iter().filter(|it| matches!(it.1, Role::Metric | Role::Unknown)).map(|it| it.0);
        let is_method = |name: &str| is_among(method_and_seed(name).0, METHODS);
        let is_series = |name: &str| {
            method_and_seed(name).0.is_empty()
                || has_word(name, "loss")
                    && !has_word(name, "train")
                    && run_and_metric(name).0.is_empty()
        };
        let is_asked = |name: &&String| names.iter().any(|it| name_key(it.0) == name_key(name));
        if has(Role::Method)
            || has(Role::Seed)
            || hints.method.iter().chain(&hints.values).any(|it| is_asked(&it))
        {
            Self::Runs
        } else if values.clone().count() > 1 && values.clone().all(is_series) {
            Self::Series
        } else if has(Role::Position)
            && (has(Role::Clock) || names.iter().all(|it| it.1 != Role::Unknown))
            || values.any(|it| is_accuracy(it) || is_method(it))
        {
            Self::Runs
        } else {
            Self::Logits
        }
    }
}
