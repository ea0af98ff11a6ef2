//! The networks: what they are made of, their numbers on the host, and their forward pass.

mod architecture;
mod blueprint;
#[cfg(feature = "tensor")]
mod forward;
#[cfg(feature = "tensor")]
mod gates;
#[cfg(feature = "tensor")]
mod layers;
mod model;
mod state_dict;
#[cfg(feature = "tensor")]
mod tape;

#[cfg(feature = "tensor")]
pub use architecture::MLP;
pub use architecture::{Architecture, Family};
#[cfg(feature = "tensor")]
pub use blueprint::{Blueprint, Role, Shortcut, Unit};
#[cfg(feature = "tensor")]
pub(crate) use forward::{BatchStatistics, Norm, Statistics, Tracked};
#[cfg(feature = "tensor")]
pub(crate) use gates::{Gates, Pattern};
pub use model::Model;
pub use state_dict::{Array, StateDict};
#[cfg(feature = "tensor")]
pub(crate) use state_dict::{join, split, take};
