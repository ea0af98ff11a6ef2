//! Any bytes are a network's weights, which survive being saved again, or are refused.
#![no_main]

use flatlab_results::stored::weights::{Record, decode, digest, encode};
use flatlab_shared::network::Model;

fn read(bytes: &[u8]) -> Option<Model> {
    let structure = Record::decode(bytes).ok()?.map(|record| record.structure);
    Model::from_state_dict(decode(bytes).ok()?).ok()?.with(structure.unwrap_or_default()).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(model) = read(bytes) else { return };
    let tensors = model.to_state_dict();
    let named = tensors.iter().map(|(name, array)| (name.clone(), array));
    let saved = encode(named, ("origin", "fuzz".into())).unwrap();
    let again = read(&saved).expect("saved weights load again");
    assert_eq!(digest(&again.to_state_dict()), digest(&tensors));
});
