//! Any bytes are a PyTorch checkpoint of a network, or are refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // pytorch-reader finds tensors only in a file.
    let file = tempfile::NamedTempFile::with_suffix(".pt").unwrap();
    std::fs::write(&file, bytes).unwrap();
    let _ = flatlab::weights::read_model(file.path());
});
