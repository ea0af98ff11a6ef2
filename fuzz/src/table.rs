//! Any bytes are a table of results that every format can show, or are refused.
#![no_main]

use flatlab_results::report::Report;
use flatlab_results::results::{compare, is_table, read_table, spreadsheet, tables};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    is_table(bytes);
    let Ok(results) = read_table(bytes) else { return };
    let Ok(found) = compare(&results, None) else { return };
    assert!(found.comparisons.iter().filter_map(|it| it.holm_p).all(|p| (0.0..=1.0).contains(&p)));
    let _ = (tables::blocks(&found), spreadsheet::runs(&found), spreadsheet::statistics(&found));
    if let Ok(page) =
        Report::from(results).to_page("<html><!--title--><!--text--><!--data-->", None)
    {
        assert_eq!(page.matches("<script").count(), 1, "a cell became markup");
        Report::read(page.as_bytes()).expect("a page opens again");
    }
});
