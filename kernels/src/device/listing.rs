//! A device that has been found.

use serde::Serialize;

/// What a device is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The host's own cores.
    Cpu,
    /// A real card.
    Gpu,
    /// A Vulkan adapter that runs on the CPU: good for tests, useless for timing.
    Software,
}

/// A device as `flatlab devices` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct Listing {
    /// What `--device` calls it.
    pub id: String,
    /// What it is made of.
    pub kind: Kind,
    /// Its model.
    pub name: String,
    /// Its driver, or its threads and instructions.
    pub details: String,
    /// Whether it is a GPU on the processor's own chip, which the CPU may outrun.
    #[serde(skip)]
    pub is_integrated: bool,
}

impl std::fmt::Display for Listing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}
