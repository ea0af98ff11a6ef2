//! The flags of the commands that are given a model.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use flatlab::measuring::{ModelSettings, Subject};
use flatlab_results::stored::measures::Split;

use super::flags::FlagsOf;

#[derive(clap::Args)]
pub struct ModelFlags {
    /// A run folder, or a file of weights (safetensors, or PyTorch's)
    #[arg(value_name = "MODEL", help_heading = "Arguments")]
    pub path: PathBuf,
    #[command(flatten)]
    pub settings: FlagsOf<ModelSettings>,
}

impl ModelFlags {
    pub fn open(&self) -> Result<Subject> {
        Subject::open(&self.path, &self.settings)
    }

    pub fn seed(&self) -> u64 {
        self.settings.device.seed
    }
}

#[derive(clap::Args)]
pub struct SplitFlag {
    /// Which images the loss covers
    #[arg(long, value_parser = split_parser(), default_value = "train", ignore_case = true)]
    pub split: Split,
}

/// Reads a `--split`, in any letter case.
pub fn split_parser() -> impl TypedValueParser<Value = Split> {
    let named =
        |name: String| if name.eq_ignore_ascii_case("train") { Split::Train } else { Split::Test };
    PossibleValuesParser::new([Split::Train, Split::Test].map(Split::name)).map(named)
}
