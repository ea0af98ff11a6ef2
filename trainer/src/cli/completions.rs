//! `flatlab completions`.

use anyhow::Result;
use clap_complete::Shell;
use serde_json::json;

use crate::cli::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Examples, each for its shell's start-up file:
  source <(flatlab completions bash)
  source <(flatlab completions zsh)
  flatlab completions fish | source")]
pub struct Flags {
    /// The shell to write for
    shell: Shell,
}

/// `all` is the whole command line.
pub fn run(flags: &Flags, all: &clap::Command) -> Result<Output> {
    // clap_complete would offer the hidden commands too.
    let mut shown = clap::Command::new("flatlab")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments().cloned())
        .subcommands(all.get_subcommands().filter(|it| !it.is_hide_set()).cloned());
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut shown, "flatlab", &mut script);
    let script = String::from_utf8(script)?;
    Ok(Output::new(json!({ "script": script }), script.trim_end().into()))
}
