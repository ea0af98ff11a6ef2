//! Turns the teacher's guide into HTML, and the findings into constants, so that the site needs a
//! parser for neither.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STUDY: &str = "../findings/cifar100-full";
const SHARPNESS: [&str; 4] =
    ["absolute_sharpness", "normalized_sharpness", "worst_case_sharpness", "top_eigenvalue"];

pub fn write() -> Result<()> {
    let out = env::var("OUT_DIR")?;
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&read("guide.md")?));
    fs::write(Path::new(&out).join("guide.html"), html)?;
    Ok(fs::write(Path::new(&out).join("study.rs"), study()?)?)
}

fn read(path: &str) -> Result<String> {
    println!("cargo::rerun-if-changed={path}");
    Ok(fs::read_to_string(path)?)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The `Study` of `lessons/evidence/rerun.rs`. JSON's numbers, texts and lists are Rust's too.
fn study() -> Result<String> {
    let plan: Value = serde_json::from_str(&read(&format!("{STUDY}/study.json"))?)?;
    let results: Value = serde_json::from_str(&read(&format!("{STUDY}/results.json"))?)?;
    let outcome = |metric: &str, arm: &Value| {
        let is_own = |it: &&Value| it["metric"] == metric && it["method"] == arm["method"];
        let gain = items(&results["comparisons"]).find(is_own).map_or("None".into(), |it| {
            format!(
                "Some(Gain {{ size: {}, interval: {}, detectable: {}, holm_p: {} }})",
                it["difference"], it["interval"], it["detectable"], it["holm_p"]
            )
        });
        let it = &arm["metrics"][metric];
        format!("Outcome {{ mean: {}, runs: &{}, gain: {gain} }}", it["mean"], it["values"])
    };
    let arm = |arm: &Value| {
        let [accuracy, nll] = ["test_accuracy", "test_nll"].map(|it| outcome(it, arm));
        let mean = |metric: &str| &arm["metrics"][metric]["mean"];
        let sharpness = Value::from_iter(SHARPNESS.map(|it| mean(it).clone()));
        format!(
            "Arm {{ method: {}, main: [{accuracy}, {nll}], sharpness: {sharpness}, flip_rate: {} }}",
            arm["method"],
            mean("test_flip_rate")
        )
    };
    let arms: Vec<String> = items(&results["arms"]).map(arm).collect();
    let settings = &plan["runs"][0]["settings"];
    Ok(format!(
        "Study {{ width: {}, epochs: {}, weight_decay: {}, arms: [{}] }}",
        settings["width"],
        settings["epochs"],
        settings["weight-decay"],
        arms.join(", ")
    ))
}
