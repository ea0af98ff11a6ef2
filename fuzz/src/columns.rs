//! Any bytes are loss series or examples, or are refused.
#![no_main]

use flatlab_results::readers::{Hints, read_examples, read_series};
use flatlab_results::render::dynamics::blocks;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut hints = Hints::default();
    let answer = |choice: usize| [None, Some(false), Some(true)][choice % 3];
    (hints.header, hints.index) = (answer(bytes.len()), answer(bytes.len() / 3));
    hints.transpose = answer(bytes.len() / 9);
    let _ = read_examples(bytes, &hints);
    if let Ok(mut series) = read_series(bytes, &hints) {
        series.even_out();
        assert!(series.runs.iter().flat_map(|it| &it.losses).all(|it| it.is_finite()));
        let _ = blocks(&vec![series].into());
    }
});
