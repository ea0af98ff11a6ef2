//! Any bytes are whole images with a label each, in one of CIFAR's layouts, or are refused.
#![no_main]

use flatlab::data::cifar::LAYOUTS;
use flatlab_kernels::image::IMAGE_BYTES;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for layout in LAYOUTS {
        let (mut pixels, mut labels) = (Vec::new(), Vec::new());
        if layout.decode(bytes.into(), &mut pixels, &mut labels).is_ok() {
            assert_eq!(pixels.len(), labels.len() * IMAGE_BYTES);
        }
    }
});
