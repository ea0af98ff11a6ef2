//! Only the settings that somebody chose, for when the defaults depend on something else.

use std::marker::PhantomData;

use super::declared::{Declared, Texts};
use super::description::Setting;

/// Those settings of `T` that were chosen, and never a default.
#[derive(Clone, Debug, Default)]
pub struct Overrides<T> {
    texts: Texts,
    of: PhantomData<T>,
}

impl<T> Overrides<T> {
    /// What was chosen, to lay over a `T` with [`Declared::with`].
    pub fn texts(&self) -> &Texts {
        &self.texts
    }
}

impl<T: Declared> Declared for Overrides<T> {
    fn settings(&self) -> Vec<Setting> {
        let mut settings = T::default().settings();
        settings
            .iter_mut()
            .for_each(|setting| setting.text = self.texts.get(&setting.key).cloned());
        settings
    }

    fn try_set(&mut self, key: &str, text: &str) -> Option<Result<(), String>> {
        Some(T::default().try_set(key, text)?.map(|()| {
            self.texts.insert(key.into(), text.into());
        }))
    }
}
