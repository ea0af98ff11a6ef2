//! Where one start ends up under the toy map.

use serde::{Deserialize, Serialize};

use super::map::Map;
use crate::statistics::mean;
use crate::{Result, require};

const MAX_STEPS: usize = 10_000_000;
const MAX_PERIOD: usize = 1024;
/// An orbit this near to a cycle is on it.
const SETTLED: f64 = 1e-9;
/// How many points show the way in, and an attractor that is no cycle.
const SHOWN: usize = 200;

/// One orbit, and what it settles on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Orbit {
    /// Its `s` and `lr`.
    #[serde(flatten)]
    pub map: Map,
    /// w₀.
    pub start: f64,
    /// The steps that no figure counts.
    pub burn_in: usize,
    /// The steps after those.
    pub steps: usize,
    /// Whether it escapes.
    pub diverged: bool,
    /// The step at which it does.
    pub diverged_at: Option<usize>,
    /// The length of its cycle; 1 for a fixed point.
    pub period: Option<usize>,
    /// The cycle's points or, without a cycle, the last points visited; in rising order.
    pub attractor: Vec<f64>,
    /// The mean of ln |φ′|.
    pub lyapunov: Option<f64>,
    /// The time average of w.
    pub mean: Option<f64>,
    /// The time average of the loss.
    pub mean_loss: Option<f64>,
    /// Its first points, from the start.
    pub path: Vec<f64>,
}

impl Orbit {
    /// The usual `burn_in`.
    pub const BURN_IN: usize = 1000;
    /// The usual `steps`.
    pub const STEPS: usize = 10_000;
    /// A Lyapunov exponent above this is chaos. A smaller one may come from slowly leaving a maximum.
    pub const CHAOS: f64 = 1e-2;

    /// Follows `map` from `start`.
    pub fn of(map: Map, start: f64, burn_in: usize, steps: usize) -> Result<Self> {
        map.check()?;
        require!(start.abs() <= 1e6, "start must be from -1e6 to 1e6, not {start:?}");
        require!(burn_in <= MAX_STEPS, "burn-in must be at most {MAX_STEPS}, not {burn_in}");
        require!(
            (2..=MAX_STEPS).contains(&steps),
            "steps must be from 2 to {MAX_STEPS}, not {steps}"
        );
        let all: Vec<f64> = map.path(start).take(burn_in + steps).collect();
        let diverged = all.len() < burn_in + steps;
        let counted = if diverged { &[] } else { &all[burn_in..] };
        let average = |of: &dyn Fn(f64) -> f64| {
            (!diverged).then(|| mean(&counted.iter().map(|&w| of(w)).collect::<Vec<_>>()))
        };
        let period = period(map, counted);
        let mut attractor =
            counted[counted.len().saturating_sub(period.unwrap_or(SHOWN))..].to_vec();
        attractor.sort_by(f64::total_cmp);
        Ok(Self {
            map,
            start,
            burn_in,
            steps,
            diverged,
            diverged_at: diverged.then_some(all.len()),
            period,
            attractor,
            lyapunov: average(&|w| libm::log(map.stretch(w))),
            mean: average(&|w| w),
            mean_loss: average(&|w| map.loss(w)[0]),
            path: all[..all.len().min(SHOWN)].to_vec(),
        })
    }

    /// Such as `a cycle of period 4`, or `chaos`.
    pub fn verdict(&self) -> String {
        match (self.period, self.lyapunov) {
            (_, None) => "divergence".into(),
            (Some(1), _) => "a fixed point".into(),
            (Some(period), _) => format!("a cycle of period {period}"),
            (None, Some(exponent)) if exponent > Self::CHAOS => "chaos".into(),
            (None, _) => "no cycle yet".into(),
        }
    }
}

/// The least p for which `points` end on a cycle of length p.
///
/// A slow orbit moves little, yet is far from its end. So the gap after p steps is divided by
/// 1 − (φᵖ)′, which makes it the distance to the cycle.
fn period(map: Map, points: &[f64]) -> Option<usize> {
    let (&last, before) = points.split_last()?;
    let mut multiplier = 1.0;
    let place = before.iter().rev().take(MAX_PERIOD).position(|&w| {
        multiplier *= map.derivative(w);
        (last - w).abs() <= SETTLED * (1.0 - multiplier).abs().min(1.0)
    });
    place.map(|it| it + 1)
}
