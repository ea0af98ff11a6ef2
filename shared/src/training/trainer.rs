//! The state of a run on its device, and the step that advances it.

use std::cell::OnceCell;
use std::mem::replace;
use std::ops::Range;

use burn::tensor::{Bool, Int, Tensor, TensorData};
use flatlab_kernels::running::unless_skipped;
use flatlab_kernels::transfer::{download, upload};

use super::snapshot::{LOSS_SCALE, Snapshot, TALLY_PREFIX};
use crate::data::{DeviceImages, order};
use crate::method::Method;
use crate::network::{
    Architecture, Array, BatchStatistics, Graph, Model, StateDict, Statistics, join, split, take,
};
use crate::optimiser::{self, Optimiser, Update};
use crate::recipe::{Precision, Recipe};
use crate::require;
use crate::step::loss_scale::LossScale;
use crate::step::tally::EpochSums;
use crate::step::{State, Step, Tally};
use crate::{Error, Result};

/// FSFP holds trials × batch × classes draws at once.
const MAX_NOISE_DRAWS: u64 = 1 << 28;

/// Trains one network on the device that holds its data.
pub struct Trainer {
    recipe: Recipe,
    method: Method,
    optimiser: Optimiser,
    architecture: Architecture,
    graph: Graph,
    biases: OnceCell<Tensor<1, Bool>>,
    images: DeviceImages,
    /// After label noise.
    labels: Vec<u32>,
    batches: Vec<Range<usize>>,
    /// The current epoch's picks and labels, in the order in which it meets them.
    queue: Option<(Tensor<2, Int>, Tensor<2, Int>)>,
    /// Where in that order the example that is left out would stand.
    gap: Option<usize>,
    steps: u64,
    batches_tracked: u64,
    weights: Tensor<1>,
    method_state: State,
    optimiser_state: State,
    statistics: Statistics,
    loss_scale: Option<LossScale>,
    sums: EpochSums,
}

impl Trainer {
    /// Starts training `model` on `images`, by the method of flatlab's that `recipe` names.
    pub fn new(recipe: &Recipe, model: &Model, images: DeviceImages) -> Result<Self> {
        Self::with(recipe.method.parse()?, optimiser::SGD, recipe, model, images)
    }

    /// The same, by any `method` and `optimiser`.
    pub fn with(
        method: Method,
        optimiser: Optimiser,
        recipe: &Recipe,
        model: &Model,
        images: DeviceImages,
    ) -> Result<Self> {
        recipe.check()?;
        method
            .hyperparameters()
            .iter()
            .chain(optimiser.hyperparameters)
            .try_for_each(|it| it.check(recipe))?;
        if let Some(name) = method.state().iter().find(|it| optimiser.state.contains(it)) {
            return Err(Error::Invalid(format!("the method and the optimiser both keep `{name}`")));
        }
        let (architecture, count) = (model.architecture, images.labels().len());
        require!(
            architecture.classes == images.classes(),
            "the model has {} classes, but the data has {}",
            architecture.classes,
            images.classes()
        );
        order::check_leave_out(recipe, count)?;
        let sizes = [recipe.trials, recipe.batch_size.min(count), architecture.classes];
        let draws: u64 = sizes.iter().map(|&size| size as u64).product();
        require!(
            draws <= MAX_NOISE_DRAWS || !method.reads("trials"),
            "trials × batch-size × classes is {draws}; the limit is {MAX_NOISE_DRAWS}"
        );
        let graph = architecture.graph_at(images.side());
        require!(
            recipe.batch_size.min(count) > 1 || !graph.normalises_one_pixel,
            "a {architecture} ends in one pixel, so its batch norm needs two images or more a batch"
        );
        let device = images.device();
        let weights = upload(&model.weights, &device);
        let mixed = recipe.precision == Precision::Mixed;
        Ok(Self {
            recipe: recipe.clone(),
            method,
            optimiser,
            architecture,
            graph,
            biases: OnceCell::new(),
            labels: order::noisy_labels(recipe, images.labels(), images.classes()),
            images,
            batches: order::batches(count, recipe.batch_size),
            queue: None,
            gap: None,
            steps: 0,
            batches_tracked: model.batches_tracked,
            method_state: State::zeros(method.state(), &weights),
            optimiser_state: State::zeros(optimiser.state, &weights),
            weights,
            statistics: Statistics::of(model, &device),
            loss_scale: mixed.then(|| LossScale::new(LossScale::INITIAL, &device)),
            sums: EpochSums::default(),
        })
    }

    /// Carries on from `snapshot`, which must come from the same recipe and images.
    pub fn resume(recipe: &Recipe, snapshot: Snapshot, images: DeviceImages) -> Result<Self> {
        Self::resume_with(recipe.method.parse()?, optimiser::SGD, recipe, snapshot, images)
    }

    /// The same, for a trainer that began [with](Self::with) this `method` and `optimiser`.
    pub fn resume_with(
        method: Method,
        optimiser: Optimiser,
        recipe: &Recipe,
        snapshot: Snapshot,
        images: DeviceImages,
    ) -> Result<Self> {
        let Snapshot { steps, model, structure, state } = snapshot;
        let model = Model::from_state_dict(model)?.with(structure)?;
        Self::with(method, optimiser, recipe, &model, images)?.restored(steps, state)
    }

    /// As [`resume`](Self::resume), for an `architecture` that its tensors do not tell, such as an MLP.
    pub fn resume_as(
        architecture: Architecture,
        recipe: &Recipe,
        snapshot: Snapshot,
        images: DeviceImages,
    ) -> Result<Self> {
        let (model, _) = Model::read_as(architecture, snapshot.model)?;
        Self::new(recipe, &model, images)?.restored(snapshot.steps, snapshot.state)
    }

    fn restored(self, steps: u64, mut state: StateDict) -> Result<Self> {
        let (device, mut trainer) = (self.weights.device(), self);
        trainer.steps = steps;
        let buffers = [&mut trainer.optimiser_state, &mut trainer.method_state];
        for (name, buffer) in buffers.into_iter().flat_map(|state| &mut state.buffers) {
            let values = join(&trainer.graph.parameters, &format!(".{name}"), &mut state)?;
            *buffer = upload(&values, &device);
        }
        if let Some(loss_scale) = &mut trainer.loss_scale {
            let stored = take(&mut state, LOSS_SCALE, &[LossScale::INITIAL.len()])?;
            *loss_scale = LossScale::new(std::array::from_fn(|index| stored[index]), &device);
        }
        let sums = state.into_iter().filter_map(|(name, array)| {
            Some((name.strip_prefix(TALLY_PREFIX)?.into(), array.values.try_into().ok()?))
        });
        trainer.sums = EpochSums::new(sums.collect(), &device);
        Ok(trainer)
    }

    /// Which network is being trained.
    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    /// The steps taken since training began.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The steps in one pass over the images.
    pub fn steps_per_epoch(&self) -> u64 {
        self.batches.len() as u64
    }

    /// Trains on the next batch. Nothing is read back, so on a GPU this only queues the work.
    pub fn step(&mut self) {
        let epoch = (self.steps / self.steps_per_epoch()) as usize;
        let batch = (self.steps % self.steps_per_epoch()) as usize;
        if batch == 0 {
            self.start_epoch();
        }
        let (images, labels) = self.batch(epoch, batch);
        let mut figures = Tally::default();
        // Only a step that may overflow can have to be undone.
        let earlier_state = self.loss_scale.is_some().then(|| self.method_state.clone());
        let mut step = Step {
            recipe: &self.recipe,
            weights: &self.weights,
            tally: &mut figures,
            state: &mut self.method_state,
            graph: &self.graph,
            biases: &self.biases,
            loss_scale: self.loss_scale.as_mut(),
            number: self.steps,
            total: (self.batches.len() as u64) * self.recipe.epochs as u64,
            images,
            labels,
            batch_statistics: Default::default(),
        };
        let gradient = (self.method.gradient)(&mut step);
        let statistics = step.batch_statistics;
        self.update(gradient, statistics, earlier_state, self.recipe.lr_at(epoch));
        self.sums.absorb(figures, self.loss_scale.is_some(), &self.images.device());
        self.steps += 1;
        self.batches_tracked = self.batches_tracked.saturating_add(1);
    }

    fn start_epoch(&mut self) {
        self.queue = None;
        self.sums = EpochSums::default();
        if let Some(loss_scale) = &mut self.loss_scale {
            loss_scale.start_epoch();
        }
    }

    fn batch(&mut self, epoch: usize, batch: usize) -> (Tensor<4>, Tensor<2, Int>) {
        let (picks, labels) = self.queue.get_or_insert_with(|| {
            let mut picks = order::epoch_picks(&self.recipe, epoch, self.labels.len());
            self.gap = order::leave_out(&mut picks, self.recipe.leave_out);
            let labels = picks.iter().map(|pick| self.labels[pick.index] as i32).collect();
            let labels = TensorData::new(labels, [picks.len(), 1]);
            (self.images.queue(&picks), Tensor::from_data(labels, &self.images.device()))
        });
        let range = order::around(&self.batches[batch], self.gap);
        (self.images.batch(picks, range.clone()), labels.clone().slice_dim(0, range))
    }

    /// Commits a step, unless a flag on the device says that it overflowed.
    fn update(
        &mut self,
        gradient: Tensor<1>,
        statistics: BatchStatistics,
        earlier_state: Option<State>,
        lr: f64,
    ) {
        let skip = self.loss_scale.as_mut().map(LossScale::settle);
        self.weights = (self.optimiser.update)(Update {
            // Taken out, so that the update finds no other owner and need not copy them.
            weights: replace(&mut self.weights, gradient.clone()),
            gradient,
            recipe: &self.recipe,
            lr,
            state: &mut self.optimiser_state,
            skip: skip.clone(),
        });
        for (name, earlier) in earlier_state.into_iter().flat_map(|state| state.buffers) {
            let kept = unless_skipped(self.method_state.take(name), earlier, skip.clone());
            self.method_state.put(name, kept);
        }
        self.statistics = self.statistics.clone().moved_towards(statistics, skip);
    }

    /// Reads the network back from the device.
    pub async fn model(&self) -> Result<Model> {
        Ok(Model {
            architecture: self.architecture,
            weights: download(self.weights.clone()).await?,
            means: download(self.statistics.means.clone()).await?,
            variances: download(self.statistics.variances.clone()).await?,
            batches_tracked: self.batches_tracked,
        })
    }

    /// Reads the whole state back from the device.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let model = self.model().await?;
        let mut state = StateDict::new();
        for (name, buffer) in self.optimiser_state.buffers.iter().chain(&self.method_state.buffers)
        {
            let values = download(buffer.clone()).await?;
            state.extend(split(&self.graph.parameters, &format!(".{name}"), &values));
        }
        let vector = |values: Vec<f32>| Array { shape: vec![values.len()], values };
        for (name, sums) in self.sums.read().await? {
            state.insert(format!("{TALLY_PREFIX}{name}"), vector(sums.into()));
        }
        if let Some(loss_scale) = &self.loss_scale {
            state.insert(LOSS_SCALE.into(), vector(download(loss_scale.state()).await?));
        }
        let structure = self.architecture.departures();
        Ok(Snapshot { steps: self.steps, model: model.to_state_dict(), structure, state })
    }
}
