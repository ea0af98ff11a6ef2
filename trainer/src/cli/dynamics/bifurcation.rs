//! `flatlab dynamics bifurcation`.

use std::path::PathBuf;

use anyhow::Result;
use flatlab_results::render::{dynamics, terminal};
use flatlab_results::stored::dynamics::Kind;
use flatlab_shared::dynamics::{Diagram, Window};

use crate::cli::output::Output;
use crate::cli::paths::check_output;
use crate::cli::pictures::flag::{SVG, save_picture};
use crate::cli::pictures::{diagram, svg};

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "Rates × starts × steps may be at most 20 billion, and rates × rows 4 million.

Examples:
  flatlab dynamics bifurcation --s 4 --plot diagram.svg
  flatlab dynamics bifurcation --lr-min 0.019 --lr-max 0.023 --plot zoom.png
  flatlab dynamics bifurcation --s 3 --json > diagram.json"
)]
pub struct Flags {
    /// The loss's shape, as for `orbit`
    #[arg(long, default_value_t = 4.0)]
    s: f64,
    /// The first learning rate
    #[arg(long, value_name = "LR", default_value_t = 0.0)]
    lr_min: f64,
    /// The last [default: about where the orbits escape]
    #[arg(long, value_name = "LR")]
    lr_max: Option<f64>,
    /// The least w that is drawn
    #[arg(long, value_name = "W", default_value_t = 0.0)]
    w_min: f64,
    /// The greatest
    #[arg(long, value_name = "W", default_value_t = 1.0)]
    w_max: f64,
    /// How many learning rates [default: 1000]
    #[arg(long, value_name = "N")]
    rates: Option<usize>,
    /// How many cells the range of w is cut into [default: 600]
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// Orbits at each rate, evenly spread over (0, 1) [default: 100]
    #[arg(long, value_name = "N")]
    starts: Option<usize>,
    /// Steps of each orbit, of which the first half is burn-in [default: 2000]
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// Draw it: with axes and Lyapunov exponents as SVG, or a pixel for each cell as PNG
    #[arg(long, value_name = "F.svg|F.png")]
    plot: Option<PathBuf>,
    /// CPU threads [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn run(flags: &Flags) -> Result<Output> {
    let extension = flags.plot.as_ref().and_then(|it| it.extension());
    let is_png = extension.is_some_and(|it| it.eq_ignore_ascii_case("png"));
    let kind = if is_png { diagram::PNG } else { SVG };
    flags.plot.iter().try_for_each(|path| check_output("--plot", path, kind))?;
    let whole = Window::whole(flags.s);
    let window = Window {
        s: flags.s,
        lr: [flags.lr_min, flags.lr_max.unwrap_or(whole.lr[1])],
        w: [flags.w_min, flags.w_max],
        rates: flags.rates.unwrap_or(whole.rates),
        rows: flags.rows.unwrap_or(whole.rows),
        starts: flags.starts.unwrap_or(whole.starts),
        steps: flags.steps.unwrap_or(whole.steps),
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(flags.threads.map_or(0, usize::from));
    let found = threads.build()?.install(|| Diagram::of(window))?;
    if let Some(path) = &flags.plot {
        save_picture(
            path,
            kind,
            &if is_png { diagram::png(&found)? } else { svg::bifurcation(&found).into() },
        )?;
    }
    let report = Output::new(Kind::Bifurcation.json(&found), diagram::text(&found));
    Ok(report.followed_by(terminal::text(&[dynamics::diagram(&found)])))
}
