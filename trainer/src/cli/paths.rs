//! Checks on the files that flags name for writing.

use std::fs;
use std::path::Path;

use anyhow::Result;
use flatlab_results::output::FileKind;
use flatlab_results::refusal::refuse;

/// Refuses, before any work is done, a path that `flag` could not write, or may not.
pub fn check_output(flag: &str, path: &Path, kind: FileKind) -> Result<()> {
    let extension = kind.extension;
    let has_folder =
        std::path::absolute(path).is_ok_and(|it| it.parent().is_some_and(Path::is_dir));
    if !has_folder || !path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension)) {
        refuse!("{flag} needs a .{extension} file in a folder that exists, not {}", path.display());
    }
    kind.check(path)
}

/// Refuses to write over a file that the command reads.
pub fn check_distinct(flag: &str, output: &Path, input: &Path) -> Result<()> {
    if fs::canonicalize(output)
        .is_ok_and(|output| fs::canonicalize(input).is_ok_and(|it| it == output))
    {
        refuse!("{flag} would overwrite {}, which is being read", input.display());
    }
    Ok(())
}
