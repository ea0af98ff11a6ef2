//! `config.toml`: every setting of a run, resolved, and where it ran.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;
use flatlab_results::report::Origin;
use flatlab_shared::data::Normalisation;
use flatlab_shared::recipe::Recipe;
use serde::{Deserialize, Serialize};

use super::flags::is_ignored;
use super::{FORMAT, Tracking};
use crate::data::CIFAR100_DIGEST;
use crate::device::Compute;
use crate::failure::{OrRefuse, refuse};

/// The name of the recipe's `leave_out`, as a flag and as a setting.
pub const LEAVE_OUT: &str = "leave-out";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Config {
    pub format: u32,
    pub data: String,
    pub train_limit: Option<usize>,
    pub test_limit: Option<usize>,
    pub data_digest: String,
    pub classes: usize,
    #[serde(flatten)]
    pub normalisation: Normalisation,
    pub model: String,
    pub width: usize,
    pub init: Option<String>,
    pub init_digest: Option<String>,
    #[serde(flatten)]
    pub recipe: Recipe,
    /// In a run that leaves one out, the size of the training split with it.
    pub train_images: Option<usize>,
    #[serde(flatten)]
    pub tracking: Tracking,
    /// Where the run began.
    #[serde(flatten)]
    pub environment: Environment,
    /// Each later change of environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resumed: Vec<Resumption>,
}

/// What may change when a run resumes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    version: String,
    commit: String,
    device: String,
    threads: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Resumption {
    epoch: usize,
    #[serde(flatten)]
    environment: Environment,
}

/// Keys that may differ between a run and its resumption. Paths may move: their digests count.
const FREE_KEYS: &[&str] = &["data", "init", "version", "commit", "device", "threads", "resumed"];

impl Environment {
    pub fn of(compute: &Compute) -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            commit: env!("FLATLAB_COMMIT").into(),
            device: compute.listing.to_string(),
            threads: rayon::current_num_threads(),
        }
    }
}

impl Config {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let text = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text,
        };
        let parse = || -> Result<Self> {
            let table: toml::Table = text?.parse()?;
            let format = table.get("format").and_then(|it| it.as_integer()?.try_into().ok());
            flatlab_shared::check_format(format.unwrap_or(0), FORMAT)?;
            Ok(table.try_into()?)
        };
        parse()
            .map(Some)
            .or_refuse(|| format!("cannot read {} as a run's settings", path.display()))
    }

    /// Takes on `recipe` and `tracking`, for a training split of so many images.
    pub fn set_training(
        &mut self,
        recipe: Recipe,
        tracking: Tracking,
        images: usize,
    ) -> Result<()> {
        flatlab_shared::data::order::check_leave_out(&recipe, images)?;
        if recipe.leave_out.is_some() && tracking.skips_tests() {
            refuse!(
                "a run that leaves an example out needs every epoch's test loss\n  Take test-every out."
            );
        }
        self.train_images = recipe.leave_out.map(|_| images);
        (self.recipe, self.tracking) = (recipe, tracking.resolved());
        Ok(())
    }

    /// One line for each setting in which `wanted` differs from this run.
    pub fn differences(&self, wanted: &Self) -> Result<Vec<String>> {
        let (old, new) = (toml::Table::try_from(self)?, toml::Table::try_from(wanted)?);
        let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
        let show =
            |value: Option<&toml::Value>| value.map_or("not set".into(), toml::Value::to_string);
        Ok(keys
            .filter(|key| !FREE_KEYS.contains(&key.as_str()) && old.get(*key) != new.get(*key))
            .map(|key| {
                format!("{key} was {}, and is now {}", show(old.get(key)), show(new.get(key)))
            })
            .collect())
    }

    /// What decides the outcome, but for the seed, as text. Tables tell runs apart by these.
    pub fn settings(&self) -> Result<BTreeMap<String, String>> {
        let method = self.recipe.method.parse()?;
        let text = |value: toml::Value| match value {
            toml::Value::String(text) => text,
            toml::Value::Float(number) => number.to_string(),
            other => other.to_string(),
        };
        let recipe = toml::Table::try_from(&self.recipe)?.into_iter();
        let recipe = recipe.filter(|(key, _)| key != "seed" && !is_ignored(method, key));
        let limit = |limit: Option<usize>| limit.map_or("all".into(), |it| it.to_string());
        let short = |digest: &str| digest.chars().take(12).collect::<String>();
        let others = [
            (
                "data",
                if self.data_digest == CIFAR100_DIGEST { "cifar100" } else { &self.data }.into(),
            ),
            ("data-digest", short(&self.data_digest)),
            ("train-limit", limit(self.train_limit)),
            ("test-limit", limit(self.test_limit)),
            ("mean", format!("{:.4?}", self.normalisation.mean)),
            ("std", format!("{:.4?}", self.normalisation.std)),
            ("model", self.model.clone()),
            ("width", self.width.to_string()),
            ("init", short(self.init_digest.as_deref().unwrap_or("none"))),
        ];
        let others = others.map(|(key, value)| (key.to_owned(), value));
        Ok(recipe.map(|(key, value)| (key, text(value))).chain(others).collect())
    }

    /// Where the run began, and each place where it resumed.
    pub fn origins(&self) -> Vec<Origin> {
        let later = self.resumed.iter().map(|it| &it.environment);
        let origin = |it: &Environment| {
            let Environment { version, commit, device, .. } = it.clone();
            Origin { version, commit, device, data_digest: self.data_digest.clone() }
        };
        [&self.environment].into_iter().chain(later).map(origin).collect()
    }

    /// This run as it carries on at `epoch`, under the equal settings of `now`.
    pub fn resumed(mut self, now: Self, epoch: usize) -> Self {
        let latest = self.resumed.last().map_or(&self.environment, |it| &it.environment);
        if *latest != now.environment {
            self.resumed.push(Resumption { epoch, environment: now.environment });
        }
        Self { data: now.data, init: now.init, ..self }
    }
}
