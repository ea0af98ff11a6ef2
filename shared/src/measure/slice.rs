//! The loss along random filter-normalised directions (Li et al. 2018).

use super::vector::{length, moved, set_length};
use super::{Landscape, Measure, Outcome, Settings, Slice};
use crate::Result;
use crate::random::{Purpose, Stream};

/// One direction.
pub(super) const SLICE: Measure = Measure {
    name: "slice",
    settings: &["points", "span", "seed"],
    cost: |settings| settings.points,
    take: |landscape, settings| Box::pin(scan(landscape, settings, false)),
};

/// Two directions, of which the first is that of [`SLICE`].
pub(super) const SURFACE: Measure = Measure {
    name: "surface",
    cost: |settings| settings.points.pow(2),
    take: |landscape, settings| Box::pin(scan(landscape, settings, true)),
    ..SLICE
};

/// Normal draws, in which each filter has the norm of the model's. Biases and batch norm stay put.
pub(super) fn direction(landscape: &Landscape<'_>, seed: u64, number: u64) -> Vec<f32> {
    let weights = landscape.weights();
    let mut direction = Stream::new(seed, Purpose::SliceDirection, number).normals(weights.len());
    for slot in &landscape.blueprint.parameters {
        let (size, is_filters) = (slot.range.len() / slot.shape[0], slot.shape.len() > 1);
        let filters = weights[slot.range.clone()].chunks(size);
        for (part, filter) in direction[slot.range.clone()].chunks_mut(size).zip(filters) {
            set_length(part, if is_filters { length(filter) } else { 0.0 });
        }
    }
    direction
}

async fn scan(landscape: &Landscape<'_>, settings: &Settings, is_surface: bool) -> Result<Outcome> {
    let directions = [0, 1].map(|number| direction(landscape, settings.seed, number));
    along(landscape, &directions, settings, is_surface).await.map(Outcome::Slice)
}

/// The loss along the first of two directions or, for a surface, along both.
pub async fn along(
    landscape: &Landscape<'_>,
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
        let line = moved(landscape.weights(), y, up);
        for &x in &offsets {
            losses.push(landscape.loss_at(&moved(&line, x, across)).await?);
        }
    }
    Ok(Slice { offsets, losses })
}
