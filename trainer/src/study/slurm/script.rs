//! The jobs' shell scripts.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use flatlab_results::stored::layout::PAGE;

use crate::device::Choice;
use crate::study::plan::{Plan, Planned};
use crate::study::task;

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    Ok(shlex::try_join(words)?)
}

pub(super) fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}

/// With a task for each of `runs`.
pub(super) fn array(
    plan: &Plan,
    runs: &[&Planned],
    program: &str,
    device: Choice,
) -> Result<String> {
    let mut script = "#!/bin/bash\ncase $SLURM_ARRAY_TASK_ID in\n".to_owned();
    for (index, run) in runs.iter().enumerate() {
        let mut arguments = task::arguments(plan, run)?;
        arguments.push(format!("--device={device}"));
        let folder = quoted([text(&std::path::absolute(&run.folder)?)?])?;
        let line = quoted([program].into_iter().chain(arguments.iter().map(String::as_str)))?;
        script += &format!("{index})\n    run={folder}\n    set -- {line}\n    ;;\n");
    }
    Ok(script + "esac\n\n" + include_str!("task.sh"))
}

/// The name of each task's run in a script of [`array`]'s, by the task's number.
pub(super) fn runs_of(script: &str) -> BTreeMap<usize, String> {
    let words: Vec<String> = shlex::Shlex::new(script).collect();
    let task = |[case, setting]: &[String; 2]| {
        let folder = Path::new(setting.strip_prefix("run=")?);
        Some((case.strip_suffix(')')?.parse().ok()?, folder.file_name()?.to_str()?.to_owned()))
    };
    words.array_windows().filter_map(task).collect()
}

/// Writes the tables and the page of the study in `out`.
pub(super) fn gather(out: &Path, program: &str) -> Result<String> {
    let (page, out) = (out.join(PAGE), text(out)?);
    let tables = quoted([program, "compare", out, "--save", out])?;
    let page = quoted([program, "report", out, "--out", text(&page)?])?;
    Ok(format!("#!/bin/bash\n{tables} && exec {page}\n"))
}
