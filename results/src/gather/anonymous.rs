//! A page goes to other people, so it keeps no more of a path than its last name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::sources::Sources;
use crate::runs::Run;
use crate::stored::config::BUILT_IN_DATA;

/// The settings whose values are typed as paths.
const PATH_SETTINGS: [&str; 2] = ["data", "init"];
/// An error may name these files. Any other last name could be a user's folder.
const OWN_FILES: [&str; 5] = ["json", "jsonl", "toml", "safetensors", "bin"];
/// Runs may come from another system than this one.
const SEPARATORS: [char; 2] = ['/', '\\'];
/// What may follow a path in an error.
const MARKS: [char; 3] = [':', ',', '`'];

/// `name`, with a number if it is `taken` already.
pub(crate) fn unused(name: &str, taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name} ({number})"));
    let free = [name.into()].into_iter().chain(numbered).find(|it| taken.insert(it.clone()));
    free.expect("the numbers never end")
}

pub(crate) fn file_name(path: &Path, taken: &mut BTreeSet<String>) -> String {
    unused(&path.file_name().unwrap_or_default().to_string_lossy(), taken)
}

/// A home folder's last name is its user's. A folder must not pass for the data set of its name.
fn data_name(path: &str) -> String {
    let names: Vec<&str> = path.split(SEPARATORS).filter(|it| !it.is_empty()).collect();
    let is_home = std::env::home_dir().is_some_and(|it| it == Path::new(path));
    match names[..] {
        [] | [.., "home" | "Users", _] => "data".into(),
        [.., last] if last != path && BUILT_IN_DATA.contains(&last) => format!("./{last}"),
        [.., last] if !is_home => last.into(),
        _ => "data".into(),
    }
}

/// Whether the whole of `name` is a path. `~ours/v2` and `\alpha/\beta` are names.
fn is_path(name: &str) -> bool {
    let is_deep = name.starts_with(['/', '~']) && name.matches(SEPARATORS).count() > 1;
    is_deep
        || ["~/", "~\\", "\\\\", "\\Users\\"].iter().any(|it| name.starts_with(it))
        || matches!(name.get(1..3), Some(":\\" | ":/"))
}

/// `name` without its folders, if it is a path or ends in a swept one. Other slashes are text.
fn without_folders(name: &str) -> String {
    let plain = name.replace("%2F", "/").replace("%5C", "\\");
    let swept = PATH_SETTINGS.iter().filter_map(|key| {
        let opening = format!("-{key}=");
        Some(plain.find(&opening)? + opening.len())
    });
    let start = if is_path(&plain) { Some(0) } else { swept.min() };
    match start.map(|it| plain.split_at(it)) {
        Some((kept, path)) if path.trim_start_matches("./").contains(SEPARATORS) => {
            kept.to_owned() + &data_name(path)
        }
        _ => name.into(),
    }
}

/// Names that differed still differ, so that no mean comes to span them.
fn forget_in_texts<'a>(runs: impl Iterator<Item = &'a mut Run>) {
    let mut texts: Vec<&mut String> = Vec::new();
    for Run { settings, method, label, .. } in runs {
        // As a setting, though not as a name, `~ann/birds` is a path in that user's home.
        let homes = settings.values_mut().filter(|it| it.starts_with('~') && it.contains('/'));
        homes.for_each(|it| it.insert(1, '/'));
        texts.extend(settings.values_mut().chain([method]).chain(label));
    }
    let (paths, others): (Vec<_>, Vec<_>) =
        texts.into_iter().partition(|it| without_folders(it) != **it);
    let mut taken: BTreeSet<String> = others.into_iter().map(|it| it.clone()).collect();
    let mut names = BTreeMap::<String, String>::new();
    // So that `unused` need not try every number again for each of many equal names.
    let mut counts = BTreeMap::<String, usize>::new();
    for text in paths {
        let name = names.entry(text.clone()).or_insert_with(|| {
            let short = without_folders(text);
            let count = counts.entry(short.clone()).and_modify(|it| *it += 1).or_insert(1);
            unused(&if *count > 1 { format!("{short} ({count})") } else { short }, &mut taken)
        });
        text.clone_from(name);
    }
}

/// The first line of `message`, without the words from its first path to its last. A path may
/// hold spaces, so those between must go too.
fn without_paths(message: &str) -> String {
    let words: Vec<&str> = message.lines().next().unwrap_or_default().split(' ').collect();
    let is_path = |word: &&str| word.contains(SEPARATORS);
    let ends = words.iter().position(is_path).zip(words.iter().rposition(is_path));
    let Some((first, last)) = ends else { return words.join(" ") };
    let name = words[last].rsplit(SEPARATORS).next().unwrap_or_default();
    let bare = name.trim_end_matches(MARKS);
    let is_own = bare.rsplit_once('.').is_some_and(|it| OWN_FILES.contains(&it.1));
    // So may its last name, which then runs on to the next mark.
    let end = (last..words.len()).find(|&it| is_own || words[it].ends_with(MARKS));
    let end = end.unwrap_or(words.len() - 1);
    let marks = &words[end][words[end].trim_end_matches(MARKS).len()..];
    let kept = if is_own { name.into() } else { format!("…{marks}") };
    [&words[..first], &[kept.as_str()], &words[end + 1..]].concat().join(" ")
}

/// The arm's name, in which a sweep over paths has the names of `run`'s settings instead.
fn arm_name(run: &Run) -> String {
    let Some(mut swept) = run.method.strip_prefix(&run.family).map(String::from) else {
        return run.method.clone();
    };
    for key in PATH_SETTINGS {
        let opening = format!("-{key}=");
        let Some((start, name)) = swept.find(&opening).zip(run.settings.get(key)) else { continue };
        let start = start + opening.len();
        let others = run.settings.keys().map(String::as_str).chain(["no-shuffle"]);
        let length = others.filter_map(|it| swept[start..].find(&format!("-{it}="))).min();
        swept.replace_range(start..length.map_or(swept.len(), |it| start + it), name);
    }
    run.family.clone() + &swept
}

/// Before the runs are joined, so that no group, name or note is made of a path.
pub(crate) fn forget_paths(sources: &mut Sources) {
    forget_in_texts(sources.tables.iter_mut().flat_map(|it| &mut it.1.rows).map(|it| &mut it.run));
    forget_in_texts(sources.logged.runs.iter_mut().map(|it| &mut it.run));
    for run in sources.logged.runs.iter_mut().map(|it| &mut it.run) {
        run.problem = run.problem.as_deref().map(without_paths);
        run.family.clone_from(&run.method);
    }
    for run in sources.discovered.iter_mut().map(|it| &mut it.run) {
        run.settings.entry("data".into()).and_modify(|it| *it = data_name(it));
        run.problem = run.problem.as_deref().map(without_paths);
        run.label = run.label.as_deref().map(without_folders);
        let name =
            if run.settings.is_empty() { without_folders(&run.method) } else { arm_name(run) };
        if name != run.method {
            if sources
                .baseline
                .as_ref()
                .is_some_and(|it| it.to_lowercase() == run.method.to_lowercase())
            {
                sources.baseline = Some(name.clone());
            }
            run.label = run.seed.as_ref().map(|seed| format!("{name}-seed{seed}"));
            run.method = name;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_cause_and_loses_its_folders() {
        for (message, expected) in [
            (
                "cannot read /home/Ann Lee/s/metrics.jsonl: EOF\n  Try /tmp.",
                "cannot read metrics.jsonl: EOF",
            ),
            (r"cannot lock C:\Users\ann.lee: in use", "cannot lock …: in use"),
            (r"cannot lock C:\Users\Ann Lee: in use", "cannot lock …: in use"),
            ("in epoch 3", "in epoch 3"),
        ] {
            assert_eq!(without_paths(message), expected);
        }
    }

    #[test]
    fn data_in_a_home_folder_is_not_named_after_its_user() {
        let names = ["/home/ann/birds/", "/home/ann", r"C:\Users\ann", "cifar100"].map(data_name);
        assert_eq!(names, ["birds", "data", "data", "cifar100"]);
    }

    #[test]
    fn a_folder_does_not_pass_for_the_data_set_of_its_name() {
        assert_eq!(data_name("/mnt/corrupted/cifar100"), "./cifar100");
    }

    #[test]
    fn a_name_loses_the_folders_of_a_path_and_keeps_other_slashes() {
        for (name, expected) in [
            ("sgd-data=%2Fhome%2Fann%2Fbirds-seed0", "sgd-data=birds-seed0"),
            ("sgd-data=../ann/birds", "sgd-data=birds"),
            (r"C:\Users\ann\run3", "run3"),
            ("~/runs/a", "a"),
            ("~ann/runs/b", "b"),
            ("sam/adaptive", "sam/adaptive"),
            ("~ours/v2", "~ours/v2"),
            ("/ours", "/ours"),
            (r"\textbf{ours}/\alpha", r"\textbf{ours}/\alpha"),
        ] {
            assert_eq!(without_folders(name), expected);
        }
    }
}
