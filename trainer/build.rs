//! Records the commit that the binary is built from, for each run's `config.toml`, and finds
//! the PyTorch scripts that it embeds.

use std::process::Command;

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim().to_owned())
}

/// The commit that `cargo package` noted, if this is its crate.
fn packaged() -> Option<String> {
    let note = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(note.split_once("\"sha1\": \"")?.1.get(..12)?.into())
}

fn main() {
    let commit = packaged()
        .or_else(|| git(&["describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]));
    println!("cargo::rustc-env=FLATLAB_COMMIT={}", commit.as_deref().unwrap_or("unknown"));
    // `cargo package` copies them in through the link; a checkout on Windows may have no links.
    let scripts = if std::path::Path::new("pytorch").is_dir() { "pytorch" } else { "../pytorch" };
    println!("cargo::rustc-env=FLATLAB_SCRIPTS={scripts}");
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"]);
    for path in ["src", "../shared/src", "../Cargo.lock"].into_iter().chain(log.as_deref()) {
        println!("cargo::rerun-if-changed={path}");
    }
}
