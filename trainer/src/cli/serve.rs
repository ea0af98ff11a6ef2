//! `flatlab serve`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab::progress::Stderr;
use flatlab::site::bundle::{self, Files};
use flatlab::site::server::{INDEX, Server};
use flatlab_results::page::PROGRESS;
use flatlab_results::publish::{FEED, Live};
use serde_json::json;

use crate::cli::output::Output;

const USUAL_PORT: u16 = 8421;
/// Where the lessons move to, when results take the front page.
const LESSONS: &str = "lessons.html";

#[derive(clap::Args)]
#[command(
    after_help = "Only this computer can reach the server. For a class, export the site to a web host.

Examples:
  flatlab serve
  flatlab serve study
  flatlab serve --export public/lessons"
)]
pub struct Flags {
    /// Show these results as `report` would, and follow them while they train [default: the lessons alone]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Listen here; 0 takes any free port [default: 8421, or any if that is taken]
    #[arg(long, value_name = "P")]
    port: Option<u16>,
    /// Do not start a browser
    #[arg(long)]
    no_open: bool,
    /// Write the site to DIR, for any static host, instead of serving it
    #[arg(long, value_name = "DIR", conflicts_with_all = ["paths", "port", "no_open"])]
    export: Option<PathBuf>,
}

pub fn run(flags: &Flags, as_json: bool) -> Result<Output> {
    let files = bundle::files()?;
    if let Some(folder) = &flags.export {
        return export(&files, folder);
    }
    let template = bundle::template()?;
    let follow = || Live::open(&flags.paths, &template, &Stderr);
    let mut live = (!flags.paths.is_empty()).then(follow).transpose()?;
    let server = match flags.port {
        Some(port) => Server::bind(port)?,
        None => Server::bind(USUAL_PORT).or_else(|_| Server::bind(0))?,
    };
    let url = server.url();
    let lessons = if live.is_some() { format!("{url}{LESSONS}") } else { url.clone() };
    let results = live.as_ref().map(|_| format!("The results are at {url}\n")).unwrap_or_default();
    let text = format!("{results}The lessons are at {lessons}\nCtrl-C stops the server.");
    Output::new(json!({ "url": url, "lessons": lessons }), text).print(as_json)?;
    if !flags.no_open && !as_json && io::stdout().is_terminal() {
        // Where there is no browser, the line above is all that is needed.
        let _ = open::that_detached(&url);
    }
    let find = |path: &str| match (path, &mut live) {
        (INDEX, Some(live)) => Some(live.page().into()),
        (FEED, Some(live)) => Some(live.json().into()),
        (PROGRESS, Some(live)) => Some(live.progress().into()),
        (LESSONS, Some(_)) => files.get(INDEX).cloned(),
        _ => files.get(path).cloned(),
    };
    match server.run(find)? {}
}

fn export(files: &Files, folder: &Path) -> Result<Output> {
    flatlab::site::export::export(files, folder)?;
    let text = format!(
        "Wrote {} files to {}\nCopy that folder to any web host. Browsers do not run it from disk.",
        files.len(),
        folder.display()
    );
    Ok(Output::new(
        json!({ "path": folder.to_string_lossy(), "files": files.keys().collect::<Vec<_>>() }),
        text,
    ))
}
