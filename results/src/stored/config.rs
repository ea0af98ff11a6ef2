//! `config.toml`: every setting of a run, resolved, and where it ran.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::Structure;
use flatlab_shared::recipe::Recipe;
use flatlab_shared::tracking::Tracking;
use serde::{Deserialize, Serialize};

use super::layout::{CONFIG, FORMAT, LOGGED};
use crate::input::parse_if_present;
use crate::page::Origin;
use crate::refusal::{OrRefuse, refuse};
use crate::runs::VALIDATION;

/// The name of the recipe's `leave_out`, as a flag and as a setting.
pub const LEAVE_OUT: &str = "leave-out";
/// The digest of the whole of CIFAR-100, by which a copy under any path is known.
pub const CIFAR100_DIGEST: &str =
    "229983d817ebe2537823325afe179d664ac50597c5cbf7b454c244cb1acb3dff";
/// The names that `data` takes for a data set, and not for a path.
pub const BUILT_IN_DATA: [&str; 3] = ["cifar100", "cifar10", "fashion"];

/// Format 1 stores these for every method, whether it reads them or not.
const METHOD_SETTINGS: [&str; 4] = ["lambda", "noise", "trials", "rho"];
const FSFP_SETTINGS: &[&str] = &["lambda", "noise", "trials"];
/// Its first methods, each with the settings that it reads. A run of any other method lists the
/// rest as `unread`.
pub const FORMAT_1_METHODS: [(&str, &[&str]); 12] = [
    ("sgd", &[]),
    ("fsfp", FSFP_SETTINGS),
    ("sam", &["rho"]),
    ("asam", &["rho"]),
    ("fsfp-random", FSFP_SETTINGS),
    ("fsfp-worst", FSFP_SETTINGS),
    ("fsfp-sign", FSFP_SETTINGS),
    ("fsfp-expected", FSFP_SETTINGS),
    ("logit-noise", FSFP_SETTINGS),
    ("smoothing", &[]),
    ("fsfp-scalar", FSFP_SETTINGS),
    ("fsfp-adaptive", &["noise", "trials"]),
];

/// Whether `method` is among the [`FORMAT_1_METHODS`].
pub(crate) fn is_of_format_1(method: &str) -> bool {
    FORMAT_1_METHODS.iter().any(|(name, _)| *name == method)
}

/// All that decides a run's outcome, and where it ran.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Config {
    /// The [`FORMAT`] that it was written in.
    pub format: u32,
    /// A data set's name, or a path.
    pub data: String,
    /// The most training images that are used.
    pub train_limit: Option<usize>,
    /// The most test images that are used.
    pub test_limit: Option<usize>,
    /// How many of the training images are held out, if any are.
    pub validation: Option<usize>,
    /// SHA-256 of those images and their labels.
    pub data_digest: String,
    /// How many classes the data has.
    pub classes: usize,
    /// Their names, in the order of the logits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_names: Vec<String>,
    /// Whether the data's own labels are in another order, or are fewer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub relabelled: bool,
    /// The pixels along a side of its inputs, if not 32.
    pub image_size: Option<usize>,
    /// How many bits of its 16-bit images are in use, if it has such images.
    pub bit_depth: Option<usize>,
    /// Whether some of its images have an EXIF orientation that is not applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_exif: bool,
    /// How pixels become inputs.
    #[serde(flatten)]
    pub normalisation: Normalisation,
    /// The network's name.
    pub model: String,
    /// The channels of its first stage.
    pub width: usize,
    /// Where it departs from the usual structure.
    #[serde(flatten)]
    pub structure: Structure,
    /// The path of the weights that it started from, if they were not drawn from its seed.
    pub init: Option<String>,
    /// Their [digest](super::weights::digest).
    pub init_digest: Option<String>,
    /// How they were read, if they came from a weights file.
    pub init_reading: Option<toml::Table>,
    /// How it is trained.
    #[serde(flatten)]
    pub recipe: Recipe,
    /// The settings above that its method does not read, unless [`FORMAT_1_METHODS`] tells.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
    /// In a run that leaves one out, the size of the training split with it.
    pub train_images: Option<usize>,
    /// What is measured along the way.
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
    /// flatlab's version.
    pub version: String,
    /// The commit that it was built from.
    pub commit: String,
    /// What it trained on.
    pub device: String,
    /// The convolution kernel that it trained with. The first release did not say.
    pub kernel: Option<String>,
    /// The host's threads at work.
    pub threads: usize,
}

/// A change of environment, and the epoch at which it came.
#[derive(Clone, Serialize, Deserialize)]
pub struct Resumption {
    epoch: usize,
    #[serde(flatten)]
    environment: Environment,
}

/// Keys that may differ between a run and its resumption. Paths may move, and folders be renamed:
/// the digests count.
const FREE_KEYS: &[&str] = &[
    "data",
    "init",
    "init-reading",
    "version",
    "commit",
    "device",
    "kernel",
    "threads",
    "resumed",
    "class-names",
    "relabelled",
    "bit-depth",
    "ignore-exif",
];

/// `settings` by key, with a method's hyperparameters among the rest.
fn flat_table(settings: &impl Serialize) -> Result<toml::Table> {
    let mut table = toml::Table::try_from(settings)?;
    if let Some(toml::Value::Table(own)) = table.remove("hyperparameters") {
        table.extend(own);
    }
    Ok(table)
}

impl Config {
    /// The settings of the run in `folder`, or `None` if it has no such file. A logged run is refused.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        if folder.join(LOGGED).is_file() {
            refuse!(
                "{} holds a run that Python logged, which has figures but no model that this command can train or load\n  \
                 `compare`, `report` and `serve` read it. To measure its model, use flatlab.sharpness in Python.",
                folder.display()
            );
        }
        let path = folder.join(CONFIG);
        parse_if_present(&path, Self::parse)
            .or_refuse(|| format!("cannot read {} as a run's settings", path.display()))
    }

    /// Reads what [`encode`](Self::encode) writes.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let table: toml::Table = str::from_utf8(bytes)?.parse()?;
        let format = table.get("format").and_then(|it| it.as_integer()?.try_into().ok());
        flatlab_shared::check_format(format.unwrap_or(0), FORMAT)?;
        Ok(table.try_into()?)
    }

    /// The file's text.
    pub fn encode(&self) -> Result<String> {
        Ok(toml::to_string(self)?)
    }

    /// Takes on `recipe`, of whose keys its method `ignores` some.
    pub fn set_recipe(&mut self, recipe: Recipe, ignores: impl Fn(&str) -> bool) {
        let is_listed = |key: &&str| !is_of_format_1(&recipe.method) && ignores(key);
        self.unread = METHOD_SETTINGS.into_iter().filter(is_listed).map(String::from).collect();
        self.recipe = recipe;
    }

    /// The pixels along a side of its inputs.
    pub fn side(&self) -> usize {
        self.image_size.unwrap_or(flatlab_shared::data::SIDE)
    }

    /// Whether it was trained by a release that applied neither EXIF orientations nor bit depths,
    /// and never shuffled a fixed order. Those kept no class names.
    pub fn took_data_as_stored(&self) -> bool {
        self.class_names.is_empty()
    }

    /// Whether the run stores `key`, but its method does not read it.
    fn is_unread(&self, key: &str) -> bool {
        match FORMAT_1_METHODS.iter().find(|(name, _)| *name == self.recipe.method) {
            Some((_, read)) => METHOD_SETTINGS.contains(&key) && !read.contains(&key),
            None => self.unread.iter().any(|unread| unread == key),
        }
    }

    /// One line for each setting in which `wanted` differs from this run.
    pub fn differences(&self, wanted: &Self) -> Result<Vec<String>> {
        let (old, new) = (flat_table(self)?, flat_table(wanted)?);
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
        let text = |value: toml::Value| match value {
            toml::Value::String(text) => text,
            toml::Value::Float(number) => number.to_string(),
            other => other.to_string(),
        };
        let recipe = flat_table(&self.recipe)?.into_iter();
        let recipe = recipe.filter(|(key, _)| key != "seed" && !self.is_unread(key));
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
        let unusual = [("image-size", self.image_size), (VALIDATION, self.validation)];
        let unusual =
            unusual.into_iter().filter_map(|(key, count)| Some((key, count?.to_string())));
        let others = others.into_iter().chain(unusual).map(|(key, value)| (key.to_owned(), value));
        let others = others.chain(self.structure.texts());
        Ok(recipe.map(|(key, value)| (key, text(value))).chain(others).collect())
    }

    /// Where the run began, and each place where it resumed.
    pub(crate) fn origins(&self) -> Vec<Origin> {
        let later = self.resumed.iter().map(|it| &it.environment);
        let origin = |it: &Environment| {
            let Environment { version, commit, device, .. } = it.clone();
            Origin { version, commit, device, data_digest: self.data_digest.clone() }
        };
        [&self.environment].into_iter().chain(later).map(origin).collect()
    }

    /// Where it last trained.
    pub fn latest_environment(&self) -> &Environment {
        self.resumed.last().map_or(&self.environment, |it| &it.environment)
    }

    /// This run as it carries on at `epoch`, under the equal settings of `now`.
    pub fn resumed(mut self, now: Self, epoch: usize) -> Self {
        if *self.latest_environment() != now.environment {
            self.resumed.push(Resumption { epoch, environment: now.environment });
        }
        Self { data: now.data, init: now.init, ..self }
    }
}
