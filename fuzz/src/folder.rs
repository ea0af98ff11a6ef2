//! Any files make a study's folder that every format can show, or are refused.
//!
//! The input holds [`FILES`] in that order, with a zero byte between each two.
#![no_main]

use std::fs;

use flatlab_results::gather::{compare, series_in};
use flatlab_results::publish::collect;
use flatlab_results::render::{Format, dynamics};
use flatlab_results::stored::study::Manifest;

const FILES: [&str; 11] = [
    "study.json",
    "runs/a/config.toml",
    "runs/a/metrics.jsonl",
    "runs/a/arm.json",
    "runs/a/measures/first.json",
    "runs/a/measures/second.json",
    "runs/a/predictions.json",
    "runs/a/diverged.json",
    "runs/b/config.toml",
    "runs/b/metrics.jsonl",
    "runs/b/arm.json",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let contents: Vec<&[u8]> = bytes.split(|&byte| byte == 0).collect();
    // A plan names its runs' folders, and the fuzzer is to stay within its own.
    let leads_out = |plan: Manifest| plan.runs.iter().any(|it| it.run.contains(['/', '\\', '.']));
    if Manifest::parse(contents[0]).is_ok_and(leads_out) {
        return;
    }
    let study = tempfile::tempdir().unwrap();
    for (name, content) in FILES.iter().zip(contents).filter(|it| !it.1.is_empty()) {
        let path = study.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let paths = [study.path().into()];
    let Ok(comparison) = compare(&paths, None) else { return };
    Format::Table.text(&comparison);
    Format::FILES.iter().for_each(|(format, _)| drop(format.text(&comparison)));
    let _ = series_in(&paths, None, None).map(|series| dynamics::blocks(&series.into()));
    let Ok(report) = collect(&paths, None, &()) else { return };
    let Ok(page) = report.to_page("<html><!--title--><!--text--><!--data-->", None) else { return };
    assert_eq!(page.matches("<script").count(), 1, "a name became markup");
});
