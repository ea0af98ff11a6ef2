//! Which measures move when a model's weights are rescaled and its function is not.

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::measures::{AsTrained, Split};
use flatlab_shared::measure::{Landscape, Measure, Rescaling, Settings};
use flatlab_shared::metrics::Logits;
use serde::Serialize;
use serde_json::json;

use super::meter::Meter;
use super::subject::Subject;
use crate::console;

/// A figure has moved if it changed by this share, and by more than f32's rounding of a loss.
const MOVED: f64 = 0.05;
const ROUNDING: f64 = 1e-6;

/// Some rescalings, and the measures to take under each.
pub struct RescalingTrial<'a> {
    alphas: &'a [f64],
    measures: &'a [Measure],
    settings: Settings,
    rescalings: Vec<(&'static str, f64, Rescaling)>,
}

/// What a trial found.
#[derive(Serialize)]
pub struct Rescaled {
    /// Which images the loss covers.
    pub split: Split,
    /// How many there are.
    pub examples: usize,
    /// How they depart from the data set's, if they do.
    pub as_trained: Option<AsTrained>,
    /// How the measures were taken.
    pub settings: Settings,
    /// The model as trained, and then under each rescaling.
    pub versions: Vec<Version>,
}

/// The model under one rescaling.
#[derive(Serialize)]
pub struct Version {
    /// `none`, `layer` or `neuron`.
    pub rescaling: &'static str,
    /// Its factor, or for neurons the most extreme one.
    pub alpha: f64,
    /// Against the model as trained. Only rounding should cause any.
    pub largest_logit_change: f64,
    /// The loss, and then each measure's.
    pub figures: Vec<Figure>,
}

/// One figure of one version.
#[derive(Serialize)]
pub struct Figure {
    /// As tables have it.
    pub name: String,
    /// `None` if it overflowed.
    pub value: Option<f64>,
    /// Whether it is over 5% from that of the model as trained.
    pub moved: bool,
}

impl<'a> RescalingTrial<'a> {
    /// Whole layers get each of `alphas`, and neurons random factors up to the most extreme of them.
    pub fn new(alphas: &'a [f64], measures: &'a [Measure], settings: Settings) -> Result<Self> {
        settings.check()?;
        if let Some(measure) = measures.iter().find(|it| it.is_picture()) {
            refuse!("{} is a picture, and this table needs single numbers", measure.name());
        }
        let extreme = alphas.iter().map(|&alpha| alpha.max(alpha.recip())).fold(1.0, f64::max);
        let mut rescalings = vec![("none", 1.0, Rescaling::PerLayer(1.0))];
        rescalings.extend(alphas.iter().map(|&alpha| ("layer", alpha, Rescaling::PerLayer(alpha))));
        rescalings.push(("neuron", extreme, Rescaling::PerNeuron(extreme)));
        rescalings.iter().try_for_each(|(.., rescaling)| rescaling.check())?;
        Ok(Self { alphas, measures, settings, rescalings })
    }

    /// Measures every version of `subject`, and keeps the result with its run.
    pub fn run(self, subject: &Subject, split: Split) -> Result<Rescaled> {
        let Self { alphas, measures, settings, rescalings } = self;
        subject.require(split)?;
        let cost: usize = measures.iter().map(|measure| measure.cost(&settings)).sum();
        let meter = Meter::new(subject.images(split), rescalings.len() * (1 + cost));
        console::note(format!("{meter}; {}", subject.store.destination()));
        let figures_of = |landscape: &Landscape<'_>| {
            let mut values = vec![("loss".to_owned(), Some(landscape.scores().nll))];
            for &measure in measures {
                values.extend(meter.take(landscape, measure, &settings)?.figures(measure.name()));
            }
            Ok((values, landscape.logits().clone()))
        };
        let (mut versions, mut original) = (Vec::new(), None);
        for (name, alpha, rescaling) in rescalings {
            let model = rescaling.apply(&subject.source.model, settings.seed)?;
            let (values, logits) = meter.over(&model, None, figures_of)?;
            let (before, own_logits) =
                original.get_or_insert_with(|| (values.clone(), logits.clone()));
            let figures = values.into_iter().zip(before).map(|((name, value), (_, before))| {
                Figure { name, value, moved: has_moved(*before, value) }
            });
            versions.push(Version {
                rescaling: name,
                alpha,
                largest_logit_change: largest_change(own_logits, &logits),
                figures: figures.collect(),
            });
        }
        let names: Vec<&str> = measures.iter().map(|measure| measure.name()).collect();
        let inputs = json!([split, settings, alphas, names]);
        let examples = subject.images(split).labels().len();
        let as_trained = subject.store.as_trained(split);
        let found = Rescaled { split, examples, as_trained, settings, versions };
        subject.store.keep_report("rescale", inputs, &json!(found));
        Ok(found)
    }
}

fn largest_change(before: &Logits, after: &Logits) -> f64 {
    let changes = before.values().iter().zip(after.values()).map(|(a, b)| (a - b).abs());
    changes.fold(0.0, f32::max).into()
}

fn has_moved(before: Option<f64>, after: Option<f64>) -> bool {
    match before.zip(after) {
        Some((before, after)) => (after - before).abs() > (MOVED * before.abs()).max(ROUNDING),
        None => before.is_some() != after.is_some(),
    }
}
