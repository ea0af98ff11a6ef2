//! `flatlab devices`.

use flatlab::device::{self, Compute};
use flatlab_kernels::device::Listing;
use flatlab_results::render::terminal::table;
use serde::Serialize;
use serde_json::json;

use crate::cli::output::Output;

#[derive(Serialize)]
struct Inspected {
    #[serde(flatten)]
    listing: Listing,
    /// The first of the `kernels` to pass its check.
    kernel: Option<String>,
    /// What `--kernel` takes.
    kernels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Inspected {
    fn of(listing: Listing) -> Self {
        match Compute::inspect(&listing) {
            Ok(compute) => {
                let precision = compute.fastest_precision();
                let offered = compute.kernels.offered(precision);
                let kernels = offered.iter().map(ToString::to_string).collect();
                Self {
                    listing,
                    kernel: Some(compute.kernels.name(precision)),
                    kernels,
                    error: None,
                }
            }
            Err(cause) => Self {
                listing,
                kernel: None,
                kernels: Vec::new(),
                error: Some(format!("{cause:#}")),
            },
        }
    }

    fn row(&self) -> Vec<String> {
        let Listing { id, name, details, .. } = self.listing.clone();
        vec![id, name, self.kernel.clone().unwrap_or("none".into()), details]
    }

    /// What the table has no room for.
    fn remark(&self) -> Option<String> {
        let choices =
            || format!("On {}, --kernel takes {}.", self.listing.id, self.kernels.join(", "));
        self.error.clone().or_else(|| (!self.kernels.is_empty()).then(choices))
    }
}

pub fn run() -> Output {
    let devices: Vec<_> = device::list().into_iter().map(Inspected::of).collect();
    let auto = device::forecast();
    let table =
        table(&["device", "name", "kernel", "details"], 4, devices.iter().map(Inspected::row));
    let remarks: Vec<_> = devices.iter().filter_map(Inspected::remark).chain([auto.text]).collect();
    let text = format!("{table}\n\n{}", remarks.join("\n"));
    Output::new(json!({ "devices": devices, "auto": auto.id }), text)
}
