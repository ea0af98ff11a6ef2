//! The `flatlab` command: a thin command line over the library of the same name.

mod cli;

use std::panic::catch_unwind;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::Parser;
use flatlab::interrupt;

use crate::cli::command::Cli;
use crate::cli::output;

/// A step frees and allocates hundreds of megabytes. The system's allocator hands such blocks back
/// at once, and every page then faults again; this one keeps them, aligned to cache lines.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
/// For how long, in milliseconds. Its own default of a second is less than a step.
const KEEP_FREED_MEMORY: std::ffi::c_long = 60_000;

const CRASHED: &str = "flatlab stopped on the fault above; a run keeps its last checkpoint\n  \
                       If a GPU ran out of memory, lower --batch-size or --width.";

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MEMORY);
    let cli = Cli::parse();
    let outcome = interrupt::install().and_then(|()| {
        // burn and wgpu panic when a device fails under them, and have said why by now.
        catch_unwind(|| cli.command.run(cli.json)).unwrap_or_else(|_| Err(anyhow!(CRASHED)))
    });
    let printed = outcome.and_then(|output| {
        output.print(cli.json)?;
        Ok(output.exit_status())
    });
    ExitCode::from(printed.unwrap_or_else(|error| output::tell_of(&error, cli.json)))
}
