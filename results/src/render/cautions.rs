//! What bears on one group's result, and so stands beside it.

use super::part::Part;
use super::words::listed;
use crate::comparison::{Arm, Comparison};
use crate::runs::{Group, Run, Status, label};

/// How the notes open that only say how a figure is defined. Stored pages have them as text alone.
const DEFINITIONS: [&str; 4] =
    ["The gap is the ", "Measure ", "Scores `", "No sharpness or flips "];

/// Whether `note` only says how a figure is defined, and can wait for the details.
pub(crate) fn is_definition(note: &str) -> bool {
    DEFINITIONS.iter().any(|it| note.starts_with(it) || note.contains(&format!(": {it}")))
}

/// Whether `note` opens with the name of `run`'s group or file.
fn names(note: &str, run: &Run) -> bool {
    let opens_with = |name: &String| {
        let rest = note.strip_prefix(name.as_str()).filter(|_| !name.is_empty());
        rest.is_some_and(|it| it.starts_with(": ") || it.starts_with(" and "))
    };
    run.group.values().chain(&run.label).any(opens_with) || opens_with(&label(&run.group))
}

/// Each note on how the runs were gathered or their files read, with the groups that it names.
pub(crate) struct Readings<'a>(Vec<(&'a String, Vec<&'a Group>)>);

impl<'a> Readings<'a> {
    pub(crate) fn of(comparison: &'a Comparison) -> Self {
        let notes = comparison.notes.iter().filter(|it| !is_definition(it));
        let is_split = comparison.arms.iter().any(|it| it.group != comparison.arms[0].group);
        let with_groups = |note: &'a String| {
            let runs = comparison.runs.iter().filter(|_| is_split).filter(|run| names(note, run));
            (note, runs.map(|run| &run.group).collect())
        };
        Self(notes.chain(&comparison.inferred).map(with_groups).collect())
    }

    /// Those that name `group`, or name none.
    pub(crate) fn about(&self, group: &Group) -> Vec<String> {
        let own = self.0.iter().filter(|it| it.1.is_empty() || it.1.contains(&group));
        own.map(|it| it.0.clone()).collect()
    }
}

impl Part<'_> {
    /// What went wrong with each run, or how far it got. Pending runs are only counted.
    pub(crate) fn troubles(&self) -> Vec<String> {
        let trouble = |run: &&Run| {
            let problem = run.problem.as_ref().and_then(|it| it.lines().next());
            let joint = if run.status == Status::Failed { ":" } else { "" };
            let is_listed = ![Status::Finished, Status::Pending].contains(&run.status);
            let problem =
                problem.map(|it| format!("{joint} {it}")).or(is_listed.then(String::new))?;
            let name = [self.title(&run.method).short(), run.which()].join(", ");
            Some(format!("{}: {}{problem}", name.trim_end_matches(", "), run.status.name()))
        };
        self.runs.iter().filter_map(trouble).collect()
    }

    /// A sentence for each arm that differs from its baseline in settings that its name does not show.
    pub(crate) fn unlike_arms(&self) -> Vec<String> {
        let sentence = |arm: &&Arm| {
            let mut unnamed = arm.differs_in.clone();
            unnamed.retain(|key| !arm.method.contains(&format!("-{key}=")));
            let baseline = arm.baseline.as_ref().filter(|_| !unnamed.is_empty())?;
            let [own, baseline] = [&arm.method, baseline].map(|it| self.title(it).short());
            Some(format!("{own} differs from {baseline} in {}.", listed(&unnamed)))
        };
        self.arms.iter().filter_map(sentence).collect()
    }
}

/// The first `most` of `lines`, and a count of the rest.
pub(crate) fn first_few(mut lines: Vec<String>, most: usize) -> Vec<String> {
    if lines.len() > most + 1 {
        let rest = lines.split_off(most).len();
        lines.push(format!("The details have {rest} more like these."));
    }
    lines
}
