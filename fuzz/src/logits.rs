//! Any bytes are logits that the probe can use, or are refused.
#![no_main]

use flatlab_results::readers::{Hints, read_logits, read_noise};
use flatlab_shared::metrics::calibration;
use flatlab_shared::probe::{Settings, survey};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut usual = read_logits(b"id,cat,dog\na,0.5,1.5\nb,2.5,0.5\n", &Hints::default()).unwrap();
    let _ = (usual.read_labels(bytes, &Hints::default()), read_noise(bytes, &usual.logits));

    let mut hints = Hints::default();
    let answer = |choice: usize| [None, Some(false), Some(true)][choice % 3];
    (hints.header, hints.index) = (answer(bytes.len()), answer(bytes.len() / 3));
    hints.probabilities = answer(bytes.len() / 9);
    let Ok(file) = read_logits(bytes, &hints) else { return };
    if let Some(labels) = &file.labels {
        calibration(&file.logits, labels, 1.0).unwrap();
    }
    // Larger ones would spend the fuzzer's time on arithmetic.
    if file.logits.shape().iter().product::<usize>() <= 24 {
        let survey = survey(&file.logits, &Settings::default(), None, &mut |_| {}).unwrap();
        assert!(survey.rows.iter().all(|it| (0.0..=1.0).contains(&it.flip_probability)));
    }
});
