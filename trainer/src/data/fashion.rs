//! The embedded Fashion-MNIST subset.

use anyhow::Result;
use flatlab_shared::data::fashion::cut;

use super::classes;
use super::splits::Splits;

/// The training sheet and the test sheet.
pub const SHEETS: [&[u8]; 2] = [
    include_bytes!("../../assets/fashion/train.png"),
    include_bytes!("../../assets/fashion/test.png"),
];

pub(super) fn read() -> Result<Splits> {
    Ok(Splits {
        train: cut(SHEETS[0])?,
        test: cut(SHEETS[1])?,
        class_names: classes::fashion(),
        files: None,
        arrays: None,
    })
}

#[cfg(test)]
mod tests {
    use flatlab_shared::data::Normalisation;
    use flatlab_shared::data::fashion::{NORMALISATION, top};

    use super::*;

    #[test]
    fn the_top_of_a_sheet_gives_a_lesson_what_a_limit_gives_a_run() {
        let whole = read().unwrap().train;
        assert_eq!(Normalisation::of(&whole), NORMALISATION);
        let part = cut(&top(SHEETS[0], 400).unwrap()).unwrap();
        assert!(part.pixels() == whole.balanced_subset(400).unwrap().pixels());
    }
}
