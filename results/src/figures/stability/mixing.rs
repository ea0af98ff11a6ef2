//! How fast the loss forgets its past, and whether β follows that.

use super::sets::{SeriesSet, grouped, in_rows};
use crate::chart::{Axis, Figure, Kind, Mark};
use crate::colour::GREY;
use crate::figures::marks::log_if_wide;
use crate::titles;

/// The lags that are drawn, at the least and in mixing times.
const LAGS: [f64; 2] = [20.0, 4.0];

/// β against the mixing time, the mixing rates, and the autocorrelations.
pub fn figures(sets: &[SeriesSet<'_>]) -> Vec<Figure> {
    let axis = |_: &[Mark]| Axis::new("mixing rate λ").covering([0.0, 1.0]);
    let rates = in_rows("The mixing rate of each series", axis, sets, |set, row| {
        vec![Kind::Dots.of("λ", set.colour, set.found.mixing_rate.map(|it| [it, row as f64]))]
    });
    [against_beta(sets), rates].into_iter().flatten().chain(autocorrelations(sets)).collect()
}

/// One chart or, where methods are compared, one for each level of label noise.
pub fn autocorrelations(sets: &[SeriesSet<'_>]) -> Vec<Figure> {
    grouped(sets, SeriesSet::level).iter().filter_map(|sets| autocorrelation(sets)).collect()
}

/// β, with its interval, against the mixing time.
pub fn against_beta(sets: &[SeriesSet<'_>]) -> Option<Figure> {
    let mut marks = Vec::new();
    for &SeriesSet { series, found, ref label, colour, compares_methods } in sets {
        let Some((time, beta)) = found.mixing_time.zip(found.beta) else { continue };
        let ends = found.beta_interval.into_iter().flatten().map(|it| [time, it]);
        let remark = compares_methods.then(|| titles::series(series, &series.name));
        marks.push(Kind::Faint.of("", colour, ends));
        marks.push(Kind::Dots.of(label, colour, [[time, beta]]).with_remarks(remark));
    }
    let [x, y] = ["1/(1 − λ), in epochs", "β"].map(|it| Axis::new(it).covering([0.0]));
    Figure::new(
        "β against 1/(1 − λ)".into(),
        [log_if_wide(x, &marks, 0), log_if_wide(y, &marks, 1)],
        marks,
    )
    .map(|it| it.with_note("λ is the mixing rate. Bars are 95% intervals."))
}

fn autocorrelation(sets: &[&SeriesSet<'_>]) -> Option<Figure> {
    let slowest = sets.iter().filter_map(|it| it.found.mixing_time).fold(0.0, f64::max);
    let mut marks = vec![Mark::horizontal("", GREY, 0.0)];
    for &&SeriesSet { found, ref label, colour, .. } in sets {
        let lags = || {
            (0..)
                .zip(&found.autocorrelation)
                .take_while(|it| f64::from(it.0) <= LAGS[0].max(LAGS[1] * slowest))
        };
        let fitted = lags().filter_map(|(lag, _)| Some([lag.into(), found.mixing_rate?.powi(lag)]));
        marks.push(Kind::Dashed.of("", colour, fitted));
        marks.push(Kind::Line.of(label, colour, lags().map(|(lag, &it)| [lag.into(), it])));
    }
    let level = sets[0].level().map(|it| format!(": {it}")).unwrap_or_default();
    let axes = [Axis::count("lag, in epochs"), Axis::new("autocorrelation")];
    Figure::new(format!("Autocorrelation{level}"), axes, marks).map(|it| {
        it.with_note("The mean over runs. A dashed line is what the mixing rate alone gives.")
    })
}
