//! Any parts of a workbook are a table, or are refused. The input is names and contents between
//! NULs, zipped here so that no checksum turns the fuzzer's changes away.
#![no_main]

use std::io::{Cursor, Write};

use flatlab_results::readers::{Hints, read_logits, read_runs};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut parts = bytes.split(|&it| it == 0);
    while let Some((name, part)) = parts.next().zip(parts.next()) {
        if zip.start_file(String::from_utf8_lossy(name), stored).is_ok() {
            zip.write_all(part).unwrap();
        }
    }
    let Ok(book) = zip.finish().map(Cursor::into_inner) else { return };
    let _ = read_runs(&book, ["run", "value"], &Hints::default());
    let _ = read_logits(&book, &Hints::default());
});
