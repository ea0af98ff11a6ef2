//! What the files in a run's folder, and in a study's, are called.

/// The version of the run folder's format, which covers its settings, metrics and weights.
pub const FORMAT: u32 = 1;

/// A run's settings.
pub const CONFIG: &str = "config.toml";
/// Its weights after the latest epoch.
pub const MODEL: &str = "model.safetensors";
/// All that resuming needs.
pub const CHECKPOINT: &str = "checkpoint.safetensors";
/// Its figures, with a line for each epoch.
pub const METRICS: &str = "metrics.jsonl";
/// What a page needs of its final test logits.
pub const PREDICTIONS: &str = "predictions.json";
/// The mark of a run whose numbers overflowed.
pub const DIVERGED: &str = "diverged.json";
/// The folder of its saved measures.
pub const MEASURES: &str = "measures";
/// The folder of its scores on other data.
pub const EVALUATIONS: &str = "evaluations";
/// Its place in a study.
pub(crate) const ARM: &str = "arm.json";

/// What marks a run that a user's own loop logs, in place of [`CONFIG`].
pub const LOGGED: &str = "flatlab-run.json";
/// The epochs that such a run set aside when it went back to an earlier one.
pub(crate) const REPLACED: &str = "metrics.replaced.jsonl";

/// A study's plan.
pub(crate) const MANIFEST: &str = "study.json";
/// The folder of its runs.
pub const RUNS: &str = "runs";
/// Its result page.
pub const PAGE: &str = "report.html";
