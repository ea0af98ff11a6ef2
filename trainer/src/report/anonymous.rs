//! A page goes to other people, so it keeps no more of a path than its last name.

use std::collections::BTreeSet;
use std::path::Path;

use flatlab_shared::results::Run;

use crate::results::gather::Gathered;

/// The settings whose values are typed as paths.
const PATH_SETTINGS: [&str; 2] = ["data", "init"];
/// An error may name these files. Any other last name could be a user's folder.
const OWN_FILES: [&str; 5] = ["json", "jsonl", "toml", "safetensors", "bin"];
/// Runs may come from another system than this one.
const SEPARATORS: [char; 2] = ['/', '\\'];

/// `name`, with a number if it is `taken` already.
pub fn unused(name: &str, taken: &mut BTreeSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name} ({number})"));
    let free = [name.into()].into_iter().chain(numbered).find(|it| taken.insert(it.clone()));
    free.expect("the numbers never end")
}

pub fn file_name(path: &Path, taken: &mut BTreeSet<String>) -> String {
    unused(&path.file_name().unwrap_or_default().to_string_lossy(), taken)
}

/// A home folder's last name is its user's.
fn data_name(path: &str) -> String {
    let names: Vec<&str> = path.split(SEPARATORS).filter(|it| !it.is_empty()).collect();
    let is_home = std::env::home_dir().is_some_and(|it| it == Path::new(path));
    match names[..] {
        [] | [.., "home" | "Users", _] => "data",
        [.., last] if !is_home => last,
        _ => "data",
    }
    .into()
}

/// The first line of `message`, without the words from its first path to its last. A path may
/// hold spaces, so those between must go too.
fn without_paths(message: &str) -> String {
    let words: Vec<&str> = message.lines().next().unwrap_or_default().split(' ').collect();
    let is_path = |word: &&str| word.contains(SEPARATORS);
    let ends = words.iter().position(is_path).zip(words.iter().rposition(is_path));
    let Some((first, last)) = ends else { return words.join(" ") };
    let name = words[last].rsplit(SEPARATORS).next().unwrap_or_default();
    let bare = name.trim_end_matches([':', ',', '`']);
    let is_own = bare.rsplit_once('.').is_some_and(|it| OWN_FILES.contains(&it.1));
    let kept = if is_own { name.into() } else { format!("…{}", &name[bare.len()..]) };
    [&words[..first], &[kept.as_str()], &words[last + 1..]].concat().join(" ")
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
pub fn forget_paths(gathered: &mut Gathered) {
    for run in gathered.found.iter_mut().map(|it| &mut it.run) {
        run.settings.entry("data".into()).and_modify(|it| *it = data_name(it));
        run.problem = run.problem.as_deref().map(without_paths);
        let name = arm_name(run);
        if name != run.method {
            if gathered.baseline.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&run.method)) {
                gathered.baseline = Some(name.clone());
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
}
