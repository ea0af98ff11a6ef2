//! `flatlab-run.json`: which run this is, how it stands, and what was measured of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::taken::Taken;
use crate::atomic;
use crate::input::parse_if_present;
use crate::readers::names::is_of_one_start;
use crate::refusal::OrRefuse;
use crate::runs::{MAX_NAME, Status};
use crate::stored::layout::LOGGED;

/// The version of the whole folder.
const FORMAT: u32 = 1;
/// The most settings of a run, and the most names that it logs.
pub(super) const MAX_NAMES: usize = 1000;

/// What tells one run from another.
#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    /// The name under which it is compared.
    pub method: String,
    /// Pairs it with runs of other methods.
    pub seed: Option<u64>,
    /// Whatever else decides its outcome.
    pub settings: Map<String, Value>,
}

/// All but the figures of its epochs.
#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    format: u32,
    /// That of the flatlab which began it.
    pub(crate) version: String,
    #[serde(flatten)]
    pub(crate) identity: Identity,
    /// As its loop last said.
    pub status: Status,
    /// The furthest epoch or step that it had when it finished.
    pub(super) finished_at: Option<u64>,
    /// What it ended on, if it failed.
    pub(crate) error: Option<String>,
    pub(crate) measures: Vec<Taken>,
}

/// Refuses a `name` that no table could show.
pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    ensure!(!name.trim().is_empty(), "{what} is empty");
    ensure!(name.len() <= MAX_NAME, "{what} is past the limit of {MAX_NAME} bytes");
    ensure!(!name.contains(char::is_control), "{what}, {name:?}, has a control character");
    Ok(())
}

impl Identity {
    pub(super) fn check(&self) -> Result<()> {
        let count = self.settings.len();
        ensure!(count <= MAX_NAMES, "there are {count} settings; the limit is {MAX_NAMES}");
        check_name("the method's name", &self.method)?;
        self.settings.keys().try_for_each(|key| check_name("a setting's name", key))
    }

    /// The settings as text, in which 1 and 1.0 are the same.
    pub(crate) fn texts(&self) -> BTreeMap<String, String> {
        let text = |value: &Value| match value {
            Value::Null => "none".into(),
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_f64() => {
                number.as_f64().unwrap_or_default().to_string()
            }
            other => other.to_string(),
        };
        self.settings.iter().map(|(key, value)| (key.clone(), text(value))).collect()
    }

    /// One line for each thing in which `wanted` differs from this.
    pub(super) fn differences(&self, wanted: &Self) -> Vec<String> {
        let [old, new] = [self, wanted].map(|it| {
            let settings = it.texts().into_iter().filter(|it| !is_of_one_start(&it.0));
            let settings = settings.map(|(key, text)| (format!("`{key}`"), text));
            let seed = it.seed.map(|seed| ("the seed".into(), seed.to_string()));
            let method = ("the method".into(), it.method.clone());
            settings.chain(seed).chain([method]).collect::<BTreeMap<_, _>>()
        });
        let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
        let line = |key: &String| {
            let [was, now] = [&old, &new].map(|it| it.get(key).map_or("not set", String::as_str));
            (was != now).then(|| format!("{key} was {was}, and is now {now}"))
        };
        keys.into_iter().filter_map(line).collect()
    }
}

impl About {
    pub(super) fn new(identity: Identity) -> Self {
        let (version, status) = (env!("CARGO_PKG_VERSION").into(), Status::Unfinished);
        let (finished_at, error, measures) = (None, None, Vec::new());
        Self { format: FORMAT, version, identity, status, finished_at, error, measures }
    }

    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(LOGGED);
        parse_if_present(&path, Self::parse).or_refuse(|| format!("cannot read {}", path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let value: Value = serde_json::from_str(&encoding_rs::UTF_8.decode(bytes).0)?;
        flatlab_shared::check_format(value["format"].as_u64().unwrap_or(0), FORMAT)?;
        let this: Self = serde_json::from_value(value)?;
        this.identity.check().map(|()| this)
    }

    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        atomic::write(&folder.join(LOGGED), (serde_json::to_string_pretty(self)? + "\n").as_bytes())
    }
}
