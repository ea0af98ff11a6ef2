//! What the reader has chosen. It lives in the address, and each field's name is a promise.

use flatlab_web::controls::{Stops, within};
use flatlab_web::link::Settings;
use serde::{Deserialize, Serialize};

pub const NOISES: Stops = &[0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0];

/// An empty name means the usual one, and so does a name that the results lack.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Picks {
    /// Whose evidence is shown.
    pub group: String,
    pub baseline: String,
    /// What the answer is about.
    pub metric: String,
    /// Metrics that are charted beside it.
    #[serde(with = "names")]
    pub also: Vec<String>,
    /// Methods that are left out.
    #[serde(with = "names")]
    pub hide: Vec<String>,
    /// Whether the paper's Table 9 is laid over the curves.
    pub paper: bool,
    /// The live probe's ε.
    pub noise: f64,
}

impl Default for Picks {
    fn default() -> Self {
        Self {
            group: String::new(),
            baseline: String::new(),
            metric: String::new(),
            also: ["test_nll", "test_ece"].map(String::from).into(),
            hide: Vec::new(),
            paper: false,
            noise: flatlab_shared::probe::Settings::default().noise,
        }
    }
}

impl Settings for Picks {
    fn are_valid(&self) -> bool {
        within(NOISES, self.noise)
    }
}

/// Names with commas between. Within a name, `~` is written `~0` and a comma `~1`.
mod names {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(names: &[String], serializer: S) -> Result<S::Ok, S::Error> {
        let escaped = names.iter().map(|it| it.replace('~', "~0").replace(',', "~1"));
        serializer.serialize_str(&escaped.collect::<Vec<_>>().join(","))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<String>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let names = text.split(',').filter(|it| !it.is_empty());
        Ok(names.map(|it| it.replace("~1", ",").replace("~0", "~")).collect())
    }
}
