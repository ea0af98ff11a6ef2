//! A study's TOML, from a preset or a file, with the command line's flags laid over it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use flatlab_results::input;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::stored::config::LEAVE_OUT;
use flatlab_shared::method::Method;
use toml::{Table, Value};

use super::flags::StudyFlags;
use super::settings::{Overrides, Settings, keys_of, parse};
use crate::console;
use crate::run::{TrainFlags, is_ignored};

const PRESETS: &[(&str, &str)] = &[
    ("paper-resnet18", include_str!("../../presets/paper-resnet18.toml")),
    ("paper-resnet50", include_str!("../../presets/paper-resnet50.toml")),
    ("controls", include_str!("../../presets/controls.toml")),
    ("laptop", include_str!("../../presets/laptop.toml")),
    ("stability-resnet18", include_str!("../../presets/stability-resnet18.toml")),
    ("stability-vgg16", include_str!("../../presets/stability-vgg16.toml")),
    ("stability-laptop", include_str!("../../presets/stability-laptop.toml")),
    ("demo", include_str!("../../presets/demo.toml")),
];
/// The version of the study file's format, which a file may state.
const FORMAT: i64 = 1;
const MAX_BYTES: u64 = 1 << 20;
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

pub struct Design {
    pub flags: StudyFlags,
    /// As it was typed, for `gpu` may be any card where `gpu:0` is one.
    pub device: String,
    pub families: Vec<Family>,
    /// Whether a flag chose the seeds or the methods, so that this may be only part of the study.
    pub is_part: bool,
}

fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.into_iter().map(|it| (strsim::jaro_winkler(word, it), it));
    let holds = |it: &str| word.len() >= 4 && it.contains(word);
    let close = scored.map(|(score, it)| (if holds(it) { score.max(0.85) } else { score }, it));
    close.filter(|it| it.0 > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

fn preset(name: &Path) -> Option<&'static str> {
    PRESETS.iter().find(|it| name.as_os_str().eq_ignore_ascii_case(it.0)).map(|it| it.1)
}

/// The text of a preset, or of a file.
pub fn text_of(study: &Path) -> Result<String> {
    if let Some(text) = preset(study) {
        return Ok(text.into());
    }
    if !study.exists() {
        let names = PRESETS.iter().map(|it| it.0);
        let guess = closest(&study.to_string_lossy(), names.clone());
        refuse!(
            "there is no preset or file `{}`{}\n  The presets are {}.",
            study.display(),
            guess.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default(),
            names.collect::<Vec<_>>().join(", ")
        );
    }
    let bytes = input::read_up_to(study, MAX_BYTES)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Design {
    pub fn read(study: &Path, overrides: &Overrides) -> Result<Self> {
        let folder = study.parent().unwrap_or(Path::new(""));
        Self::parse(&text_of(study)?, folder, overrides).or_refuse(|| study.display().to_string())
    }

    fn parse(text: &str, folder: &Path, overrides: &Overrides) -> Result<Self> {
        let (train_keys, mut all_keys) = (keys_of::<TrainFlags>(), keys_of::<Overrides>());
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
        let mut typed: Choices =
            overrides.0.iter().map(|(key, it)| (key.clone(), Choice::One(it.clone()))).collect();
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
        let whole: Settings =
            whole.filter_map(|(key, it)| joined(key, it).transpose()).collect::<Result<_>>()?;
        let mut flags: StudyFlags = parse(&whole)?;
        if let Some(count) = flags.leave_one_out {
            ensure!(
                typed.contains_key(LEAVE_OUT) || !common.contains_key(LEAVE_OUT),
                "give `leave-out` or `leave-one-out`, not both"
            );
            let example = |it: u16| Swept { written: it.to_string(), value: it.to_string() };
            common
                .entry(LEAVE_OUT.into())
                .or_insert(Choice::Sweep((0..count).map(example).collect()));
            common.entry("no-shuffle".into()).or_insert(Choice::One("true".into()));
            if !whole.contains_key("seeds") {
                flags.seeds.truncate(1);
            }
        }
        let narrowed = typed.contains_key("methods");
        let is_part = narrowed || typed.contains_key("seeds") || typed.contains_key(LEAVE_OUT);
        typed.retain(|key, _| train_keys.contains(key));

        let Value::Table(arms) = arms else {
            bail!("write each arm as a table, under [arms.NAME]")
        };
        let mut methods: Vec<&str> = flags.methods.iter().map(|it| it.name()).collect();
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
            let is_idle = used.iter().all(|&method| is_ignored(method, key));
            if is_idle && (typed.contains_key(key) || matches!(choice, Choice::Sweep(_))) {
                console::note(format!("warning: `{key}` has no effect on this study's methods"));
            }
        }
        let device = whole.get("device").map_or("auto".into(), |it| it.to_lowercase());
        Ok(Self { flags, device, families, is_part })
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
    if let Some(key) = own.keys().find(|key| is_ignored(method, key)) {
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
            ];
            let synonym = synonyms.iter().find(|it| it.0 == key).map(|it| it.1);
            match synonym.or(closest(&key, known.iter().map(String::as_str))) {
                _ if key.starts_with("sweep") => {
                    bail!("to sweep a setting, give it a list, as in `lambda = [0.1, 0.5]`")
                }
                _ if keys_of::<StudyFlags>().contains(&key) => {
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
                if key == "mean" || key == "std" {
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

fn listed(values: &[Swept]) -> String {
    values.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join(",")
}

/// A relative path leads from the study's file if something is there, else from the working folder.
fn beside(folder: &Path, path: &str) -> String {
    let joined = folder.join(path);
    let is_name = ["cifar100", "cifar10", "fashion"].contains(&path);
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
