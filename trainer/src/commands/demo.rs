//! `flatlab demo`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::console::{self, Report, percent, table};
use crate::data::FASHION;
use crate::device::DeviceFlags;
use crate::run::{self, TrainFlags};

const CAVEAT: &str = "This shows that flatlab works, not which method is best: each has had one short run,\n\
                      and another --seed can change the order.";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  flatlab demo --out demo")]
pub struct Flags {
    /// Keep the runs in DIR/runs [default: keep nothing]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceFlags,
}

pub fn run(flags: &Flags) -> Result<Report> {
    let (compute, seed) = (flags.device.open()?, flags.device.seed);
    let mut train = TrainFlags::default();
    train.data.data = Some(FASHION.into());
    train.network.model = Some("resnet8".parse()?);
    train.network.width = Some(8);
    train.training.epochs = Some(3);
    train.training.batch_size = Some(50);

    let (mut results, mut rows) = (Vec::new(), Vec::new());
    for name in ["sgd", "fsfp", "sam"] {
        console::note("");
        let method = name.parse()?;
        train.training.method = Some(method);
        let last = match &flags.out {
            Some(out) => {
                run::train(&train, seed, &compute, &out.join(run::usual_folder(method, seed)))?
            }
            None => run::train_unkept(&train, seed, &compute)?,
        };
        rows.push(vec![
            name.into(),
            percent(last.test_accuracy),
            format!("{:.4}", last.test_nll),
            format!("{:.4}", last.test_ece),
            format!("{:.1}", last.seconds),
        ]);
        let mut result = serde_json::to_value(last)?;
        result["method"] = name.into();
        results.push(result);
    }
    console::note("");
    let table = table(&["method", "test accuracy", "NLL", "ECE", "s/epoch"], 1, rows);
    Ok(Report::new(json!({ "results": results }), format!("{table}\n\n{CAVEAT}")))
}
