//! Training and measuring, as every lesson does them.

use flatlab_shared::measure::{Landscape, Measure, Outcome, Settings};
use flatlab_shared::network::Model;
use flatlab_shared::training::Trainer;
use flatlab_shared::{Error, Result, require};

/// A run has blown up once its loss passes this, whether or not it has overflowed yet.
const DIVERGED_LOSS: f64 = 1000.0;

pub(super) fn train(trainer: &mut Trainer, epochs: u32) {
    (0..u64::from(epochs) * trainer.steps_per_epoch()).for_each(|_| trainer.step());
}

/// The network as it stands and its latest training loss, or [`Error::Invalid`] if it has blown up.
pub(super) async fn checked_model(trainer: &Trainer) -> Result<(Model, Option<f64>)> {
    let snapshot = trainer.snapshot().await?;
    let loss = snapshot.figures().get("train_loss").copied();
    require!(
        !snapshot.has_diverged() && loss.is_none_or(|it| it < DIVERGED_LOSS),
        "Training diverged: each step overshot further, until the loss blew up. Lower the learning rate."
    );
    Ok((trainer.model().await?, loss))
}

/// The sharpness of that name, which is infinite where a draw overflows.
pub(super) async fn sharpness(
    name: &str,
    landscape: &Landscape<'_>,
    settings: &Settings,
) -> Result<f64> {
    match name.parse::<Measure>()?.take(landscape, settings).await? {
        Outcome::Sharpness(it) => Ok(it.value.unwrap_or(f64::INFINITY)),
        _ => Err(Error::Invalid(format!("`{name}` is no sharpness"))),
    }
}
