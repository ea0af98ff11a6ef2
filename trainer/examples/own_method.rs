//! Trains a method that flatlab does not know, and compares it with SGD on paired seeds.
//!
//! `cargo run --release --example own_method -- [FOLDER]`

use std::path::PathBuf;

use flatlab::device::DeviceSettings;
use flatlab::run::{RunSettings, train};
use flatlab_results::gather::compare;
use flatlab_results::render::Format;
use flatlab_shared::method::Method;
use flatlab_shared::setting::{Declared, Limit};
use flatlab_shared::step::Hyperparameter;

const DECAY: Hyperparameter = Hyperparameter {
    key: "logit-decay",
    default: 0.01,
    limit: Limit::NOT_NEGATIVE,
    help: "The weight of the logits' squared norm in the loss",
};

/// Adds decay × ½‖logits‖² to each example's loss.
const LOGIT_DECAY: Method = Method::new("logit-decay", &[], |step| {
    let mut pass = step.forward();
    let [rows, _] = pass.logits.dims();
    pass.grad_logits =
        pass.grad_logits + pass.logits.clone() * (DECAY.of(step.recipe) / rows as f64);
    step.backward(pass)
})
.with_hyperparameters(&[DECAY]);

fn main() -> anyhow::Result<()> {
    let out = PathBuf::from(std::env::args().nth(1).unwrap_or("runs/own-method".into()));
    let compute = DeviceSettings::default().open()?;
    let small = [
        ("data", "fashion"),
        ("train-limit", "500"),
        ("test-limit", "200"),
        ("model", "resnet8"),
        ("width", "4"),
        ("batch-size", "25"),
        ("epochs", "3"),
    ];
    for seed in 0..3 {
        for method in ["sgd".parse()?, LOGIT_DECAY] {
            let folder = out.join(format!("{}-seed{seed}", method.name()));
            train(&RunSettings::of(method).with(small)?, seed, &compute, &folder)?;
        }
    }
    println!("{}", Format::Table.text(&compare(&[out], Some("sgd"))?));
    Ok(())
}
