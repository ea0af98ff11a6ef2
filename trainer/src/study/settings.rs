//! The settings that belong to a whole study.

use std::path::PathBuf;

use flatlab_results::runs::VALIDATION_SCORES;
use flatlab_shared::measure::{FigureSettings, Measure, Settings};
use flatlab_shared::method::Method;
use flatlab_shared::setting::{Declared, Limit, Overrides};
use flatlab_shared::{require, settings};

use crate::device::{DeviceSettings, KernelSettings};
use crate::run::RunSettings;

settings! {
    /// What holds for a whole study.
    #[derive(Clone, Debug)]
    pub struct StudySettings under "Study" {
        /// The study's folder; the same command again resumes it [default: studies/NAME]
        out: Option<PathBuf> = None, placeholder("DIR");
        /// The seeds, with commas between; --seed names a single one
        seeds: Vec<u64> = vec![0, 1, 2, 3, 4], limit(Limit::SEED);
        /// The methods, likewise [default: sgd,fsfp,sam, unless the file has arms]
        methods: Vec<Method> = Vec::new();
        /// The method or arm that the others are held against [default: sgd]
        baseline: Option<String> = None, placeholder("METHOD");
        /// Test only each method's best swept arm, by validation_accuracy, validation_nll or validation_ece
        select: Option<String> = None, placeholder("METRIC");
        /// Make N runs of each arm and seed, without example 0, without 1, and so on. It changes two
        /// defaults: to one seed, and to --no-shuffle
        leave_one_out: Option<usize> = None, count(1, 1000);
        /// The first epochs of those runs, which their stability does not count [default: a sixth]
        run_up: Option<usize> = None, placeholder("N");
    }
    with {
        /// What is measured of each model.
        measuring: Measuring;
        /// Where the runs train.
        device: DeviceSettings;
        /// With which kernel.
        kernel: KernelSettings;
    }
    checked by StudySettings::check_choices;
}

impl StudySettings {
    fn check_choices(&self) -> flatlab_shared::Result<()> {
        let [accuracy, nll, ece] = VALIDATION_SCORES;
        require!(
            self.selecting().is_some() == self.select.is_some(),
            "select must be {accuracy}, {nll} or {ece}, not {}\n  \
             A setting that is chosen on the test images looks better than it is.",
            self.select.as_deref().unwrap_or_default()
        );
        require!(
            !self.measuring.measures.iter().any(|measure| measure.needs_end()),
            "measures cannot have path, which needs a second model\n  \
             Take it afterwards, with `flatlab sharpness RUN --measure path --to OTHER`."
        );
        Ok(())
    }

    /// The score that `select` names, however it is spelt.
    pub(super) fn selecting(&self) -> Option<&'static str> {
        let name = self.select.as_ref()?.trim().to_lowercase().replace(['-', ' '], "_");
        VALIDATION_SCORES.into_iter().find(|score| *score == name)
    }
}

settings! {
    /// What a study measures of each final model.
    #[derive(Clone, Debug)]
    pub struct Measuring {
        /// What to measure of each model, as `sharpness` does; its flips are always measured
        measures: Vec<Measure> = usual_measures();
        /// Measure on at most N of the training images [default: all]
        measure_limit: Option<usize> = None, count(1, u32::MAX.into());
    }
    with {
        /// How.
        settings: FigureSettings;
    }
}

settings! {
    /// Every key that a study's file may have outside its arms.
    #[derive(Clone, Debug)]
    pub struct StudyKeys {}
    with {
        /// Those of the whole study.
        study: StudySettings;
        /// Those of each run, which can be swept.
        run: RunSettings;
    }
}

/// Values that take the place of those in a study's file.
pub type StudyOverrides = Overrides<StudyKeys>;

/// `arm.json` always records these, in this order. Any other is recorded once it leaves its default,
/// so that a new setting does not make finished runs look unmeasured.
const ALWAYS_RECORDED: [&str; 4] = ["measures", "samples", "radius", "iterations"];

fn usual_measures() -> Vec<Measure> {
    ["absolute", "normalized"].map(|name| name.parse().expect("it is a measure")).into()
}

impl Measuring {
    /// The measures of the training split. Every model meets the same draws.
    pub(super) fn wanted(&self) -> Vec<(Measure, Settings)> {
        let settings = &self.settings.all;
        let mut measures = self.measures.clone();
        measures.retain(|it| it.name() != "flips");
        measures.sort_by_key(|it| it.name());
        measures.dedup_by_key(|it| it.name());
        measures.into_iter().map(|it| (it, settings.clone())).collect()
    }

    /// How many of a run's `train_images` the measures cover.
    pub(super) fn images(&self, train_images: usize) -> usize {
        self.measure_limit.map_or(train_images, |limit| train_images.min(limit))
    }

    /// How many images they evaluate, at the most.
    pub(super) fn evaluations(&self, train_images: usize) -> usize {
        let costs = self.wanted().into_iter().map(|(measure, settings)| measure.cost(&settings));
        costs.reduce(|a, b| a + b).map_or(0, |cost| (1 + cost) * self.images(train_images))
    }

    /// The flags that give these settings, as a run records them.
    pub(super) fn record(&self) -> Vec<String> {
        let pairs = self.settings().into_iter().zip(Self::default().settings());
        let (always, others): (Vec<_>, Vec<_>) =
            pairs.partition(|(own, _)| ALWAYS_RECORDED.contains(&own.key.as_str()));
        let changed = others.into_iter().filter(|(own, usual)| own.text != usual.text);
        always.into_iter().chain(changed).filter_map(|(own, _)| own.argument()).collect()
    }
}
