//! The names of devices, as users type them.

use std::str::FromStr;

use flatlab_shared::setting::Value;
use flatlab_shared::setting_values;

/// What `--device` may say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// The best real GPU that starts, else the CPU.
    Auto,
    /// The host's own cores.
    Cpu,
    /// A real GPU. With a number, if the user gave one.
    Gpu(Option<usize>),
    /// A Vulkan adapter that runs on the CPU.
    Software,
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu(None)),
            "software" => Ok(Self::Software),
            other => other
                .strip_prefix("gpu:")
                .and_then(|index| index.parse().ok())
                .map(|index| Self::Gpu(Some(index)))
                .ok_or("choose auto, cpu, gpu, gpu:N or software; `flatlab devices` lists them"),
        }
    }
}

impl std::fmt::Display for Choice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Gpu(None) => f.write_str("gpu"),
            Self::Gpu(Some(index)) => write!(f, "gpu:{index}"),
            Self::Software => f.write_str("software"),
        }
    }
}

setting_values!(to_string: Choice);
