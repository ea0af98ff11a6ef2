//! What `--kernel` may say.

use std::convert::Infallible;
use std::str::FromStr;

use flatlab_shared::setting::{Declared, Value};
use flatlab_shared::{setting_values, settings};

settings! {
    /// How a GPU convolves while it trains.
    #[derive(Clone, Debug)]
    pub struct KernelSettings under "Device" {
        /// A GPU's convolution kernel: auto (the fastest, timed once), retime, or one that `flatlab devices` lists
        kernel: KernelChoice = KernelChoice::Auto, placeholder("NAME");
    }
}

/// Which convolution kernel a GPU trains with.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum KernelChoice {
    /// The one that a run began with; for a new run, the fastest.
    #[default]
    Auto,
    /// The fastest, timed afresh.
    Retime,
    /// This one, or none.
    Named(String),
}

impl FromStr for KernelChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "retime" => Self::Retime,
            name => Self::Named(name.into()),
        })
    }
}

impl std::fmt::Display for KernelChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Retime => "retime",
            Self::Named(name) => name,
        })
    }
}

setting_values!(to_string: KernelChoice);
