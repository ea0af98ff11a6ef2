//! The studies that flatlab comes with, and finding a study's text by its name.

use std::path::Path;

use anyhow::Result;
use flatlab_results::input;
use flatlab_results::refusal::refuse;

const PRESETS: &[(&str, &str)] = &[
    ("paper-resnet18", include_str!("../../presets/paper-resnet18.toml")),
    ("paper-resnet50", include_str!("../../presets/paper-resnet50.toml")),
    ("sam-paper", include_str!("../../presets/sam-paper.toml")),
    ("controls", include_str!("../../presets/controls.toml")),
    ("laptop", include_str!("../../presets/laptop.toml")),
    ("stability-resnet18", include_str!("../../presets/stability-resnet18.toml")),
    ("stability-vgg16", include_str!("../../presets/stability-vgg16.toml")),
    ("stability-laptop", include_str!("../../presets/stability-laptop.toml")),
    ("demo", include_str!("../../presets/demo.toml")),
];
const MAX_BYTES: u64 = 1 << 20;

/// The one of the `known` words that `word` may be a slip for.
pub(super) fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|it| (strsim::jaro_winkler(word, it), it));
    let holds = |it: &str| word.len() >= 4 && it.contains(word);
    let close = scored.map(|(score, it)| (if holds(it) { score.max(0.85) } else { score }, it));
    close.filter(|it| it.0 > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

fn preset(name: &Path) -> Option<&'static str> {
    PRESETS.iter().find(|it| name.as_os_str().eq_ignore_ascii_case(it.0)).map(|it| it.1)
}

/// The text of a preset, or of a file.
pub fn text_of(study: &Path) -> Result<String> {
    if let Some(text) = preset(study) {
        return Ok(text.into());
    }
    if !study.exists() {
        let names = PRESETS.iter().map(|it| it.0);
        let guess = closest(&study.to_string_lossy(), names.clone());
        refuse!(
            "there is no preset or file `{}`{}\n  The presets are {}.",
            study.display(),
            guess.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default(),
            names.collect::<Vec<_>>().join(", ")
        );
    }
    let bytes = input::read_up_to(study, MAX_BYTES)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
