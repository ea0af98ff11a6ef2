//! The flags for what is measured along a run.

use flatlab_shared::tracking::Tracking;

#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Along the run")]
pub struct TrackingFlags {
    /// Score the test split only after every Nth epoch, and after the last [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    test_every: Option<u32>,
    /// Find the training loss's top Hessian eigenvalue after every Nth epoch, and after the last
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    curvature_every: Option<u32>,
    /// On at most this many training examples [default: 512]
    #[arg(long, value_name = "N", requires = "curvature_every", value_parser = clap::value_parser!(u32).range(2..))]
    curvature_examples: Option<u32>,
}

impl From<TrackingFlags> for Tracking {
    fn from(flags: TrackingFlags) -> Self {
        let TrackingFlags { test_every, curvature_every, curvature_examples } = flags;
        Self { test_every, curvature_every, curvature_examples }
    }
}
