//! The `flatlab` command: files, devices, clocks and signals around `flatlab-shared`.

mod cli;

use std::panic::catch_unwind;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::Parser;
use flatlab::{failure, interrupt};

/// A step frees and allocates hundreds of megabytes. The system's allocator hands such blocks back
/// at once, and every page then faults again; this one keeps them, aligned to cache lines.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
/// For how long, in milliseconds. Its own default of a second is less than a step.
const KEEP_FREED_MEMORY: std::ffi::c_long = 60_000;

const CRASHED: &str = "flatlab stopped on the fault above; a run keeps its last checkpoint\n  \
                       If a GPU ran out of memory, lower --batch-size or --width.";

/// Do flat minima and stable predictions explain why a network generalises? Train, and find out.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = "Start with: flatlab demo")]
struct Cli {
    #[command(subcommand)]
    command: cli::Command,
    /// Print one JSON object on stdout; progress stays on stderr
    #[arg(long, global = true)]
    json: bool,
}

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MEMORY);
    let cli = Cli::parse();
    let outcome = interrupt::install().and_then(|()| {
        // burn and wgpu panic when a device fails under them, and have said why by now.
        catch_unwind(|| cli.command.run(cli.json)).unwrap_or_else(|_| Err(anyhow!(CRASHED)))
    });
    let printed = outcome.and_then(|report| {
        report.print(cli.json)?;
        Ok(report.exit_status())
    });
    ExitCode::from(printed.unwrap_or_else(|error| failure::report(&error, cli.json)))
}
