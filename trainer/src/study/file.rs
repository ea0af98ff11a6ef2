//! A study's TOML, from a preset or a file, with the command line's flags laid over it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flatlab_results::refusal::OrRefuse;
use flatlab_results::stored::config::{BUILT_IN_DATA, LEAVE_OUT};
use flatlab_shared::method::Method;
use flatlab_shared::setting::{Declared, Texts};
use toml::{Table, Value};

use super::presets::{closest, text_of};
use super::settings::{StudyKeys, StudyOverrides, StudySettings};
use crate::console;
use crate::run::RunSettings;

/// The version of the study file's format, which a file may state.
const FORMAT: i64 = 1;
const USUAL_METHODS: [&str; 3] = ["sgd", "fsfp", "sam"];

#[derive(Clone)]
pub enum Choice {
    One(String),
    Sweep(Vec<Swept>),
}

#[derive(Clone)]
pub struct Swept {
    /// As the file has it, which names the arm.
    pub written: String,
    pub value: String,
}

type Choices = BTreeMap<String, Choice>;

/// A named set of `train`'s settings, some of which may be swept.
pub struct Family {
    pub name: String,
    pub choices: Choices,
}

impl Family {
    /// What tells an arm's runs of one seed apart: the example that each leaves out, if any.
    pub fn left_out(&self) -> Vec<Option<&String>> {
        match self.choices.get(LEAVE_OUT) {
            None => vec![None],
            Some(Choice::One(example)) => vec![Some(example)],
            Some(Choice::Sweep(examples)) => examples.iter().map(|it| Some(&it.value)).collect(),
        }
    }
}

/// What a study's file says, before any data is looked at.
pub struct Design {
    pub(super) settings: StudySettings,
    pub(super) families: Vec<Family>,
    /// Whether a flag chose the seeds or the methods, so that this may be only part of the study.
    pub(super) is_part: bool,
}

impl Design {
    pub(super) fn read(study: &Path, overrides: &StudyOverrides) -> Result<Self> {
        let folder = study.parent().unwrap_or(Path::new(""));
        Self::parse(&text_of(study)?, folder, overrides).or_refuse(|| study.display().to_string())
    }

    /// Reads the `text` of a file in `folder`, from which its relative paths start.
    pub fn parse(text: &str, folder: &Path, overrides: &StudyOverrides) -> Result<Self> {
        let (train_keys, mut all_keys) = (RunSettings::keys(), StudyKeys::keys());
        all_keys.extend(["arms".into(), "format".into()]);
        let mut table = with_known_keys(text.parse()?, &all_keys)?;
        ensure!(
            !table.is_empty(),
            "it is empty\n  `flatlab study laptop --print` gives a study to start from."
        );
        if let Some(format) = table.remove("format").filter(|it| *it != Value::Integer(FORMAT)) {
            bail!("it has format {format}, and this flatlab reads {FORMAT}");
        }
        let arms = table.remove("arms").unwrap_or(Table::new().into());
        let mut common = choices(table, folder)?;
        let mut typed: Choices = overrides
            .texts()
            .iter()
            .map(|(key, it)| (key.clone(), Choice::One(it.clone())))
            .collect();
        for choices in [&mut common, &mut typed] {
            for (one, many) in [("seed", "seeds"), ("method", "methods")] {
                if let Some(choice) = choices.remove(one) {
                    ensure!(
                        choices.insert(many.into(), choice).is_none(),
                        "give `{one}` or `{many}`, not both"
                    );
                }
            }
        }
        common.extend(typed.clone());
        let whole = common.extract_if(.., |key, _| !train_keys.contains(key));
        let whole: Texts =
            whole.filter_map(|(key, it)| joined(key, it).transpose()).collect::<Result<_>>()?;
        let mut settings = StudySettings::default().with(&whole)?;
        settings.check()?;
        if let Some(count) = settings.leave_one_out {
            ensure!(
                typed.contains_key(LEAVE_OUT) || !common.contains_key(LEAVE_OUT),
                "give `leave-out` or `leave-one-out`, not both"
            );
            let example = |it: usize| Swept { written: it.to_string(), value: it.to_string() };
            common
                .entry(LEAVE_OUT.into())
                .or_insert(Choice::Sweep((0..count).map(example).collect()));
            common.entry("no-shuffle".into()).or_insert(Choice::One("true".into()));
            if !whole.contains_key("seeds") {
                settings.seeds.truncate(1);
            }
        }
        let narrowed = typed.contains_key("methods");
        let is_part = narrowed || typed.contains_key("seeds") || typed.contains_key(LEAVE_OUT);
        typed.retain(|key, _| train_keys.contains(key));

        let Value::Table(arms) = arms else {
            bail!("write each arm as a table, under [arms.NAME]")
        };
        let mut methods: Vec<&str> = settings.methods.iter().map(|it| it.name()).collect();
        if methods.is_empty() && arms.is_empty() {
            methods = USUAL_METHODS.into();
        }
        let mut seen = BTreeSet::new();
        methods.retain(|&it| seen.insert(it));
        let family = |name: &str, own: Choices| Family {
            name: name.into(),
            choices: common.clone().into_iter().chain(own).chain(typed.clone()).collect(),
        };
        let plain =
            |&name: &&str| family(name, [("method".into(), Choice::One(name.into()))].into());
        let mut families: Vec<Family> = methods.iter().map(plain).collect();
        let mut used = methods.iter().map(|it| it.parse()).collect::<Result<Vec<Method>, _>>()?;
        for (name, table) in arms {
            let (method, own) =
                arm(&name, table, &train_keys, folder).or_refuse(|| format!("arm `{name}`"))?;
            if narrowed && !methods.contains(&method.name()) {
                continue;
            }
            used.push(method);
            match methods.iter().position(|it| *it == name) {
                Some(place) => families[place] = family(&name, own),
                None => families.push(family(&name, own)),
            }
        }
        for (key, choice) in &common {
            let is_unread = used.iter().all(|&method| method.ignores(key));
            ensure!(
                !is_unread || narrowed || key != "sam-batch",
                "`sam-batch` does not apply to any of this study's methods"
            );
            if is_unread && (typed.contains_key(key) || matches!(choice, Choice::Sweep(_))) {
                console::note(format!("warning: `{key}` has no effect on this study's methods"));
            }
        }
        Ok(Self { settings, families, is_part })
    }
}

/// An arm's method, and its own settings.
fn arm(name: &str, table: Value, keys: &[String], folder: &Path) -> Result<(Method, Choices)> {
    let Value::Table(table) = table else { bail!("write it as a table, under [arms.NAME]") };
    if let Some(rest) = table.keys().find(|key| table[*key].is_table() && !key.starts_with("sweep"))
    {
        bail!("an arm holds no table\n  A name with a dot needs quotes: [arms.\"{name}.{rest}\"]");
    }
    let mut own = choices(with_known_keys(table, keys)?, folder)?;
    let method: Method = match own.get("method") {
        Some(Choice::One(method)) => method.parse()?,
        Some(Choice::Sweep(_)) => bail!("an arm has one `method`"),
        None => name.parse().or_refuse(|| "it needs a `method`, or a method's name".into())?,
    };
    if let Some(key) = own.keys().find(|key| method.ignores(key)) {
        bail!("`{key}` has no effect on {}", method.name());
    }
    own.insert("method".into(), Choice::One(method.name().into()));
    Ok((method, own))
}

/// `table` with each key spelt as its flag is, so that `Batch_Size` is `batch-size`.
fn with_known_keys(table: Table, known: &[String]) -> Result<Table> {
    let mut spelt = Table::new();
    for (typed, value) in table {
        let key = typed.to_lowercase().replace(['_', ' '], "-");
        if !known.contains(&key) {
            let synonyms = [
                ("learning-rate", "lr"),
                ("epsilon", "noise"),
                ("eps", "noise"),
                ("dataset", "data"),
                ("optimiser", "optimizer"),
            ];
            let synonym = synonyms.iter().find(|it| it.0 == key).map(|it| it.1);
            match synonym.or(closest(&key, known.iter().map(String::as_str))) {
                _ if key.starts_with("sweep") => {
                    bail!("to sweep a setting, give it a list, as in `lambda = [0.1, 0.5]`")
                }
                _ if StudySettings::keys().contains(&key) => {
                    bail!(
                        "`{typed}` belongs to the whole study\n  Move it above the first [arms.NAME]."
                    )
                }
                Some(guess) => bail!("there is no setting `{typed}`; did you mean `{guess}`?"),
                None => bail!("there is no setting `{typed}`; choose from {}", known.join(", ")),
            }
        }
        ensure!(spelt.insert(key.clone(), value).is_none(), "`{key}` is set twice");
    }
    Ok(spelt)
}

fn choices(table: Table, folder: &Path) -> Result<Choices> {
    let choice = |(key, value): (String, Value)| {
        let read = |value: &Value| -> Result<Swept> {
            let written = match value {
                Value::String(text) => text.clone(),
                Value::Float(number) => number.to_string(),
                Value::Integer(_) | Value::Boolean(_) => value.to_string(),
                _ => bail!("`{key}` takes a number, a text, true or false, or a list of those"),
            };
            let is_path = key == "data" || key == "init";
            Ok(Swept {
                value: if is_path { beside(folder, &written) } else { written.clone() },
                written,
            })
        };
        let choice = match &value {
            Value::Array(values) if values.is_empty() && key != "measures" && key != "methods" => {
                bail!("`{key}` is an empty list")
            }
            Value::Array(values) => {
                let values = values.iter().map(read).collect::<Result<Vec<_>>>()?;
                if LISTS.contains(&key.as_str()) {
                    Choice::One(listed(&values))
                } else {
                    Choice::Sweep(values)
                }
            }
            value => Choice::One(read(value)?.value),
        };
        Ok((key, choice))
    };
    table.into_iter().map(choice).collect()
}

/// The settings whose one value is a list.
const LISTS: [&str; 4] = ["mean", "std", "classes", "drop-tensors"];

fn listed(values: &[Swept]) -> String {
    values.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join(",")
}

/// A relative path leads from the study's file if something is there, else from the working folder.
fn beside(folder: &Path, path: &str) -> String {
    let joined = folder.join(path);
    let is_name = BUILT_IN_DATA.contains(&path);
    joined.to_str().filter(|_| !is_name && joined.exists()).unwrap_or(path).into()
}

/// A setting of the whole study, as its flag takes it.
fn joined(key: String, choice: Choice) -> Result<Option<(String, String)>> {
    let value = match (key.as_str(), choice) {
        ("seeds" | "methods" | "measures", Choice::One(value)) => value.replace(", ", ","),
        (_, Choice::One(value)) => value,
        ("methods", Choice::Sweep(values)) if values.is_empty() => return Ok(None),
        ("measures", Choice::Sweep(values)) if values.is_empty() => "flips".into(),
        ("seeds" | "methods" | "measures", Choice::Sweep(values)) => listed(&values),
        _ => bail!("`{key}` cannot be swept: it takes one value for the whole study"),
    };
    Ok(Some((key, value)))
}
