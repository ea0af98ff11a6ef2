//! Records the commit that the binary is built from, for each run's `config.toml`, and finds
//! the PyTorch scripts that it embeds.

use std::path::Path;
use std::process::Command;

const TWIN: &str = "../python/flatlab/twin";
/// What the binary is built from.
const SOURCES: [&str; 7] =
    [".", "../kernels", "../shared", "../results", TWIN, "../Cargo.toml", "../Cargo.lock"];

fn git(command: &str, paths: &[&str]) -> Option<String> {
    let output = Command::new("git").args(command.split(' ')).args(paths).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim().to_owned())
}

/// The commit that `cargo package` noted, if this is its crate.
fn packaged() -> Option<String> {
    let note = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(note.split_once("\"sha1\": \"")?.1.get(..12)?.into())
}

/// Cargo compiles the whole package again whenever this script runs, so it watches only what would
/// make its answer wrong: an edit while the sources are clean, and a commit while they are not.
fn checked_out() -> Option<String> {
    let commit = git("rev-parse --short=12 HEAD", &[])?;
    let is_clean = git("status --porcelain --untracked-files=no --", &SOURCES)?.is_empty();
    let watched = if is_clean {
        git("ls-files --", &SOURCES)
    } else {
        git("rev-parse --git-path logs/HEAD", &[])
    };
    for path in watched?.lines().filter(|path| !Path::new(path).is_dir()) {
        println!("cargo::rerun-if-changed={path}");
    }
    Some(if is_clean { commit } else { commit + "-dirty" })
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let commit = packaged().or_else(checked_out);
    println!("cargo::rustc-env=FLATLAB_COMMIT={}", commit.as_deref().unwrap_or("unknown"));
    // `cargo package` copies them in through the link; a checkout on Windows may have no links.
    let scripts = if Path::new("pytorch").is_dir() { "pytorch" } else { TWIN };
    println!("cargo::rustc-env=FLATLAB_SCRIPTS={scripts}");
}
