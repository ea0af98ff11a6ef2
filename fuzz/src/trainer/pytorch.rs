//! Any bytes are a user's weights file, in either format, or are refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // pytorch-reader finds tensors only in a file.
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let _ = flatlab::weights::read_model(file.path());
});
