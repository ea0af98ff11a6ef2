//! How fast the loss forgets its past, and whether β follows that.

use flatlab_results::colour::GREY;
use flatlab_web::chart::{Axis, Kind, Mark};

use super::{Set, grouped, in_rows, with_sets};
use crate::sections::marks::scaled;
use crate::sections::{Figure, Section};

/// The lags that are drawn, at the least and in mixing times.
const LAGS: [f64; 2] = [20.0, 4.0];

pub const SECTION: Section = Section {
    id: "mixing",
    title: "Is slow mixing less stable?",
    lead: "The autocorrelation says how much of the loss's past remains after some epochs. The mixing rate \
           λ is the factor by which it shrinks in each, and a dashed line is what that rate alone would \
           give. The theory expects β to grow with 1/(1 − λ).",
    needs: "",
    figures: |state| with_sets(state, figures),
    controls: None,
};

fn figures(sets: &[Set<'_>]) -> Vec<Option<Figure>> {
    let axis = |_: &[Mark]| Axis::new("mixing rate λ").covering([0.0, 1.0]);
    let rates = in_rows("The mixing rate of each series", axis, sets, |set, row| {
        vec![Kind::Dots.of("λ", set.colour, set.found.mixing_rate.map(|it| [it, row as f64]))]
    });
    let curves = grouped(sets, Set::level).into_iter().map(|it| autocorrelation(&it));
    [against_beta(sets), rates].into_iter().chain(curves).collect()
}

fn against_beta(sets: &[Set<'_>]) -> Option<Figure> {
    let mut marks = Vec::new();
    for &Set { series, found, label, colour, has_rivals } in sets {
        let Some((time, beta)) = found.mixing_time.zip(found.beta) else { continue };
        let ends = found.beta_interval.into_iter().flatten().map(|it| [time, it]);
        let remark = has_rivals.then(|| series.name.clone());
        marks.push(Kind::Thread.of("", colour, ends));
        marks.push(Kind::Dots.of(label, colour, [[time, beta]]).remarking(remark));
    }
    let [x, y] = ["1/(1 − λ), in epochs", "β"].map(|it| Axis::new(it).covering([0.0]));
    Figure::new("β against 1/(1 − λ)".into(), [scaled(x, &marks, 0), scaled(y, &marks, 1)], marks)
}

fn autocorrelation(sets: &[&Set<'_>]) -> Option<Figure> {
    let slowest = sets.iter().filter_map(|it| it.found.mixing_time).fold(0.0, f64::max);
    let mut marks = vec![Mark::level("", GREY, 0.0)];
    for &&Set { found, label, colour, .. } in sets {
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
    Figure::new(format!("Autocorrelation{level}"), axes, marks)
}
