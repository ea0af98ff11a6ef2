//! The numbers that a setting may take.

use crate::{Result, require};

/// Which numbers a setting may take. In a list, it holds for each.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    /// A whole number from the first to the second.
    Whole(u64, u64),
    /// One that passes the test. The words follow the setting's name in a refusal.
    Rule(fn(f64) -> bool, &'static str),
}

impl Limit {
    /// Above 0, and finite in f32, which training computes in.
    pub const POSITIVE: Self =
        Self::Rule(|it| it > 0.0 && (it as f32).is_finite(), "must be a finite number above 0");
    /// The same, or 0.
    pub const NOT_NEGATIVE: Self =
        Self::Rule(|it| it >= 0.0 && (it as f32).is_finite(), "must be a finite number, 0 or more");
    /// What a whole number in TOML can hold.
    pub const SEED: Self = Self::Whole(0, i64::MAX as u64);

    /// Refuses any of the `numbers`, which have commas between, by the `key` of their setting.
    pub(crate) fn check(self, key: &str, numbers: &str) -> Result<()> {
        numbers.split(',').try_for_each(|number| self.check_one(key, number))
    }

    fn check_one(self, key: &str, number: &str) -> Result<()> {
        match self {
            Self::Whole(least, most) => require!(
                number.parse().is_ok_and(|it: u64| (least..=most).contains(&it)),
                "{key} must be from {least} to {most}, not {number}"
            ),
            Self::Rule(admits, rule) => {
                let number = number.parse().unwrap_or(f64::NAN);
                let short = format!("{number:?}");
                require!(admits(number), "{key} {rule}, not {}", short.trim_end_matches(".0"));
            }
        }
        Ok(())
    }
}
