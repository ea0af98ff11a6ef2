//! The embedded Fashion-MNIST subset.

use anyhow::Result;
use flatlab_shared::data::fashion::cut;

use super::Splits;

/// The training sheet and the test sheet.
pub const SHEETS: [&[u8]; 2] = [
    include_bytes!("../../assets/fashion/train.png"),
    include_bytes!("../../assets/fashion/test.png"),
];

pub(super) fn read() -> Result<Splits> {
    Ok(Splits { train: cut(SHEETS[0])?, test: cut(SHEETS[1])? })
}
