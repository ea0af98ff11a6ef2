//! Trains the lessons' networks, with the trainer's own steps and measures.

mod batch;
mod boundary;
mod checkpoint;
mod logits;
mod mlp;
mod race;
mod rescale;
mod result_page;
mod surface;
#[cfg(test)]
mod tests;
mod training;
mod verdict;

use burn::tensor::Device;
use flatlab_shared::Result;

use crate::lessons::race::Scene as Race;
use crate::lessons::{Picture, Request, Scene};

/// Answers requests. It keeps the latest scene's training, so the next frame costs one stride.
pub struct Engine {
    device: Device,
    kept: Option<(Scene, u32, Session)>,
    /// A race's runs bring their own state, so only its data is kept.
    course: Option<(Race, race::Course)>,
}

enum Session {
    Boundary(Box<boundary::Session>),
    Rescale(Box<rescale::Session>),
    Batch(Box<batch::Session>),
    Surface(Box<surface::Session>),
}

impl Engine {
    /// An engine that computes on the CPU.
    pub fn on_cpu() -> Self {
        Self { device: flatlab_kernels::device::cpu(), kept: None, course: None }
    }

    /// Whether `request` carries on from the last one, and so needs no files.
    pub fn continues(&self, request: &Request) -> bool {
        match &request.scene {
            Scene::Race(leg) => self.course.as_ref().is_some_and(|it| it.0 == leg.race),
            scene => self.kept.as_ref().is_some_and(|it| it.0 == *scene && it.1 <= request.frame),
        }
    }

    /// `files` are the two Fashion-MNIST PNG files for a race on images, the file to probe with
    /// any file of its labels, or the viewer's template.
    pub async fn answer(&mut self, request: &Request, files: &[Vec<u8>]) -> Result<Picture> {
        let (continues, device) = (self.continues(request), &self.device);
        let kept = self.kept.take().filter(|_| continues);
        let file = files.first().map_or(&[][..], Vec::as_slice);
        let (frame, mut session) = match (kept, &request.scene) {
            (_, Scene::Race(leg)) => {
                let course = match self.course.take().filter(|_| continues) {
                    Some(course) => course,
                    None => (leg.race.clone(), race::Course::new(&leg.race, files, device)?),
                };
                return self
                    .course
                    .insert(course)
                    .1
                    .run(leg, request.frame)
                    .await
                    .map(Picture::Race);
            }
            (Some((_, frame, session)), _) => (frame, session),
            (None, Scene::Logits(it)) => {
                return logits::probe(it, file, files.get(1), request.scale).map(Picture::Logits);
            }
            (None, Scene::Verdict(it)) => return verdict::of(it).map(Picture::Verdict),
            (None, Scene::ResultPage(it)) => {
                return result_page::write(it, &String::from_utf8_lossy(file))
                    .map(Picture::ResultPage);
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
            (None, Scene::Surface(it)) => {
                (0, Session::Surface(surface::Session::new(it, device).await?.into()))
            }
        };
        for _ in frame..request.frame {
            match &mut session {
                Session::Boundary(it) => it.advance().await?,
                Session::Rescale(_) | Session::Surface(_) => {}
                Session::Batch(it) => it.advance(),
            }
        }
        let picture = match &session {
            Session::Boundary(it) => Picture::Boundary(it.picture(request.scale).await?),
            Session::Rescale(it) => Picture::Rescale(it.picture(request.scale).await?),
            Session::Batch(it) => Picture::Batch(it.picture().await?),
            Session::Surface(it) => Picture::Surface(it.picture(request.point).await?),
        };
        self.kept = Some((request.scene.clone(), request.frame, session));
        Ok(picture)
    }
}
