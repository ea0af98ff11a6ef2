//! Any bytes are a run's checkpoint, which survives being saved again, or are refused.
#![no_main]

use flatlab::run::checkpoint::{decode, encode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok((snapshot, history)) = decode(bytes) else { return };
    let (again, _) = decode(&encode(&snapshot, &history).unwrap()).expect("a checkpoint opens");
    assert_eq!(again.steps, snapshot.steps);
});
