//! What was inferred in reading some images: what stands beside a result.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

/// How images were decoded and labelled, where their files leave that open.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Inferred {
    /// Each class's logit, if they were matched to a model's by name.
    pub matched_classes: BTreeMap<String, u32>,
    /// How many bits of 16-bit images are in use, if there are such images.
    pub bit_depth: Option<usize>,
    /// How many files EXIF says to turn or mirror.
    pub exif_oriented: usize,
    /// Whether those are left as they are stored.
    pub ignore_exif: bool,
    /// Which arrays hold the images and which the labels, if they came so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrays: Option<String>,
}

impl Inferred {
    /// Whether the files left nothing open.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Inferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exif = if self.ignore_exif { "left as stored despite" } else { "turned upright by" };
        let parts = [
            self.arrays.clone(),
            self.bit_depth.map(|bits| format!("{bits} bits in use")),
            (self.exif_oriented > 0).then(|| format!("{} {exif} EXIF", self.exif_oriented)),
            (!self.matched_classes.is_empty())
                .then(|| "classes matched to the model's by name".into()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}
