//! Two-sided t-tests of a difference of means.

use serde::Serialize;
use statrs::distribution::{ChiSquared, Continuous, ContinuousCDF, Normal, StudentsT};

use super::sample::Sample;

/// A p-value below this is called significant.
pub const LEVEL: f64 = 0.05;

/// A spread this small beside the values is their rounding.
const ROUNDING: f64 = 1e-13;
const POWER: f64 = 0.8;
const HAS_DF: &str = "a test has degrees of freedom";

/// One test, with the interval and the sensitivity that go with it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Test {
    /// The difference that it tests.
    pub difference: f64,
    /// That difference over its standard error.
    pub t: f64,
    /// The degrees of freedom.
    pub df: f64,
    /// The two-sided p-value.
    pub p: f64,
    /// The 95% confidence interval of the difference.
    pub interval: [f64; 2],
    /// The true difference that a test at 5% would find four times in five, were the spread the
    /// one seen here.
    pub detectable: f64,
    #[serde(skip)]
    error: f64,
}

impl Test {
    /// With one variance for both samples.
    pub fn student(a: &Sample, b: &Sample) -> Option<Self> {
        let squares = |it: &Sample| it.sd.unwrap_or(0.0).powi(2) * (it.count - 1) as f64;
        let df = (a.count + b.count - 2) as f64;
        let weight = 1.0 / a.count as f64 + 1.0 / b.count as f64;
        let error = ((squares(a) + squares(b)) / df * weight).sqrt();
        Self::new(a.mean - b.mean, error, df, a.mean)
    }

    /// With a variance for each sample.
    pub fn welch(a: &Sample, b: &Sample) -> Option<Self> {
        let errors = [a.standard_error()?, b.standard_error()?];
        let error = libm::hypot(errors[0], errors[1]);
        let part = |own: f64, sample: &Sample| (own / error).powi(4) / (sample.count - 1) as f64;
        Self::new(a.mean - b.mean, error, (part(errors[0], a) + part(errors[1], b)).recip(), a.mean)
    }

    /// Of one sample's mean.
    pub(crate) fn against_zero(sample: &Sample) -> Option<Self> {
        Self::new(sample.mean, sample.standard_error()?, (sample.count - 1) as f64, sample.mean)
    }

    /// Of the differences within `pairs`.
    pub fn paired(pairs: &[[f64; 2]]) -> Option<Self> {
        let differences = Sample::of(&pairs.iter().map(|[a, b]| a - b).collect::<Vec<_>>())?;
        let size = pairs.iter().map(|[a, b]| a.abs().max(b.abs())).fold(0.0, f64::max);
        Self::new(differences.mean, differences.standard_error()?, (pairs.len() - 1) as f64, size)
    }

    fn new(difference: f64, error: f64, df: f64, size: f64) -> Option<Self> {
        let t = difference / error;
        (error > ROUNDING * size.abs() && error.is_finite() && t.is_finite()).then_some(())?;
        let p = two_sided(t, df)?;
        Some(Self { difference, t, df, p, interval: [0.0; 2], detectable: 0.0, error }.at(LEVEL))
    }

    /// With the interval and the detectable difference of a test at another `level` than 5%.
    pub(super) fn at(self, level: f64) -> Self {
        let Self { difference, df, error, .. } = self;
        let critical = -StudentsT::new(0.0, 1.0, df).expect(HAS_DF).inverse_cdf(level / 2.0);
        Self {
            interval: [difference - critical * error, difference + critical * error],
            detectable: detectable_shift(df, critical) * error,
            ..self
        }
    }
}

/// The shift δ at which a noncentral t passes `critical` with the chance [`POWER`]. That chance is the
/// mean of Φ(δ − critical × s), where s² is χ²/df.
fn detectable_shift(df: f64, critical: f64) -> f64 {
    let width = (2.0 * df).sqrt().recip();
    let mut guess = critical + 0.84 * libm::hypot(critical * width, 1.0);
    if critical * width > 2.0 {
        // Φ is nearly a step, so δ is critical × s at that quantile of s, and a term for Φ's slope.
        let s = (ChiSquared::new(df).expect(HAS_DF).inverse_cdf(POWER) / df).sqrt();
        guess = critical * s + (df * s - (df - 1.0) / s) / (2.0 * critical);
    }
    if critical * width > 14.0 {
        return guess;
    }
    // Newton's method, on the trapezoid rule in ln s, whose lower tail is long for few degrees of freedom.
    let point = |place: i32| {
        let log = f64::from(place) * width / 16.0;
        (libm::exp(log), libm::exp(df * (log - libm::expm1(2.0 * log) / 2.0)))
    };
    let points: Vec<(f64, f64)> = (-400..100).map(point).filter(|it| it.1 > 1e-9).collect();
    let mean = |of: &dyn Fn(f64) -> f64| {
        points.iter().map(|&(s, weight)| weight * of(critical * s)).sum::<f64>()
    };
    let (total, normal) = (mean(&|_| 1.0), Normal::standard());
    (0..4).fold(guess, |shift, _| {
        shift
            - (mean(&|it| normal.cdf(shift - it)) - POWER * total)
                / mean(&|it| normal.pdf(shift - it))
    })
}

pub(super) fn two_sided(t: f64, df: f64) -> Option<f64> {
    Some(2.0 * StudentsT::new(0.0, 1.0, df).ok()?.sf(t.abs()))
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn the_fsfp_papers_resnet18_accuracies_give_scipys_figures() {
        let fsfp = Sample::of(&[64.33, 64.28, 64.13, 64.83, 64.71]).unwrap();
        let sgd = Sample::of(&[62.96, 62.40, 62.49, 62.44, 63.15]).unwrap();
        let [student, welch] = [Test::student, Test::welch].map(|test| test(&fsfp, &sgd).unwrap());
        for (found, expected) in
            [(student.t, 8.6861), (student.p, 2.4039e-5), (welch.p, 2.6960e-5), (welch.df, 7.8525)]
        {
            assert_relative_eq!(found, expected, epsilon = 0.0, max_relative = 5e-5);
        }
    }

    #[test]
    fn two_pairs_follow_the_cauchy_distribution() {
        // Differences 1 and 3: mean 2, standard error 1, one degree of freedom.
        let test = Test::paired(&[[11.0, 10.0], [53.0, 50.0]]).unwrap();
        let quantile = |chance: f64| (std::f64::consts::PI * (chance - 0.5)).tan();
        assert_relative_eq!(
            test.p,
            1.0 - 2f64.atan() / std::f64::consts::FRAC_PI_2,
            epsilon = 1e-9
        );
        assert_relative_eq!(test.interval[1], 2.0 + quantile(0.975), epsilon = 1e-6);
        // From SciPy's noncentral t.
        assert_relative_eq!(test.detectable, 16.334_009, epsilon = 1e-4);
    }

    #[test]
    fn without_a_spread_there_is_no_test() {
        let [one, flat] = [&[0.3][..], &[0.1; 3]].map(|it| Sample::of(it).unwrap());
        for (a, b) in [(one, one), (flat, flat), (one, flat)] {
            assert_eq!((Test::student(&a, &b), Test::welch(&a, &b)), (None, None));
        }
        // These differences are all 0.1, but for rounding.
        assert_eq!(Test::paired(&[[0.1, 0.0], [0.3, 0.2], [0.8, 0.7]]), None);
    }
}
