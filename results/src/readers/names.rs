//! What people call their columns and arrays.

/// What an array or a column of labels is commonly called, [plainly](plain_name) spelt.
pub(super) const LABEL_NAMES: &[&str] = &[
    "label",
    "labels",
    "target",
    "targets",
    "y",
    "y_true",
    "true",
    "true_label",
    "true_class",
    "class",
    "truth",
    "gt",
];

/// Columns that say when each row was taken, [plainly](plain_name) spelt.
const CLOCK_NAMES: &str = "epoch epochs step steps global_step iteration iterations iter t time \
                           wall_time index idx id row";

pub(super) fn names_a_clock(plain: &str) -> bool {
    CLOCK_NAMES.split(' ').any(|it| it == plain) || plain.starts_with("unnamed_")
}

/// `Test Accuracy` as `test_accuracy`.
pub(super) fn plain_name(name: &str) -> String {
    let words = name.split(|it: char| !it.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
