//! The settings that belong to a whole study, as flags and as keys of its file.

use std::path::PathBuf;

use anyhow::Result;
use flatlab_shared::measure::{Measure, Settings};
use flatlab_shared::method::Method;

use crate::device::DeviceFlags;
use crate::measuring::flags::DrawFlags;

#[derive(clap::Args)]
#[command(next_help_heading = "Study")]
pub struct StudyFlags {
    /// The study's folder; the same command again resumes it [default: studies/NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The seeds, with commas between; --seed names a single one
    #[arg(long, value_delimiter = ',', default_value = "0,1,2,3,4", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seeds: Vec<u64>,
    /// The methods, likewise [default: sgd,fsfp,sam, unless the file has arms]
    #[arg(long, value_delimiter = ',')]
    pub methods: Vec<Method>,
    /// The method or arm that the others are held against [default: sgd]
    #[arg(long, value_name = "METHOD")]
    pub baseline: Option<String>,
    /// Make N runs of each arm and seed, without example 0, without 1, and so on. It changes two
    /// defaults: to one seed, and to --no-shuffle
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub leave_one_out: Option<u16>,
    /// The first epochs of those runs, which their stability does not count [default: a sixth]
    #[arg(long, value_name = "N")]
    pub run_up: Option<usize>,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub device: DeviceFlags,
}

#[derive(Clone, clap::Args)]
pub struct Measuring {
    /// What to measure of each model, as `sharpness` does; its flips are always measured
    #[arg(long, value_delimiter = ',', default_value = "absolute,normalized")]
    measures: Vec<Measure>,
    #[command(flatten)]
    draws: DrawFlags,
    /// Measure on at most N of the training images [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    measure_limit: Option<u32>,
}

impl Measuring {
    /// The measures of the training split. Every model meets the same draws.
    pub fn wanted(&self) -> Result<Vec<(Measure, Settings)>> {
        let settings = self.draws.settings(Settings::default().seed);
        settings.check()?;
        let mut measures = self.measures.clone();
        measures.retain(|it| it.name() != "flips");
        measures.sort_by_key(|it| it.name());
        measures.dedup_by_key(|it| it.name());
        Ok(measures.into_iter().map(|it| (it, settings.clone())).collect())
    }

    /// How many of a run's `train_images` the measures cover.
    pub fn images(&self, train_images: usize) -> usize {
        self.measure_limit.map_or(train_images, |limit| train_images.min(limit as usize))
    }

    /// How many images they evaluate, at the most.
    pub fn evaluations(&self, train_images: usize) -> Result<usize> {
        let costs = self.wanted()?.into_iter().map(|(measure, settings)| measure.cost(&settings));
        Ok(costs.reduce(|a, b| a + b).map_or(0, |cost| (1 + cost) * self.images(train_images)))
    }

    /// The flags that give these settings.
    pub fn arguments(&self) -> Vec<String> {
        let names: Vec<&str> = self.measures.iter().map(|it| it.name()).collect();
        let always = [
            format!("--measures={}", names.join(",")),
            format!("--samples={}", self.draws.samples),
            format!("--radius={}", self.draws.radius),
            format!("--iterations={}", self.draws.iterations),
        ];
        always
            .into_iter()
            .chain(self.measure_limit.map(|it| format!("--measure-limit={it}")))
            .collect()
    }
}
