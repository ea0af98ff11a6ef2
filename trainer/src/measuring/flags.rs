//! The flags that say how a model is measured.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use flatlab_results::stored::measures::Split;
use flatlab_shared::measure::Settings;

use super::ModelFlags;

/// Those that a study has too.
#[derive(Clone, clap::Args)]
pub struct DrawFlags {
    /// Random perturbations; for the Hessian, probes of its trace
    #[arg(long, value_name = "N", default_value_t = Settings::default().samples)]
    pub samples: usize,
    /// The size of a perturbation
    #[arg(long, default_value_t = Settings::default().radius)]
    pub radius: f64,
    /// Hessian: the most Lanczos iterations
    #[arg(long, value_name = "N", default_value_t = Settings::default().iterations)]
    pub iterations: usize,
}

impl DrawFlags {
    pub fn settings(&self, seed: u64) -> Settings {
        let mut settings = Settings::default();
        (settings.samples, settings.radius) = (self.samples, self.radius);
        (settings.iterations, settings.seed) = (self.iterations, seed);
        settings
    }
}

/// Those of `sharpness` and `rescale`.
#[derive(clap::Args)]
pub struct MeasuringFlags {
    /// Which images the loss covers
    #[arg(long, value_parser = split_parser(), default_value = "train", ignore_case = true)]
    pub split: Split,
    #[command(flatten)]
    draws: DrawFlags,
    #[command(flatten)]
    pub model: ModelFlags,
}

impl MeasuringFlags {
    pub fn settings(&self) -> Settings {
        self.draws.settings(self.model.device.seed)
    }
}

/// Reads a `--split`, in any letter case.
pub fn split_parser() -> impl TypedValueParser<Value = Split> {
    let named =
        |name: String| if name.eq_ignore_ascii_case("train") { Split::Train } else { Split::Test };
    PossibleValuesParser::new([Split::Train, Split::Test].map(Split::name)).map(named)
}
