//! `flatlab devices`.

use flatlab::device;
use flatlab_results::render::terminal::table;
use serde_json::json;

use crate::cli::output::Output;

pub fn run() -> Output {
    let devices = device::list();
    let auto = device::forecast();
    let rows = devices.iter().map(|it| vec![it.id.clone(), it.name.clone(), it.details.clone()]);
    let text = format!("{}\n\n{}", table(&["device", "name", "details"], 3, rows), auto.text);
    Output::new(json!({ "devices": devices, "auto": auto.id }), text)
}
