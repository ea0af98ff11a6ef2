//! Any text is a study's design, or is refused. A plan is not made, since that would fetch its data.
#![no_main]

use std::path::Path;

use flatlab::study::{Design, StudyOverrides};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let _ = Design::parse(&text, Path::new(""), &StudyOverrides::default());
});
