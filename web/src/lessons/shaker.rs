//! One row of logits, shaken again and again. The draws are those of `flatlab probe` on that row.

use std::collections::VecDeque;

use flatlab_shared::metrics::argmax;
use flatlab_shared::probe::Row;
use flatlab_shared::probe::algorithm::{Noise, is_flipped};
use flatlab_shared::random::{Purpose, Stream};

/// How many of the latest shakes are remembered.
const RECENT: usize = 60;

/// The shakes so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Shaker {
    logits: Vec<f64>,
    noise: f64,
    seed: u32,
    /// What holds whatever is drawn.
    pub exact: Row,
    /// How many there have been.
    pub trials: usize,
    /// How many changed the top class.
    pub flips: usize,
    /// How many moved no logit as far as the certificate, and how many of those flipped.
    pub gentle: [usize; 2],
    /// The logits after the latest.
    pub shaken: Vec<f64>,
    /// The top class after each of the latest, oldest first.
    pub recent: VecDeque<usize>,
    /// The trials and the flip rate, at ever longer intervals.
    pub rates: Vec<[f64; 2]>,
}

impl Shaker {
    /// Shakes `logits` once, with noise of this standard deviation.
    pub fn new(logits: &[f64], noise: f64, seed: u32) -> Self {
        let mut shaker = Self {
            logits: logits.into(),
            noise,
            seed,
            exact: Row::of(logits, noise),
            trials: 0,
            flips: 0,
            gentle: [0; 2],
            shaken: Vec::new(),
            recent: VecDeque::new(),
            rates: Vec::new(),
        };
        shaker.shake(1);
        shaker
    }

    /// Shakes `count` more times.
    pub fn shake(&mut self, count: usize) {
        let stream = Stream::new(self.seed.into(), Purpose::ProbeNoise, 0);
        let trials = self.trials..self.trials + count;
        let noise = Noise::Drawn { stream, scale: self.noise, trials: trials.end };
        for sigma in noise.rows(trials, self.logits.len()).chunks(self.logits.len()) {
            let flip = usize::from(is_flipped(&self.logits, sigma, self.exact.prediction));
            (self.trials, self.flips) = (self.trials + 1, self.flips + flip);
            if sigma.iter().all(|it| it.abs() < self.exact.certificate()) {
                self.gentle = [self.gentle[0] + 1, self.gentle[1] + flip];
            }
            self.shaken = self.logits.iter().zip(sigma).map(|(z, s)| z + s).collect();
            if self.recent.len() == RECENT {
                self.recent.pop_front();
            }
            self.recent.push_back(argmax(&self.shaken));
            if self.rates.last().is_none_or(|it| self.trials as f64 >= 1.03 * it[0]) {
                self.rates.push([self.trials as f64, self.rate()]);
            }
        }
    }

    /// The share that flipped.
    pub fn rate(&self) -> f64 {
        self.flips as f64 / self.trials as f64
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn the_counted_rate_nears_the_normal_tail_and_no_gentle_shake_flips() {
        let mut shaker = Shaker::new(&[0.1, 0.0], 0.1, 0);
        shaker.shake(39_999);
        // Φ(−1/√2), and (2Φ(½) − 1)², each to four standard errors.
        assert_abs_diff_eq!(shaker.rate(), 0.239_75, epsilon = 0.0086);
        assert_abs_diff_eq!(shaker.gentle[0] as f64 / 4e4, 0.146_63, epsilon = 0.0071);
        assert_eq!(shaker.gentle[1], 0);
        assert!(shaker.recent.len() == RECENT && shaker.rates.len() < 300);
    }
}
