//! One row of logits, under one draw of noise after another. The draws are those of `flatlab probe` on that row.

use std::collections::VecDeque;

use flatlab_shared::metrics::argmax;
use flatlab_shared::probe::Row;
use flatlab_shared::probe::algorithm::{Noise, is_flipped};
use flatlab_shared::random::{Purpose, Stream};

/// How many of the latest trials are remembered.
const RECENT: usize = 60;

/// The trials so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Trials {
    logits: Vec<f64>,
    noise: f64,
    seed: u32,
    /// What holds whatever is drawn.
    pub exact: Row,
    /// How many there have been.
    pub count: usize,
    /// How many changed the top class.
    pub flips: usize,
    /// How many moved no logit as far as the certificate, and how many of those flipped.
    pub certified: [usize; 2],
    /// The logits after the latest.
    pub noisy_logits: Vec<f64>,
    /// The top class after each of the latest, oldest first.
    pub recent: VecDeque<usize>,
    /// The trials and the flip rate, at ever longer intervals.
    pub rates: Vec<[f64; 2]>,
}

impl Trials {
    /// The first trial on `logits`, with noise of this standard deviation.
    pub fn new(logits: &[f64], noise: f64, seed: u32) -> Self {
        let mut trials = Self {
            logits: logits.into(),
            noise,
            seed,
            exact: Row::of(logits, noise),
            count: 0,
            flips: 0,
            certified: [0; 2],
            noisy_logits: Vec::new(),
            recent: VecDeque::new(),
            rates: Vec::new(),
        };
        trials.draw(1);
        trials
    }

    /// Draws `more` trials.
    pub fn draw(&mut self, more: usize) {
        let stream = Stream::new(self.seed.into(), Purpose::ProbeNoise, 0);
        let trials = self.count..self.count + more;
        let noise = Noise::Drawn { stream, scale: self.noise, trials: trials.end };
        for sigma in noise.rows(trials, self.logits.len()).chunks(self.logits.len()) {
            let flip = usize::from(is_flipped(&self.logits, sigma, self.exact.prediction));
            (self.count, self.flips) = (self.count + 1, self.flips + flip);
            if sigma.iter().all(|it| it.abs() < self.exact.certificate()) {
                self.certified = [self.certified[0] + 1, self.certified[1] + flip];
            }
            self.noisy_logits = self.logits.iter().zip(sigma).map(|(z, s)| z + s).collect();
            if self.recent.len() == RECENT {
                self.recent.pop_front();
            }
            self.recent.push_back(argmax(&self.noisy_logits));
            if self.rates.last().is_none_or(|it| self.count as f64 >= 1.03 * it[0]) {
                self.rates.push([self.count as f64, self.rate()]);
            }
        }
    }

    /// The share that flipped.
    pub fn rate(&self) -> f64 {
        self.flips as f64 / self.count as f64
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn the_counted_rate_nears_the_normal_tail_and_no_certified_trial_flips() {
        let mut trials = Trials::new(&[0.1, 0.0], 0.1, 0);
        trials.draw(39_999);
        // Φ(−1/√2), and (2Φ(½) − 1)², each to four standard errors.
        assert_abs_diff_eq!(trials.rate(), 0.239_75, epsilon = 0.0086);
        assert_abs_diff_eq!(trials.certified[0] as f64 / 4e4, 0.146_63, epsilon = 0.0071);
        assert_eq!(trials.certified[1], 0);
        assert!(trials.recent.len() == RECENT && trials.rates.len() < 300);
    }
}
