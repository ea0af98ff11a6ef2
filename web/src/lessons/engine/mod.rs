//! Trains the lessons' networks, with the trainer's own steps and measures.

mod batch;
mod boundary;
mod plane;
mod race;
mod rescale;
#[cfg(test)]
mod tests;

use burn::tensor::Device;
use flatlab_shared::measure::{Landscape, Measure, Outcome, Settings};
use flatlab_shared::network::Model;
use flatlab_shared::require;
use flatlab_shared::training::Trainer;
use flatlab_shared::{Error, Result};

use super::{Picture, Request, Scene};

/// A run has blown up once its loss passes this, whether or not it has overflowed yet.
const HOPELESS_LOSS: f64 = 1000.0;

/// Answers requests. It keeps the latest scene's training, so the next frame costs one stride.
pub struct Engine {
    device: Device,
    kept: Option<(Scene, u32, Session)>,
}

enum Session {
    Boundary(Box<boundary::Session>),
    Rescale(Box<rescale::Session>),
    Batch(Box<batch::Session>),
    Race(race::Session),
}

impl Engine {
    /// An engine that computes on the CPU.
    pub fn on_cpu() -> Self {
        Self { device: flatlab_kernels::device::cpu(), kept: None }
    }

    /// Whether `request` carries on from the last one, and so needs no files.
    pub fn continues(&self, request: &Request) -> bool {
        self.kept.as_ref().is_some_and(|it| it.0 == request.scene && it.1 <= request.frame)
    }

    /// `files` are the two Fashion-MNIST sheets for a race on images, the file to probe, or
    /// the viewer's template.
    pub async fn answer(&mut self, request: &Request, files: &[Vec<u8>]) -> Result<Picture> {
        let (continues, device) = (self.continues(request), &self.device);
        let kept = self.kept.take().filter(|_| continues);
        let file = files.first().map_or(&[][..], Vec::as_slice);
        let (frame, mut session) = match (kept, &request.scene) {
            (Some((_, frame, session)), _) => (frame, session),
            (None, Scene::Logits(it)) => return it.probe(file, request.dial).map(Picture::Logits),
            (None, Scene::Keepsake(it)) => {
                return it.page(&String::from_utf8_lossy(file)).map(Picture::Keepsake);
            }
            (None, Scene::Boundary(it)) => {
                (0, Session::Boundary(boundary::Session::new(it, device).await?.into()))
            }
            (None, Scene::Rescale(it)) => {
                (0, Session::Rescale(rescale::Session::new(it, device).await?.into()))
            }
            (None, Scene::Batch(it)) => {
                (0, Session::Batch(batch::Session::new(it, device)?.into()))
            }
            (None, Scene::Race(it)) => (0, Session::Race(race::Session::new(it, files, device)?)),
        };
        for _ in frame..request.frame {
            match &mut session {
                Session::Boundary(it) => it.advance().await?,
                Session::Rescale(_) => {}
                Session::Batch(it) => it.advance(),
                Session::Race(it) => it.advance().await?,
            }
        }
        let picture = match &session {
            Session::Boundary(it) => Picture::Boundary(it.picture(request.dial).await?),
            Session::Rescale(it) => Picture::Rescale(it.picture(request.dial).await?),
            Session::Batch(it) => Picture::Batch(it.picture().await?),
            Session::Race(it) => Picture::Race(it.picture()),
        };
        self.kept = Some((request.scene.clone(), request.frame, session));
        Ok(picture)
    }
}

fn train(trainer: &mut Trainer, epochs: u32) {
    (0..u64::from(epochs) * trainer.steps_per_epoch()).for_each(|_| trainer.step());
}

/// The network as it stands and its latest training loss, or [`Error::Invalid`] if it has blown up.
async fn standing(trainer: &Trainer) -> Result<(Model, Option<f64>)> {
    let snapshot = trainer.snapshot().await?;
    let loss = snapshot.figures().get("train_loss").copied();
    require!(
        !snapshot.has_diverged() && loss.is_none_or(|it| it < HOPELESS_LOSS),
        "Training diverged: each step overshot further, until the loss blew up. Lower the learning rate."
    );
    Ok((trainer.model().await?, loss))
}

/// The sharpness of that name, which is infinite where a draw overflows.
async fn sharpness(name: &str, landscape: &Landscape<'_>, settings: &Settings) -> Result<f64> {
    match name.parse::<Measure>()?.take(landscape, settings).await? {
        Outcome::Sharpness(it) => Ok(it.value.unwrap_or(f64::INFINITY)),
        _ => Err(Error::Invalid(format!("`{name}` is no sharpness"))),
    }
}
