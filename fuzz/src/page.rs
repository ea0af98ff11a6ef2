//! Any bytes are a result page, with evidence that its viewer can use, or are refused.
#![no_main]

use flatlab_results::page::{Report, series};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(report) = Report::read(bytes) else { return };
    let Ok(page) = report.to_page("<html><!--title--><!--text--><!--data-->", None) else { return };
    assert_eq!(page.matches("<script").count(), 1, "a name became markup");
    let runs: Vec<_> = report.runs.iter().collect();
    let _ = (series::reliability(&runs), series::sweeps(&runs));
    for run in runs {
        let _ = (series::spreads(run.curve("train_loss")), run.curvature());
        let _ = run.predictions.logits.as_ref().map(|it| it.probe(0.1));
    }
});
