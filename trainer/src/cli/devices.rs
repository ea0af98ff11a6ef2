//! `flatlab devices`.

use flatlab::device;
use flatlab_kernels::device::Kind;
use flatlab_results::render::terminal::table;
use serde_json::json;

use crate::cli::output::Output;

pub fn run() -> Output {
    let devices = device::list();
    let auto = devices.iter().find(|it| it.kind != Kind::Software).map_or("cpu", |it| &it.id);
    let rows = devices.iter().map(|it| vec![it.id.clone(), it.name.clone(), it.details.clone()]);
    let mut text = table(&["device", "name", "details"], 3, rows)
        + &format!("\n\n--device auto picks {auto}.");
    if !cfg!(feature = "gpu") {
        text += " This flatlab was built without the `gpu` feature.";
    } else if auto == "cpu" {
        text += " No GPU was found; if there is one, install its Vulkan driver.";
    }
    Output::new(json!({ "devices": devices, "auto": auto }), text)
}
