//! Keeps a model's measures with its run, and finds them there again.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::stored::layout::MEASURES;
use flatlab_results::stored::measures::{
    AsTrained, Digests, Measurement, Request, Split, save_output,
};
use flatlab_results::stored::weights;
use flatlab_shared::measure::{Measure, Outcome, Settings};
use flatlab_shared::metrics::Scores;
use serde_json::{Map, Value, json};

use crate::console;
use crate::data::Dataset;
use crate::device::Compute;
use crate::run::Source;

pub struct Store {
    /// The run's. Absent for a bare weights file.
    folder: Option<PathBuf>,
    digests: Digests,
    own_data: bool,
    as_trained: Option<AsTrained>,
    device: String,
}

impl Store {
    pub(super) fn new(
        source: &Source,
        dataset: &Dataset,
        as_trained: Option<AsTrained>,
        compute: &Compute,
    ) -> Self {
        Self {
            folder: source.run.as_ref().map(|(path, _)| path.clone()),
            digests: Digests {
                model_digest: weights::digest(&source.model.to_state_dict()),
                data_digest: dataset.digest(),
            },
            own_data: source
                .trained_on(dataset)
                .is_some_and(|it| it >= dataset.train.labels().len()),
            as_trained,
            device: compute.listing.to_string(),
        }
    }

    pub fn destination(&self) -> String {
        match &self.folder {
            Some(folder) => format!("results go to {}", folder.join(MEASURES).display()),
            None => "results are only printed, and --json prints all of them".into(),
        }
    }

    /// See [`Request::as_trained`].
    pub(super) fn as_trained(&self, split: Split) -> Option<AsTrained> {
        self.as_trained.filter(|_| split == Split::Train)
    }

    pub(super) fn request(
        &self,
        split: Split,
        measure: Measure,
        settings: &Settings,
    ) -> Result<Request> {
        let mut settings: Map<String, Value> = serde_json::from_value(json!(settings))?;
        settings.retain(|name, _| measure.settings().contains(&name.as_str()));
        Ok(Request {
            measure: measure.name().into(),
            split,
            settings,
            subject: self.digests.clone(),
            as_trained: self.as_trained(split),
        })
    }

    pub(super) fn find(&self, request: &Request) -> Option<Measurement> {
        Measurement::find(self.folder.as_ref()?, request)
    }

    pub(super) fn keep(&self, request: Request, scores: Scores, outcome: Outcome) -> Measurement {
        let measurement =
            Measurement::new(request, self.own_data, self.device.clone(), scores, outcome);
        self.save(&measurement.request.measure, |folder| measurement.save(folder));
        measurement
    }

    /// Keeps what a whole `command` printed, given these `inputs`.
    pub fn keep_report(&self, command: &str, inputs: Value, report: &Value) {
        self.save(command, |folder| {
            save_output(folder, command, inputs, &self.digests, &self.device, report)
        });
    }

    /// A failure is only a warning, so that the result is still printed.
    fn save(&self, name: &str, write: impl FnOnce(&Path) -> Result<()>) {
        let Some(folder) = &self.folder else { return };
        if let Err(cause) = write(folder) {
            let place = folder.join(MEASURES);
            console::note(format!(
                "warning: {name} is not saved in {}: {cause:#}",
                place.display()
            ));
        }
    }
}
