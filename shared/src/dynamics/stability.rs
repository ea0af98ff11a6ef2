//! Statistical algorithmic stability: how far one training example moves a loss's time average.

use serde::{Deserialize, Serialize};

use super::bound::{Generalisation, Risk};
use super::mixing;
use crate::statistics::{Corrected, MAX_VALUE, Sample, Test, mean};
use crate::{Result, require};

/// The loss series of runs that each leave out one training example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Series {
    /// That of their arm, or of their file.
    pub name: String,
    /// Their arm's name, as a report's runs have it, if they are flatlab's.
    pub arm: Option<String>,
    /// Their training method, if it is known.
    pub method: Option<String>,
    /// Their fraction of wrong labels, if it is known.
    pub label_noise: Option<f64>,
    /// The name of the series that these are held against.
    pub baseline: Option<String>,
    /// The first epochs, which no figure counts.
    pub run_up: usize,
    /// What Theorem 1 needs, if it is known.
    pub risk: Option<Risk>,
    /// What a reader should know of how they were gathered.
    pub notes: Vec<String>,
    /// All of one length.
    pub runs: Vec<Losses>,
}

/// One run's series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Losses {
    /// Its column's name, or the example that it leaves out.
    pub name: String,
    /// The test loss after each epoch.
    pub losses: Vec<f64>,
}

/// What some [`Series`] show.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stability {
    /// How many runs there are.
    pub runs: usize,
    /// And pairs of them.
    pub pairs: usize,
    /// The epochs after the run-up.
    pub epochs: usize,
    /// Each run's mean over those.
    pub time_averages: Vec<f64>,
    /// The mean of these.
    pub test_loss: f64,
    /// The mean distance between two time averages, given two runs.
    pub beta: Option<f64>,
    /// Its standard error, by the jackknife over runs, given three.
    pub beta_error: Option<f64>,
    /// Its 95% interval.
    pub beta_interval: Option<[f64; 2]>,
    /// From lag 0, as a mean over the runs that are not constant.
    pub autocorrelation: Vec<f64>,
    /// The factor λ by which that shrinks at each lag.
    pub mixing_rate: Option<f64>,
    /// 1/(1 − λ), in epochs.
    pub mixing_time: Option<f64>,
    /// Given a [`Risk`].
    pub generalisation: Option<Generalisation>,
    /// The series' own, and why any figure is missing.
    pub notes: Vec<String>,
}

/// One β over another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ratio {
    /// Below 1, the first is the more stable.
    pub value: f64,
    /// Its 95% interval, under Holm's correction.
    pub interval: Option<[f64; 2]>,
    /// The p-value of a ratio of 1, under that correction.
    pub holm_p: Option<f64>,
}

/// The mean of the first value, of the first two, and so on.
pub fn running_averages(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut average = 0.0;
    let next = |(value, count): (f64, u32)| {
        average += (value - average) / f64::from(count);
        average
    };
    values.into_iter().zip(1..).map(next).collect()
}

impl Series {
    /// The most runs in one set.
    pub const MAX_RUNS: usize = 1000;
    /// The most runs × epochs.
    pub const MAX_VALUES: usize = 5_000_000;

    /// A sixth of the `epochs`, as in the authors' protocol.
    pub fn usual_run_up(epochs: usize) -> usize {
        epochs / 6
    }

    /// The length of each series, with its run-up.
    pub fn epochs(&self) -> usize {
        self.runs.first().map_or(0, |it| it.losses.len())
    }

    /// Leaves out, and names, the runs that stopped short. A lone run that went on a little further
    /// than several others is cut to their length.
    pub fn even_out(&mut self) {
        let mut lengths: Vec<usize> = self.runs.iter().map(|it| it.losses.len()).collect();
        lengths.sort_unstable();
        let length = match lengths[..] {
            [.., third, second, longest] if third == second && 4 * second >= 3 * longest => second,
            _ => lengths.last().copied().unwrap_or(0),
        };
        for Losses { name, losses } in &mut self.runs {
            let own = losses.len();
            if own < length {
                self.notes
                    .push(format!("`{name}` is left out: it ends after {own} of {length} epochs"));
            } else if own > length {
                self.notes.push(format!("`{name}` is cut to the {length} epochs of the others"));
                losses.truncate(length);
            }
        }
        self.runs.retain(|it| it.losses.len() == length);
    }

    /// Refuses series that have no statistics, and says why.
    pub fn check(&self) -> Result<()> {
        let (runs, epochs, run_up) = (self.runs.len(), self.epochs(), self.run_up);
        require!(
            (1..=Self::MAX_RUNS).contains(&runs),
            "there are {runs} runs; the limits are 1 and {}",
            Self::MAX_RUNS
        );
        require!(
            epochs <= Self::MAX_VALUES / runs,
            "there are {runs} runs of {epochs} epochs; the limit is {} values",
            Self::MAX_VALUES
        );
        for Losses { name, losses } in &self.runs {
            require!(losses.len() == epochs, "`{name}` has {} epochs, not {epochs}", losses.len());
            require!(
                losses.iter().all(|it| it.abs() <= MAX_VALUE),
                "a loss of `{name}` is past the limit of {MAX_VALUE:e}"
            );
        }
        require!(
            run_up < epochs,
            "a run-up of {run_up} leaves nothing: the shortest series has {epochs} epochs\n  Give a shorter --run-up."
        );
        if let Some(noise) = self.label_noise {
            require!(
                (0.0..=1.0).contains(&noise),
                "label-noise is a fraction from 0 to 1 (0.1 is 10%), not {noise}"
            );
        }
        self.risk.as_ref().map_or(Ok(()), Risk::check)
    }

    fn settled(&self) -> impl Iterator<Item = &[f64]> {
        self.runs.iter().map(|it| it.losses.get(self.run_up..).unwrap_or_default())
    }

    fn highest(&self) -> f64 {
        self.settled().flatten().copied().fold(0.0, f64::max)
    }

    /// Each run's time average so far, at each epoch after the run-up.
    pub fn running_averages(&self) -> Vec<Vec<f64>> {
        self.settled().map(|it| running_averages(it.iter().copied())).collect()
    }

    /// Every figure.
    pub fn stability(&self) -> Result<Stability> {
        self.check()?;
        let (runs, epochs) = (self.runs.len(), self.epochs() - self.run_up);
        let time_averages: Vec<f64> = self.settled().map(mean).collect();
        let (test_loss, (beta, beta_error)) = (mean(&time_averages), beta(&time_averages));
        let each: Vec<Vec<f64>> = self.settled().filter_map(mixing::autocorrelation).collect();
        let at_lag = |lag: usize| mean(&each.iter().map(|it| it[lag]).collect::<Vec<_>>());
        let autocorrelation: Vec<f64> = (0..each.first().map_or(0, Vec::len)).map(at_lag).collect();
        let mixing_rate = mixing::rate(&autocorrelation, each.len() * epochs);
        let mut stability = Stability {
            runs,
            pairs: runs * (runs - 1) / 2,
            epochs,
            time_averages,
            test_loss,
            beta,
            beta_error,
            beta_interval: None,
            autocorrelation,
            mixing_rate,
            mixing_time: mixing_rate.map(|it| (1.0 - it).recip()),
            generalisation: self.risk.map(|it| it.against(test_loss, self.highest(), beta)),
            notes: self.notes.clone(),
        };
        stability.beta_interval = stability
            .log_beta()
            .and_then(|it| Some(Test::against_zero(&it)?.interval.map(libm::exp)));
        stability.notes.extend(self.caveats(&stability, runs - each.len()));
        Ok(stability)
    }

    fn caveats(&self, found: &Stability, constant: usize) -> Vec<String> {
        let (runs, epochs) = (found.runs, found.epochs);
        let mut notes = Vec::new();
        match (runs, found.beta_interval) {
            (1, _) => notes.push("a single run has no β, which compares two or more".into()),
            (2, _) => notes.push("two runs give β no interval; that needs three or more".into()),
            (_, None) => notes.push("β has no interval: it is the same without any one run".into()),
            _ => {}
        }
        if constant > 0 {
            notes.push(format!(
                "a constant series has no autocorrelation or mixing rate, and {constant} of {runs} are constant after the run-up"
            ));
        }
        if found.mixing_time.is_some_and(|it| 10.0 * it > epochs as f64) {
            notes.push(format!(
                "{epochs} epochs are under ten mixing times, so the loss may still be drifting, and the mixing rate is likely too low"
            ));
        }
        let obstacle = self.risk.and_then(|it| it.cap_above(self.highest()).err());
        notes.extend(obstacle.map(|it| format!("Theorem 1 gives no bound: {it}")));
        notes
    }
}

/// β, and its standard error. Pairs share runs, so it is a run that the jackknife leaves out.
fn beta(averages: &[f64]) -> (Option<f64>, Option<f64>) {
    let runs = averages.len() as f64;
    let from_others = |own: &f64| averages.iter().map(|it| (it - own).abs()).sum::<f64>();
    let distances: Vec<f64> = averages.iter().map(from_others).collect();
    let total: f64 = distances.iter().sum();
    let without = |own: &f64| (total - 2.0 * own) / ((runs - 1.0) * (runs - 2.0));
    let spread = Sample::of(&distances.iter().map(without).collect::<Vec<_>>());
    let error =
        spread.filter(|_| runs > 2.0).and_then(|it| Some(it.standard_error()? * (runs - 1.0)));
    ((runs > 1.0).then(|| total / (runs * (runs - 1.0))), error)
}

impl Stability {
    /// ln β as the mean of a sample, with its standard error. β is skewed, and its logarithm less so.
    fn log_beta(&self) -> Option<Sample> {
        let beta = self.beta.filter(|&it| it > 0.0)?;
        let sd = self.beta_error.map(|it| it / beta * (self.runs as f64).sqrt());
        Some(Sample { count: self.runs, mean: libm::log(beta), sd })
    }
}

impl Ratio {
    /// For each of `pairs`, the first's β over the second's. Welch's tests of their logarithms are
    /// corrected together.
    pub fn all(pairs: &[Option<[&Stability; 2]>]) -> Vec<Option<Self>> {
        let logs = pairs.iter().map(|it| it.and_then(|[a, b]| a.log_beta().zip(b.log_beta())));
        let tests: Vec<_> =
            logs.clone().map(|it| it.and_then(|(a, b)| Test::welch(&a, &b))).collect();
        let ratio = |(logs, test): (Option<(Sample, Sample)>, Option<Corrected>)| {
            logs.map(|(own, other)| Self {
                value: libm::exp(own.mean - other.mean),
                interval: test.map(|it| it.interval.map(libm::exp)),
                holm_p: test.map(|it| it.holm_p),
            })
        };
        logs.zip(Corrected::all(&tests)).map(ratio).collect()
    }
}
