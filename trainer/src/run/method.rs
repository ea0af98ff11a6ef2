//! The method of a run, with the values of the settings that it declares for itself.

use std::collections::BTreeMap;

use flatlab_shared::method::Method;
use flatlab_shared::setting::{Declared, Setting};
use flatlab_shared::step::Hyperparameter;

/// `--method`, and a flag for every method's hyperparameters.
#[derive(Clone, Debug, Default)]
pub struct MethodSettings {
    /// One of flatlab's, or any other.
    pub method: Method,
    /// Only the values that were chosen.
    pub hyperparameters: BTreeMap<String, f64>,
}

impl MethodSettings {
    fn declared(&self) -> impl Iterator<Item = &'static Hyperparameter> + use<> {
        let methods = [self.method].into_iter().chain(Method::all().iter().copied());
        let mut declared = BTreeMap::new();
        for hyperparameter in methods.flat_map(Method::hyperparameters) {
            declared.entry(hyperparameter.key).or_insert(hyperparameter);
        }
        declared.into_values()
    }

    fn setting() -> Setting {
        let names: Vec<&str> = Method::all().iter().map(|method| method.name()).collect();
        let help = format!("A method or a control: {}", names.join(", "));
        Setting::new("method", &Method::default(), &help)
    }
}

impl Declared for MethodSettings {
    fn settings(&self) -> Vec<Setting> {
        let own =
            self.declared().map(|it| it.setting().at(&self.hyperparameters.get(it.key).copied()));
        let all = [Self::setting().at(&self.method)].into_iter().chain(own);
        all.map(|setting| setting.under("Training")).collect()
    }

    fn try_set(&mut self, key: &str, text: &str) -> Option<Result<(), String>> {
        if key == "method" {
            return Some(Self::setting().read(text).map(|method| self.method = method));
        }
        let value = self.declared().find(|it| it.key == key)?.setting().read(text);
        Some(value.map(|value| self.hyperparameters.extend([(key.into(), value)])))
    }
}

#[cfg(test)]
mod tests {
    use flatlab_results::stored::config::FORMAT_1_METHODS;

    use super::*;

    #[test]
    fn format_1_knows_which_settings_each_of_its_methods_reads() {
        for (name, settings) in FORMAT_1_METHODS {
            // Only a run that reads `sam-batch` stores it.
            let read = name.parse::<Method>().unwrap().settings().iter();
            assert!(read.filter(|&&key| key != "sam-batch").eq(settings), "{name}");
        }
    }
}
