//! Any bytes are a table of results that every format can show, or are refused.
#![no_main]

use flatlab_results::comparison::compare;
use flatlab_results::gather::pool;
use flatlab_results::page::Report;
use flatlab_results::readers::{Contents, Hints, read_runs};
use flatlab_results::render::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Contents::of(bytes, &Hints::default());
    let Ok(table) = read_runs(bytes, ["run", "value"], &Hints::default()) else { return };
    let Ok(results) = pool(&[("a".into(), table.clone()), ("b".into(), table)], false) else {
        return;
    };
    let Ok(comparison) = compare(&results, None) else { return };
    assert!(
        comparison.comparisons.iter().filter_map(|it| it.holm_p).all(|p| (0.0..=1.0).contains(&p))
    );
    Format::Table.text(&comparison);
    Format::FILES.iter().for_each(|(format, _)| drop(format.text(&comparison)));
    if let Ok(page) =
        Report::from(results).to_page("<html><!--title--><!--text--><!--data-->", None)
    {
        assert_eq!(page.matches("<script").count(), 1, "a cell became markup");
        Report::read(page.as_bytes()).expect("a page opens again");
    }
});
