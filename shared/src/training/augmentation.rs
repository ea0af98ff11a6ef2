//! Cutout (DeVries and Taylor 2017) and mixup (Zhang et al. 2018), on a batch that is already normalised.

use burn::tensor::{Int, Tensor};
use statrs::function::beta::beta_reg;

use crate::random::{Purpose, Stream};
use crate::recipe::Recipe;
use crate::step::batch::Batch;

/// The top and the left of the square that `example` loses in `epoch`. Its centre may be any pixel of
/// an image of that `side`, so a part of it may lie outside.
pub(super) fn corner(recipe: &Recipe, epoch: usize, example: usize, side: usize) -> [f32; 2] {
    let draws = Stream::new(recipe.seed, Purpose::Cutout, epoch as u64).key().uniforms_at(example);
    draws.map(|draw| (f64::from(draw) * side as f64).floor() as f32 - (recipe.cutout / 2) as f32)
}

/// Zeroes a square of that `size` in each of the `images`, at its row of the `corners`.
pub(super) fn cut_out(images: Tensor<4>, corners: Tensor<2>, size: usize) -> Tensor<4> {
    let [batch, side, ..] = images.dims();
    let places =
        Tensor::<1, Int>::arange(0..side as i64, &images.device()).float().unsqueeze::<2>();
    let [rows, columns] = [0, 1].map(|axis| {
        let offsets = places.clone() - corners.clone().narrow(1, axis, 1);
        (offsets - (size - 1) as f64 / 2.0).abs().lower_scalar(size as f64 / 2.0).float()
    });
    let square = rows.reshape([batch, side, 1, 1]) * columns.reshape([batch, 1, side, 1]);
    images * (square.neg() + 1.0)
}

/// Blends each example with the one before it in the `batch`, by one share for the whole `step`.
pub(super) fn mix_up(batch: Batch, recipe: &Recipe, step: u64) -> Batch {
    let [draw, _] = Stream::new(recipe.seed, Purpose::Mixup, step).key().uniforms_at(0);
    let share = beta_quantile(recipe.mixup, draw.into());
    let (count, Batch { images, labels, .. }) = (batch.size(), batch);
    let places = Tensor::<1, Int>::arange(0..count as i64, &images.device());
    let before = (places + (count as i64 - 1)).remainder_scalar(count as i64);
    Batch {
        images: images.clone() * (1.0 - share) + images.select(0, before.clone()) * share,
        partners: Some((labels.clone().select(0, before), share)),
        labels,
    }
}

/// Of Beta(α, α), by bisection, which stays right where a small α piles it up at both ends.
fn beta_quantile(alpha: f64, probability: f64) -> f64 {
    (1..=30).fold(0.0, |below, halvings| {
        let trial = below + 0.5f64.powi(halvings);
        if beta_reg(alpha, alpha, trial) < probability { trial } else { below }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::f64::consts::FRAC_PI_2;

    use approx::assert_abs_diff_eq;
    use flatlab_kernels::test_device::{device, values};
    use flatlab_kernels::transfer::upload;

    use super::*;

    #[test]
    fn the_share_follows_the_uniform_and_the_arcsine_distribution() {
        for probability in [0.001, 0.3, 0.5, 0.97] {
            assert_abs_diff_eq!(beta_quantile(1.0, probability), probability, epsilon = 1e-8);
            let arcsine = (FRAC_PI_2 * probability).sin().powi(2);
            assert_abs_diff_eq!(beta_quantile(0.5, probability), arcsine, epsilon = 1e-8);
        }
    }

    #[test]
    fn a_square_is_cut_at_the_border_and_may_have_any_centre() {
        let corners = upload(&[-1.0, 1.0, 1.0, 0.0], &device()).reshape([2, 2]);
        let found = values(cut_out(Tensor::ones([2, 3, 3, 1], &device()), corners, 2));
        let expected = [[1, 0, 0, 1, 1, 1, 1, 1, 1], [1, 1, 1, 0, 0, 1, 0, 0, 1u8]];
        assert_eq!(found, Vec::from_iter(expected.concat().into_iter().map(f32::from)));

        let recipe = Recipe { cutout: 4, ..Recipe::default() };
        let corners = (0..2000).map(|example| corner(&recipe, 0, example, 8).map(|it| it as i32));
        let all = (-2..6).flat_map(|top| (-2..6).map(move |left| [top, left]));
        assert_eq!(BTreeSet::from_iter(corners), BTreeSet::from_iter(all));
    }
}
