//! A metric's name and values, as people read them.

use crate::digits::{figure, significant};
use crate::runs::GAP;
use crate::spelling::capitalised;

/// How one metric is shown.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// The metric.
    pub name: &'a str,
    /// Whether its values are fractions, to be shown as percentages.
    pub in_percent: bool,
}

impl Column<'_> {
    /// Its name for people. Only a name in the style of flatlab's own loses its underscores.
    pub fn words(&self) -> String {
        if !self.name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_')
        {
            return self.name.into();
        }
        let words = self.name.split('_').map(|word| match word {
            "nll" => "NLL",
            "ece" => "ECE",
            "train" => "training",
            "hessian" => "Hessian",
            "normalized" => "normalised",
            GAP if self.name == GAP => "generalisation gap",
            word => word,
        });
        words
            .collect::<Vec<_>>()
            .join(" ")
            .replace("r flat", "R_flat")
            .replace("worst case", "worst-case")
    }

    /// The same, as it opens a heading.
    pub fn heading(&self) -> String {
        capitalised(self.words())
    }

    /// That with its unit.
    pub(crate) fn title(&self) -> String {
        self.heading() + if self.in_percent { " (%)" } else { "" }
    }

    pub(crate) fn value(&self, value: f64) -> String {
        if self.in_percent { format!("{:.2}", 100.0 * value) } else { figure(value) }
    }

    /// For a spread or a difference, of which fewer digits mean anything.
    pub(crate) fn rough(&self, value: f64) -> String {
        if self.in_percent { self.value(value) } else { significant(value, 3) }
    }

    pub(crate) fn signed(&self, value: f64) -> String {
        format!("{}{}", if value > 0.0 { "+" } else { "" }, self.rough(value))
    }

    pub(crate) fn spread(&self, mean: f64, sd: Option<f64>) -> String {
        let mean = self.value(mean);
        // The mean's own decimals, unless they would hide the spread.
        let decimals = mean.split_once('.').filter(|_| !mean.contains('e')).map(|it| it.1.len());
        match (sd, decimals) {
            (None, _) => mean,
            (Some(sd), Some(places)) if !self.in_percent && sd >= 0.1f64.powi(places as i32) => {
                format!("{mean} ± {sd:.places$}")
            }
            (Some(sd), _) => format!("{mean} ± {}", self.rough(sd)),
        }
    }

    pub(crate) fn interval(&self, [low, high]: [f64; 2]) -> String {
        format!("{} to {}", self.signed(low), self.signed(high))
    }
}
