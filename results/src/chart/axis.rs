//! An axis: its range, its ticks, and how its values read.

use crate::digits::{figure, percent};

/// One axis of a plot. Its range covers the marks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    pub(super) label: String,
    unit: Unit,
    is_logarithmic: bool,
    covers: Vec<f64>,
    /// Whether the range is what it covers and no more.
    is_exact: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Unit {
    #[default]
    Number,
    Count,
    Percent,
    Names(Vec<String>),
}

impl Axis {
    /// Of plain numbers.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    /// Of whole numbers.
    pub fn count(label: impl Into<String>) -> Self {
        Self { unit: Unit::Count, ..Self::new(label) }
    }

    /// Of fractions, shown as percentages.
    pub fn percent(label: impl Into<String>) -> Self {
        Self { unit: Unit::Percent, ..Self::new(label) }
    }

    /// Of categories, which stand at 0, 1, 2 and so on.
    pub fn names(label: impl Into<String>, names: Vec<String>) -> Self {
        let ends = [-0.5, names.len() as f64 - 0.5];
        Self { unit: Unit::Names(names), ..Self::new(label) }.covering(ends)
    }

    /// On a logarithmic scale, where values of 0 or less leave a gap.
    pub fn logarithmic(self) -> Self {
        Self { is_logarithmic: true, ..self }
    }

    /// With `values` in its range, whatever the marks are.
    pub fn covering(mut self, values: impl IntoIterator<Item = f64>) -> Self {
        self.covers.extend(values);
        self
    }

    /// From one end to the other exactly. The marks must keep within them.
    pub fn spanning(self, ends: [f64; 2]) -> Self {
        Self { is_exact: true, ..self.covering(ends) }
    }

    pub(super) fn has_names(&self) -> bool {
        matches!(self.unit, Unit::Names(_))
    }

    /// Points are spread out within a category, but all belong to it.
    pub(super) fn snapped(&self, value: f64) -> f64 {
        if let Unit::Names(_) = self.unit { value.round() + 0.0 } else { value }
    }

    /// How `value` reads in a table, or under the pointer.
    pub(super) fn text(&self, value: f64) -> String {
        match &self.unit {
            _ if !value.is_finite() => "overflowed".into(),
            Unit::Names(names) => names.get(value.round() as usize).cloned().unwrap_or_default(),
            Unit::Percent => percent(value),
            Unit::Count if value.fract() == 0.0 => value.to_string(),
            Unit::Count | Unit::Number => figure(value),
        }
    }

    /// Lays the axis over `values`, with about `ticks` ticks.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>, ticks: f64) -> Scale {
        let scale = Scale { ends: [0.0, 1.0], is_logarithmic: self.is_logarithmic, ticks: vec![] };
        // A range needs room at its ends, unless it is exact.
        let limit = if self.is_exact { f64::INFINITY } else { 1e300 };
        let values = values.filter(|_| !self.is_exact);
        let places = values.chain(self.covers.iter().copied()).map(|it| scale.transform(it));
        let ends = places.filter(|it| it.abs() < limit).map(|it| [it; 2]);
        let ends = ends.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let [low, high] = ends.unwrap_or([0.0, 1.0]);
        let room = match &self.unit {
            Unit::Names(_) => 0.0,
            _ if self.is_exact && low < high => 0.0,
            _ if high - low > 1e-9 * high.abs() => 0.04 * (high - low),
            _ if self.is_logarithmic || high == 0.0 => 0.5,
            _ => 0.1 * high.abs(),
        };
        let ends = [low - room, high + room];
        Scale { ends, ticks: self.ticks(ends, ticks.max(2.0)), ..scale }
    }

    fn ticks(&self, [low, high]: [f64; 2], wanted: f64) -> Vec<(f64, String)> {
        let values = match &self.unit {
            Unit::Names(names) => return (0..).map(f64::from).zip(names.clone()).collect(),
            _ if self.is_logarithmic && high - low > 1.2 => {
                let powers = round_steps([low, high], wanted, 1.0);
                // One tick alone gives no scale.
                let thirds =
                    powers.iter().flat_map(|it| [it - 1.0, *it]).map(|it| it + 3f64.log10());
                let thirds = thirds.filter(|it| powers.len() < 2 && (low..=high).contains(it));
                powers.iter().copied().chain(thirds).map(|it| 10f64.powf(it)).collect()
            }
            _ if self.is_logarithmic => {
                round_steps([low, high].map(|it| 10f64.powf(it)), 0.7 * wanted, 0.0)
            }
            Unit::Count => round_steps([low, high], wanted, 1.0),
            Unit::Number | Unit::Percent => round_steps([low, high], wanted, 0.0),
        };
        let text = |value: f64| match self.unit {
            Unit::Percent => format!("{}%", tick_label(100.0 * value)),
            _ => tick_label(value),
        };
        values.into_iter().map(|value| (value, text(value))).collect()
    }
}

/// The multiples, within the ends, of a step of 1, 2 or 5 times a power of ten.
fn round_steps([low, high]: [f64; 2], wanted: f64, least_step: f64) -> Vec<f64> {
    let rough = (high - low) / wanted;
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|&it| it >= 0.75 * rough);
    let step = step.unwrap_or(10.0 * power).max(least_step);
    if !step.is_normal() {
        return Vec::new();
    }
    let multiples = (low / step).ceil() as i64..=(high / step).floor() as i64;
    multiples.map(|it| it as f64 * step).collect()
}

/// A round number, without the rounding error that multiplying leaves on it.
fn tick_label(value: f64) -> String {
    let value: f64 = format!("{value:.11e}").parse().unwrap_or(value);
    let is_plain = value == 0.0 || (1e-4..1e6).contains(&value.abs());
    if is_plain { value.to_string() } else { format!("{value:e}") }.replace('-', "−")
}

/// An axis with its range settled.
pub(super) struct Scale {
    ends: [f64; 2],
    is_logarithmic: bool,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Scale {
    /// From the top down, as a list reads.
    pub(super) fn reverse(&mut self) {
        self.ends.reverse();
    }

    fn transform(&self, value: f64) -> f64 {
        if self.is_logarithmic { value.log10() } else { value }
    }

    /// How far along `value` lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        (self.transform(value) - self.ends[0]) / (self.ends[1] - self.ends[0])
    }
}
