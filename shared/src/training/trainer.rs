//! The state of a run on its device, and the step that advances it.

use std::cell::OnceCell;
use std::mem::replace;

use burn::tensor::{Bool, Tensor};
use flatlab_kernels::running::unless_skipped;
use flatlab_kernels::transfer::{download, upload};
use flatlab_kernels::vector::norm;

use super::feed::Feed;
use super::fit::check_fit;
use super::snapshot::{LOSS_SCALE, Snapshot, TALLY_PREFIX};
use crate::data::DeviceImages;
use crate::method::Method;
use crate::network::{
    Architecture, Array, BatchStatistics, Graph, Model, StateDict, Statistics, join, split, take,
};
use crate::optimiser::{Optimiser, Update};
use crate::recipe::{Precision, Recipe};
use crate::require;
use crate::step::loss_scale::LossScale;
use crate::step::tally::EpochSums;
use crate::step::{State, Step, Tally};
use crate::{Error, Result};

/// Trains one network on the device that holds its data.
pub struct Trainer {
    recipe: Recipe,
    method: Method,
    optimiser: Optimiser,
    architecture: Architecture,
    graph: Graph,
    biases: OnceCell<Tensor<1, Bool>>,
    feed: Feed,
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
    /// Starts training `model` on `images`, by the method and the optimiser that `recipe` names.
    pub fn new(recipe: &Recipe, model: &Model, images: DeviceImages) -> Result<Self> {
        Self::with(recipe.method.parse()?, recipe.optimizer.into(), recipe, model, images)
    }

    /// The same, by any `method` and `optimiser`.
    pub fn with(
        method: Method,
        optimiser: Optimiser,
        recipe: &Recipe,
        model: &Model,
        images: DeviceImages,
    ) -> Result<Self> {
        check_fit(recipe, method, model.architecture, [images.labels().len(), images.side()])?;
        method
            .hyperparameters()
            .iter()
            .chain(optimiser.hyperparameters)
            .try_for_each(|it| it.check(recipe))?;
        if let Some(name) = method.state().iter().find(|it| optimiser.state.contains(it)) {
            return Err(Error::Invalid(format!("the method and the optimiser both keep `{name}`")));
        }
        let architecture = model.architecture;
        require!(
            architecture.classes == images.classes(),
            "the model has {} classes, but the data has {}",
            architecture.classes,
            images.classes()
        );
        let graph = architecture.graph_at(images.side());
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
            feed: Feed::new(recipe, images),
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
        Self::resume_with(recipe.method.parse()?, recipe.optimizer.into(), recipe, snapshot, images)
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
            let values = match State::is_scalar(name) {
                true => take(&mut state, name, &[1])?,
                false => join(&trainer.graph.parameters, &format!(".{name}"), &mut state)?,
            };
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
        self.feed.steps_per_epoch()
    }

    /// Trains on the next batch. Nothing is read back, so on a GPU this only queues the work.
    pub fn step(&mut self) {
        let epoch = (self.steps / self.steps_per_epoch()) as usize;
        let batch = (self.steps % self.steps_per_epoch()) as usize;
        if batch == 0 {
            self.start_epoch();
        }
        let lr = self.recipe.lr_within(epoch, (batch + 1) as f64 / self.steps_per_epoch() as f64);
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
            total: self.feed.steps_per_epoch() * self.recipe.epochs as u64,
            batch: self.feed.batch(&self.recipe, self.steps),
            batch_statistics: Default::default(),
        };
        let gradient = (self.method.gradient)(&mut step);
        let statistics = step.batch_statistics;
        self.update(clipped(gradient, self.recipe.clip_norm), statistics, earlier_state, lr);
        self.sums.absorb(figures, self.loss_scale.is_some(), &self.weights.device());
        self.steps += 1;
        self.batches_tracked = self.batches_tracked.saturating_add(1);
    }

    fn start_epoch(&mut self) {
        self.sums = EpochSums::default();
        if let Some(loss_scale) = &mut self.loss_scale {
            loss_scale.start_epoch();
        }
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
        let vector = |values: Vec<f32>| Array { shape: vec![values.len()], values };
        for (name, buffer) in self.optimiser_state.buffers.iter().chain(&self.method_state.buffers)
        {
            let values = download(buffer.clone()).await?;
            match State::is_scalar(name) {
                true => state.extend([((*name).into(), vector(values))]),
                false => state.extend(split(&self.graph.parameters, &format!(".{name}"), &values)),
            }
        }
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

/// What PyTorch's `clip_grad_norm_` makes of the `gradient`, unless the `limit` is 0.
fn clipped(gradient: Tensor<1>, limit: f64) -> Tensor<1> {
    if limit == 0.0 {
        return gradient;
    }
    let factor = ((norm(gradient.clone()) + 1e-6).recip() * limit).clamp_max(1.0);
    gradient * factor
}
