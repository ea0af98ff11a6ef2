//! What the settings in tables do to their runs: part them into groups, name their arms, or nothing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::comparison::is_epochs;
use crate::refusal::refuse;
use crate::runs::{Results, Run, group_by};
use crate::spelling::{is_among, plain_name};

/// Runs that differ in these answer different questions, whatever their methods.
const GROUPING: &str =
    "group data dataset data_dir data_path task model arch architecture width label_noise";

/// Each method, with each setting of which its runs have several values.
pub(super) fn varied<'a>(runs: impl Iterator<Item = &'a Run>) -> BTreeSet<(String, String)> {
    let (mut firsts, mut varied) = (BTreeMap::new(), BTreeSet::new());
    for run in runs {
        for (key, value) in &run.settings {
            if *firsts.entry((&run.method, key)).or_insert(value) != value || is_grouping(key) {
                varied.insert((&run.method, key));
            }
        }
    }
    varied.into_iter().map(|(method, key)| (method.clone(), key.clone())).collect()
}

pub(super) fn is_grouping(key: &str) -> bool {
    is_among(plain_name(key).trim_end_matches("_name"), GROUPING)
}

/// A setting of which all methods share a value makes a group of each value. One that varies
/// otherwise is added to the names of the arms, and one with a single value in each method is that
/// method's own. Only those in names stay among the runs' settings, with the epochs, for the cost.
pub(super) fn arrange(Results { runs, inferred, .. }: &mut Results) -> Result<()> {
    let all: Vec<_> = runs.iter_mut().map(|run| std::mem::take(&mut run.settings)).collect();
    let mut keys = Vec::from_iter(all.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>());
    keys.sort_by_key(|it| !is_grouping(it));
    let mut effects = BTreeMap::<&str, Vec<String>>::new();
    for key in keys {
        let value = |&run: &usize| all[run].get(key).map_or("", String::as_str);
        let everyone = Vec::from_iter(0..runs.len());
        let varies = |set: &[usize]| set.iter().any(|it| value(it) != value(&set[0]));
        let mut effect = None;
        for run in everyone.iter().filter(|_| is_epochs(key)) {
            runs[*run].settings.insert(key.clone(), value(run).into());
        }
        // Such as a group that is named after its method.
        let names_method =
            |run: &usize| value(run).to_lowercase().contains(&runs[*run].family.to_lowercase());
        let is_echo = everyone.iter().all(names_method)
            && everyone.iter().any(|&it| runs[it].family != runs[0].family);
        if is_grouping(key) && !is_echo && everyone.iter().any(|it| !value(it).is_empty()) {
            if let Some(run) = everyone.iter().find(|&it| {
                value(it).is_empty() && all[*it].contains_key(key) && !runs[*it].metrics.is_empty()
            }) {
                refuse!(
                    "a run of {} has no `{key}`, though others do\n  Fill that column in every row, and unmerge any merged cells; or use --ignore.",
                    runs[*run].method
                );
            }
            for run in everyone.iter().filter(|it| !value(it).is_empty()) {
                runs[*run].group.insert(key.clone(), value(run).into());
            }
            effect = varies(&everyone).then_some(GROUPS);
        } else if all.iter().filter_map(|it| it.get(key)).collect::<BTreeSet<_>>().len() > 1 {
            for group in group_by(everyone, |&it| &runs[it].group) {
                let methods = |set: &[usize]| {
                    set.iter().map(|&it| &runs[it].family).collect::<BTreeSet<_>>().len()
                };
                let (levels, count) = (group_by(group.iter().copied(), value), methods(&group));
                let is_shared = count > 1
                    && levels.iter().any(|it| !value(&it[0]).is_empty() && methods(it) == count);
                let mut arms = group_by(group.iter().copied(), |&it| &runs[it].method);
                arms.retain(|arm| varies(arm));
                let here = if arms.is_empty() {
                    OWN
                } else if is_shared {
                    GROUPS
                } else {
                    ARMS
                };
                let changed = if here == GROUPS { group } else { arms.concat() };
                for run in changed {
                    let shown = if value(&run).is_empty() { "none" } else { value(&run) };
                    if here == GROUPS {
                        runs[run].group.insert(key.clone(), shown.into());
                    } else {
                        runs[run].method += &format!("-{key}={shown}");
                        runs[run].settings.insert(key.clone(), shown.into());
                    }
                }
                if levels.len() > 1 && (effect.is_none() || here != OWN) {
                    effect = Some(here);
                }
            }
        }
        effect.into_iter().for_each(|it| effects.entry(it).or_default().push(format!("`{key}`")));
    }
    inferred
        .extend(effects.into_iter().map(|(effect, keys)| format!("{effect} {}.", keys.join(", "))));
    Ok(())
}

const GROUPS: &str = "Runs are tested only against those with the same";
const ARMS: &str = "A method has an arm for each value of";
const OWN: &str = "The arms that are compared also differ in";
