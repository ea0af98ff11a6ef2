//! Answers a lesson's request natively, so that the browser's numbers can be held against these.

use anyhow::Result;
use flatlab_shared::lessons::{Engine, Request};

use crate::console::Report;
use crate::data::fashion::SHEETS;
use crate::failure::OrRefuse;

#[derive(clap::Args)]
pub struct Flags {
    /// As JSON
    request: String,
}

pub fn run(flags: &Flags) -> Result<Report> {
    let request: Request =
        serde_json::from_str(&flags.request).or_refuse(|| "no request".into())?;
    let picture = pollster::block_on(Engine::on_cpu().answer(&request, &SHEETS.map(Vec::from)))?;
    let json = serde_json::to_value(picture)?;
    Ok(Report::new(json.clone(), json.to_string()))
}
