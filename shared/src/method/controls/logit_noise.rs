//! Does the gradient's structure matter? Gaussian noise of the same norm in its place.

use flatlab_kernels::noise::normals;
use flatlab_kernels::vector::norm;

use super::ratio::ratio;
use crate::method::definition::Method;
use crate::method::fsfp::{self, Penalty, Probe, SETTINGS, penalised};

pub(in crate::method) const LOGIT_NOISE: Method =
    Method::new("logit-noise", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(probe: &Probe) -> Penalty {
    let Penalty { r_flat, gradient } = fsfp::penalty(probe);
    let draws = normals(probe.stream.key(), 1.0, gradient.dims(), &gradient);
    // Like every gradient through a softmax, each row sums to 0.
    let centred = draws.clone() - draws.mean_dim(1);
    let factor = ratio(norm(gradient), norm(centred.clone()));
    Penalty { r_flat, gradient: centred * factor.unsqueeze() }
}
