//! A struct of settings.

use std::collections::BTreeMap;

use super::description::Setting;
use crate::{Error, Result, require};

/// Values as they are typed, by key. A switch is `true` or `false`.
pub type Texts = BTreeMap<String, String>;

/// A struct of settings. [`settings!`](crate::settings) implements this.
pub trait Declared: Default {
    /// Each setting, with its present value.
    fn settings(&self) -> Vec<Setting>;

    /// Gives `key` the value that `text` spells, or says why it cannot. `None` if there is no such key.
    fn try_set(&mut self, key: &str, text: &str) -> Option<std::result::Result<(), String>>;

    /// Every key.
    fn keys() -> Vec<String> {
        Self::default().settings().into_iter().map(|setting| setting.key).collect()
    }

    /// With these values, each under its flag's name: `[("batch-size", "64")]`.
    fn with(
        mut self,
        values: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        for (key, text) in values {
            let (key, text) = (key.as_ref(), text.as_ref());
            let refusal = match self.try_set(key, text) {
                Some(Ok(())) => continue,
                Some(Err(cause)) => format!("`{key}` cannot be `{text}`: {cause}"),
                None => format!("there is no setting `{key}`"),
            };
            return Err(Error::Invalid(refusal));
        }
        Ok(self)
    }

    /// Refuses, by name, a setting that is past its limit or lacks one that it requires.
    fn check_limits(&self) -> Result<()> {
        let settings = self.settings();
        for Setting { key, text, limit, requires, .. } in &settings {
            let Some(text) = text else { continue };
            limit.map_or(Ok(()), |limit| limit.check(key, text))?;
            for other in settings.iter().filter(|other| Some(other.key.as_str()) == *requires) {
                require!(other.text.is_some(), "`{}` must be set too", other.key);
            }
        }
        Ok(())
    }

    /// The command-line arguments that give these values.
    fn arguments(&self) -> Vec<String> {
        self.settings().iter().filter_map(Setting::argument).collect()
    }
}
