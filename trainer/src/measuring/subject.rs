//! A saved model with its data, and the measures taken of it.

use std::path::Path;

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::measures::{Measurement, Request, Split};
use flatlab_shared::data::DeviceImages;
use flatlab_shared::measure::{Measure, Settings};
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;

use super::as_trained::{self, TrainedSplit};
use super::end::{End, Interface};
use super::meter::Meter;
use super::store::Store;
use crate::console;
use crate::data::{DataSettings, Dataset, Inferred};
use crate::device::{Compute, DeviceSettings};
use crate::reading::Use;
use crate::run::{ReadingSettings, Source};

settings! {
    /// The images that a saved model meets, and where.
    #[derive(Clone, Debug)]
    pub struct ModelSettings {}
    with {
        /// The images, if not a run's own.
        data: DataSettings;
        /// How they become inputs, and how a weights file is read.
        reading: ReadingSettings;
        /// The device.
        device: DeviceSettings;
    }
}

/// A model, with its data on the device.
pub struct Subject {
    /// The model, and its run if it has one.
    pub source: Source,
    pub(super) store: Store,
    /// See [`Source::trained_on`].
    pub trained_on: Option<usize>,
    /// What was inferred of the images.
    pub inferred: Inferred,
    splits: [DeviceImages; 2],
    /// Why the training split cannot be measured, if there is none.
    lacks_train: Option<String>,
    /// The images as they were asked for, to be loaded again for a second model.
    data: DataSettings,
    interface: Interface,
    end: Option<End>,
}

impl Subject {
    /// Reads the run folder or weights file at `path`, and its data.
    pub fn open(path: &Path, settings: &ModelSettings) -> Result<Self> {
        let source = Source::select(path, &settings.reading.selection)?;
        let compute = settings.device.open()?;
        let dataset = as_trained::load(&source, &settings.data)?;
        console::note(dataset.summary());
        Self::new(source, dataset, settings, &compute)
    }

    pub(crate) fn new(
        source: Source,
        dataset: Dataset,
        settings: &ModelSettings,
        compute: &Compute,
    ) -> Result<Self> {
        let (source, dataset, normalisation) =
            source.meet(dataset, &settings.data, &settings.reading, Use::Scores)?;
        let trained = TrainedSplit::of(&source, &dataset)?;
        let store = Store::new(&source, &dataset, trained.as_ref().map(|it| it.summary), compute);
        let (trained_on, loaded) = (source.trained_on(&dataset), dataset.train.labels().len());
        if let Some(seen) = trained_on.filter(|&it| it < loaded) {
            console::note(format!(
                "warning: the run trained on only {seen} of these {loaded} training images"
            ));
        }
        let (inferred, interface) = (dataset.inferred(), Interface::of(&dataset, normalisation));
        let lacks_train = dataset.require_train().err().map(|refusal| refusal.to_string());
        let data = Some(dataset.source.clone());
        let data = DataSettings { data, test_limit: dataset.test_limit, ..settings.data.clone() };
        let train = trained.map(|it| it.images(&dataset.train)).transpose()?;
        let splits = [train.unwrap_or(dataset.train), dataset.test];
        Ok(Self {
            source,
            store,
            trained_on,
            inferred,
            lacks_train,
            data,
            interface,
            end: None,
            splits: splits.map(|it| DeviceImages::new(it, &normalisation, &compute.device)),
        })
    }

    /// With the run folder or weights file at `path` for a path to end at. It is read by the same `settings`.
    pub fn towards(self, path: &Path, settings: &ModelSettings) -> Result<Self> {
        let other = Source::select(path, &settings.reading.selection)?;
        let dataset = other.load_data(&self.data)?;
        let (other, dataset, normalisation) =
            other.meet(dataset, &self.data, &settings.reading, Use::Scores)?;
        self.interface.check_same(&Interface::of(&dataset, normalisation), path)?;
        other.reading.iter().for_each(|reading| console::note(format!("--to: {reading}")));
        Ok(Self { end: Some(End::new(other.model, path)?), ..self })
    }

    /// Refuses a `split` that the data lacks.
    pub fn require(&self, split: Split) -> Result<()> {
        match &self.lacks_train {
            Some(cause) if split == Split::Train => refuse!("{cause}"),
            _ => Ok(()),
        }
    }

    /// One split, on the device. A run's training split is the one that it trained on.
    pub fn images(&self, split: Split) -> &DeviceImages {
        &self.splits[split as usize]
    }

    /// Takes each of `wanted`, but for those that are saved, unless `again`. Each is saved as it ends.
    pub fn take(
        &self,
        split: Split,
        wanted: &[(Measure, Settings)],
        again: bool,
    ) -> Result<Vec<Measurement>> {
        wanted.iter().try_for_each(|(_, settings)| settings.check())?;
        self.require(split)?;
        let requests = wanted.iter().map(|(measure, settings)| {
            let mut request = self.store.request(split, *measure, settings)?;
            request
                .settings
                .extend(self.end.iter().filter(|_| measure.needs_end()).flat_map(End::settings));
            Ok(request)
        });
        let requests: Vec<Request> = requests.collect::<Result<_>>()?;
        let saved: Vec<_> =
            requests.iter().map(|it| self.store.find(it).filter(|_| !again)).collect();
        if let Some(taken) = saved.iter().flatten().next() {
            console::note(format!(
                "{} of {} were measured before, on {}; `sharpness --again` measures anew",
                saved.iter().flatten().count(),
                saved.len(),
                taken.device
            ));
        }
        let missing = wanted.iter().zip(&saved).filter(|(_, saved)| saved.is_none());
        let Some(cost) =
            missing.map(|((measure, settings), _)| measure.cost(settings)).reduce(|a, b| a + b)
        else {
            return Ok(saved.into_iter().flatten().collect());
        };
        let meter = Meter::new(self.images(split), 1 + cost);
        console::note(format!("{meter}; {}", self.store.destination()));
        meter.over(&self.source.model, self.end.as_ref().map(|end| &end.model), |landscape| {
            let take = |(((measure, settings), request), saved): (
                (&(Measure, Settings), Request),
                Option<Measurement>,
            )| {
                saved.map(Ok).unwrap_or_else(|| {
                    let outcome = meter.take(landscape, *measure, settings)?;
                    Ok(self.store.keep(request, landscape.scores(), outcome))
                })
            };
            wanted.iter().zip(requests).zip(saved).map(take).collect()
        })
    }
}
