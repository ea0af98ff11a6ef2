//! The loss along random filter-normalised directions (Li et al. 2018).

use crate::Result;
use crate::measure::definition::Measure;
use crate::measure::objective::Objective;
use crate::measure::outcome::{Outcome, Slice};
use crate::measure::settings::Settings;
use crate::measure::vector::{add_scaled, l2_norm, set_norm};
use crate::random::{Purpose, Stream};

/// One direction.
pub(super) const SLICE: Measure = Measure {
    name: "slice",
    settings: &["points", "span", "seed"],
    is_drawn: true,
    how: |_| "along filter-normalised directions".into(),
    cost: |settings| settings.points,
    take: |objective, settings| Box::pin(scan(objective, settings, false)),
};

/// Two directions, of which the first is that of [`SLICE`].
pub(super) const SURFACE: Measure = Measure {
    name: "surface",
    cost: |settings| settings.points.pow(2),
    take: |objective, settings| Box::pin(scan(objective, settings, true)),
    ..SLICE
};

/// Normal draws, in which each filter has the norm of the model's. Biases and batch norm stay put.
pub fn direction(objective: &dyn Objective, seed: u64, number: u64) -> Vec<f32> {
    let weights = objective.weights();
    let mut direction = Stream::new(seed, Purpose::SliceDirection, number).normals(weights.len());
    for slot in objective.layout() {
        let (size, is_filters) = (slot.range.len() / slot.shape[0], slot.shape.len() > 1);
        let filters = weights[slot.range.clone()].chunks(size);
        for (part, filter) in direction[slot.range.clone()].chunks_mut(size).zip(filters) {
            set_norm(part, if is_filters { l2_norm(filter) } else { 0.0 });
        }
    }
    direction
}

async fn scan(objective: &dyn Objective, settings: &Settings, is_surface: bool) -> Result<Outcome> {
    let directions = [0, 1].map(|number| direction(objective, settings.seed, number));
    along(objective, &directions, settings, is_surface).await.map(Outcome::Slice)
}

/// The loss along the first of two directions or, for a surface, along both.
pub async fn along(
    objective: &dyn Objective,
    [across, up]: &[Vec<f32>; 2],
    settings: &Settings,
    is_surface: bool,
) -> Result<Slice> {
    let middle = (settings.points / 2) as f64;
    let offsets: Vec<f64> = (0..settings.points)
        .map(|point| (point as f64 - middle) / middle * settings.span)
        .collect();
    let mut losses = Vec::new();
    for &y in if is_surface { &offsets[..] } else { &[0.0] } {
        let line = add_scaled(objective.weights(), y, up);
        for &x in &offsets {
            losses.push(objective.loss_at(&add_scaled(&line, x, across)).await?);
        }
    }
    Ok(Slice { offsets, losses })
}
