//! The command that makes some runs again, written from their stored settings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use flatlab_shared::recipe::Recipe;
use flatlab_shared::setting::Declared;
use toml::{Table, Value};

use crate::gather::discovered::DiscoveredRun;
use crate::page::Reproduction;
use crate::runs::{Group, Seed};
use crate::stored::config::{BUILT_IN_DATA, Config, LEAVE_OUT, is_of_format_1};
use crate::stored::layout::EVALUATIONS;

/// One for each group.
pub(crate) fn commands(
    discovered: &[DiscoveredRun],
    baseline: Option<&str>,
) -> Result<Vec<Reproduction>> {
    let mut groups = BTreeMap::<&Group, Vec<&DiscoveredRun>>::new();
    for it in discovered.iter().filter(|it| !it.run.settings.is_empty()) {
        groups.entry(&it.run.group).or_default().push(it);
    }
    let reproduction = |(group, runs): (&Group, Vec<&DiscoveredRun>)| {
        let command = match runs[..] {
            [only] if only.measuring.is_empty() => train(only),
            _ => study(&runs, baseline)?,
        };
        Ok(Reproduction { group: group.clone(), remark: remark(&runs), command })
    };
    groups.into_iter().map(reproduction).collect()
}

fn remark(runs: &[&DiscoveredRun]) -> String {
    let any = |key: &str, is_local: fn(&str) -> bool| {
        runs.iter().any(|it| it.run.settings.get(key).is_some_and(|it| is_local(it)))
    };
    let mut remark = String::from("This trains the same runs again.");
    if any("data", |it| !BUILT_IN_DATA.contains(&it)) {
        remark += " Set “data” to the path of your copy of the images.";
    }
    if any("init", |it| it != "none") {
        remark += " Set “init” to the path of the weights whose digest starts as shown.";
    }
    if runs.iter().any(|it| it.folder.join(EVALUATIONS).is_dir()) {
        remark += " Scores on other data come from “flatlab eval” afterwards.";
    }
    if any("method", |it| !is_of_format_1(it)) {
        remark += " A method that your flatlab lacks needs the program that defines it.";
    }
    remark
}

/// The run's settings as `train`'s flags name them. `peers` may know more of its data.
fn flags(discovered: &DiscoveredRun, peers: &[&DiscoveredRun]) -> Table {
    let value = |text: &str| {
        text.parse().map(Value::Integer).or(text.parse().map(Value::Float)).unwrap_or(text.into())
    };
    let mut flags = Table::new();
    for (key, text) in &discovered.run.settings {
        match (key.as_str(), text.as_str()) {
            ("train-limit" | "test-limit", "all") | ("init", "none") | ("mean" | "std", _) => None,
            ("data" | "init", text) => flags.insert(key.clone(), text.into()),
            (_, "true" | "false") => {
                // A switch is named only where it departs from its default.
                let negated = Some(format!("no-{key}")).filter(|it| Recipe::keys().contains(it));
                let is_named = (text == "true") == negated.is_none();
                is_named
                    .then(|| flags.insert(negated.unwrap_or(key.clone()), true.into()))
                    .flatten()
            }
            _ => flags.insert(key.clone(), value(text)),
        };
    }
    if let Some(tracking) = discovered.stored.as_ref().map(|it| it.config.tracking) {
        flags.extend(Table::try_from(tracking).unwrap_or_default());
    }
    if flags.contains_key("no-shuffle") {
        flags.entry("fixed-order").or_insert("data".into());
    }
    // The settings round these, and a run that has not started has nothing else.
    let is_alike = |it: &&DiscoveredRun| {
        ["mean", "std"]
            .iter()
            .all(|&key| it.run.settings.get(key) == discovered.run.settings.get(key))
    };
    let mut alike = [discovered].into_iter().chain(peers.iter().copied().filter(is_alike));
    if let Some(config) = alike.find_map(|it| Some(&it.stored.as_ref()?.config)) {
        flags.extend(data_flags(config));
        let it = config.normalisation;
        for (key, values) in [("mean", it.mean), ("std", it.std)] {
            flags.insert(key.into(), values.map(|it| it.to_string()).join(",").into());
        }
    }
    flags
}

/// Those that decode and label the images as `run` had them.
fn data_flags(run: &Config) -> Table {
    let as_stored = run.took_data_as_stored() && !BUILT_IN_DATA.contains(&run.data.as_str());
    let bit_depth = run.bit_depth.or(as_stored.then_some(u16::BITS as usize));
    let classes = match run.relabelled {
        // A flag cannot hold a name with a comma, so `--init` matched those, and will again.
        true => Some(run.class_names.join(","))
            .filter(|_| run.class_names.iter().all(|name| !name.contains(','))),
        false => run.init.as_ref().map(|_| "sorted".into()),
    };
    let flags = [
        ("ignore-exif", (run.ignore_exif || as_stored).then_some(Value::Boolean(true))),
        ("bit-depth", bit_depth.map(|bits| Value::Integer(bits as i64))),
        ("classes", classes.map(Value::String)),
    ];
    flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map(String::from).unwrap_or_default()
}

fn train(discovered: &DiscoveredRun) -> String {
    let flag = |(key, value): (String, Value)| match value {
        Value::Boolean(_) => format!(" --{key}"),
        Value::String(text) => format!(" --{key}={}", quoted(&text)),
        number => format!(" --{key}={number}"),
    };
    let flags: String = flags(discovered, &[]).into_iter().map(flag).collect();
    let seed = discovered.seed.as_ref().map(|it| format!(" --seed={it}")).unwrap_or_default();
    let left_out = discovered.left_out.map(|it| format!(" --{LEAVE_OUT}={it}")).unwrap_or_default();
    format!("flatlab train{flags}{seed}{left_out} --out=reproduced")
}

/// A family's `arms` as one table with lists in it, if a study would give them these same names.
fn as_sweep(family: &str, arms: &[(String, Table)]) -> Option<Table> {
    let mut swept = arms[0].1.clone();
    let mut names = vec![family.to_owned()];
    for key in arms.iter().flat_map(|arm| arm.1.keys()).collect::<BTreeSet<_>>() {
        let mut values: Vec<Value> = Vec::new();
        for value in arms.iter().map(|arm| arm.1.get(key)) {
            values.extend(Some(value?).filter(|it| !values.contains(it)).cloned());
        }
        let suffix = |it: &Value| format!("-{key}={}", it.as_str().unwrap_or(&it.to_string()));
        let suffixes: Vec<String> = values.iter().map(suffix).collect();
        if values.len() > 1 || arms[0].0.contains(&suffixes[0]) {
            (names.len() * values.len() <= arms.len()).then_some(())?;
            let longer =
                names.iter().flat_map(|name| suffixes.iter().map(move |it| name.clone() + it));
            names = longer.collect();
            swept.insert(key.clone(), values.into());
        }
    }
    arms.iter().all(|arm| names.contains(&arm.0)).then_some(swept)
}

fn study(runs: &[&DiscoveredRun], baseline: Option<&str>) -> Result<String> {
    let (mut seen, mut arms) = (BTreeSet::new(), Vec::<(String, Table)>::new());
    let firsts: Vec<&DiscoveredRun> =
        runs.iter().copied().filter(|it| seen.insert(&it.run.method)).collect();
    let mut families = BTreeSet::new();
    for family in firsts.iter().map(|it| &it.run.family).filter(|&it| families.insert(it)) {
        let own = firsts.iter().filter(|it| it.run.family == *family);
        let own: Vec<_> = own.map(|it| (it.run.method.clone(), flags(it, runs))).collect();
        arms.extend(as_sweep(family, &own).map(|it| vec![(family.clone(), it)]).unwrap_or(own));
    }
    let mut file = arms[0].1.clone();
    file.retain(|key, value| {
        key != "method" && arms.iter().all(|arm| arm.1.get(key) == Some(&*value))
    });
    arms.iter_mut().for_each(|arm| arm.1.retain(|key, _| !file.contains_key(key)));

    let seed = |it: &&DiscoveredRun| match it.seed {
        Some(Seed::Number(seed)) => i64::try_from(seed).ok(),
        _ => None,
    };
    let seeds: BTreeSet<i64> = runs.iter().filter_map(seed).collect();
    file.insert("seeds".into(), Vec::from_iter(seeds).into());
    let left_out: BTreeSet<i64> = runs.iter().filter_map(|it| Some(it.left_out? as i64)).collect();
    if !left_out.is_empty() {
        file.insert(LEAVE_OUT.into(), Vec::from_iter(left_out).into());
        let run_up = runs.iter().find_map(|it| i64::try_from(it.run_up?).ok());
        file.extend(run_up.map(|it| ("run-up".to_owned(), it.into())));
    }
    let baseline = baseline.filter(|name| {
        seen.iter().copied().chain(arms.iter().map(|it| &it.0)).any(|it| it == name)
    });
    file.extend(baseline.map(|it| ("baseline".to_owned(), it.into())));
    file.extend(
        runs.iter().find_map(|it| Some(("select".to_owned(), it.run.select.clone()?.into()))),
    );
    let arms = arms.into_iter().map(|(name, flags)| (name, flags.into()));
    file.insert("arms".into(), Table::from_iter(arms).into());

    let measuring = runs.iter().map(|it| &it.measuring).find(|it| !it.is_empty());
    let measuring = measuring.cloned().unwrap_or(vec!["--measures=flips".into()]);
    let flag = |it: &String| {
        let (name, value) = it.split_once('=').unwrap_or((it, ""));
        format!(" {} {}", quoted(name), quoted(value))
    };
    // No name holds a line break, so no line of the file can end the here-document.
    let file = toml::to_string(&file)?;
    anyhow::ensure!(file.lines().all(|it| it != "END"), "a name cannot hold a line break");
    let flags: String = measuring.iter().map(flag).collect();
    Ok(format!(
        "cat > reproduce.toml <<'END'\n{file}END\nflatlab study reproduce.toml --out reproduced{flags}"
    ))
}
