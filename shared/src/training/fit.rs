//! Whether a recipe, a method, a network and some images go together.

use crate::data::order;
use crate::method::Method;
use crate::network::Architecture;
use crate::recipe::Recipe;
use crate::{Result, require};

/// FSFP holds trials × batch × classes draws at once.
const MAX_NOISE_DRAWS: u64 = 1 << 28;

/// Refuses, by name, a setting that the `method` or the network cannot use on `count` images of that `side`.
pub fn check_fit(
    recipe: &Recipe,
    method: Method,
    architecture: Architecture,
    [count, side]: [usize; 2],
) -> Result<()> {
    recipe.check()?;
    architecture.check_side(side)?;
    order::check_leave_out(recipe, count)?;
    require!(
        recipe.sam_batch.is_none() || method.reads("sam-batch"),
        "sam-batch does not apply to {}, which perturbs no weights",
        method.name()
    );
    require!(
        recipe.cutout <= side,
        "cutout must be at most the images' {side} pixels, not {}",
        recipe.cutout
    );
    let batch_size = recipe.batch_size.min(count);
    let draws = [recipe.trials, batch_size, architecture.classes].map(|size| size as u64);
    let draws: u64 = draws.into_iter().product();
    require!(
        draws <= MAX_NOISE_DRAWS || !method.reads("trials"),
        "trials × batch-size × classes is {draws}; the limit is {MAX_NOISE_DRAWS}"
    );
    let (least, key) = recipe
        .sam_batch
        .map_or((batch_size, "batch-size"), |part| (part.min(batch_size), "sam-batch"));
    require!(
        least > 1 || !architecture.graph_at(side).normalises_one_pixel,
        "a {architecture} ends in one pixel, so its batch norm needs two images or more a batch\n  Raise {key}."
    );
    Ok(())
}
