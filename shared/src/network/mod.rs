//! The networks: their layers, their weights on the host, and their forward and backward passes.
//!
//! A `Network` composes `Layers` on shapes alone. That records a graph, which lays out the flat
//! weights and is then run on tensors. To add a network, write a file like `families/vgg.rs` and name
//! it in `families/mod.rs`.

mod state_dict;
mod structure;

#[cfg(feature = "tensor")]
mod architecture;
#[cfg(feature = "tensor")]
mod conversion;
#[cfg(feature = "tensor")]
mod definition;
#[cfg(feature = "tensor")]
mod families;
#[cfg(feature = "tensor")]
mod forward;
#[cfg(feature = "tensor")]
mod graph;
#[cfg(feature = "tensor")]
mod init;
#[cfg(feature = "tensor")]
mod layers;
#[cfg(feature = "tensor")]
mod layerwise;
#[cfg(feature = "tensor")]
mod layout;
#[cfg(feature = "tensor")]
mod masks;
#[cfg(feature = "tensor")]
mod misfit;
#[cfg(feature = "tensor")]
mod model;
#[cfg(feature = "tensor")]
mod operations;
#[cfg(feature = "tensor")]
mod statistics;
#[cfg(feature = "tensor")]
mod tape;
#[cfg(all(test, feature = "tensor"))]
mod tests;

pub use state_dict::{Array, StateDict};
pub use structure::{Activation, Channels, Pool, Shortcuts, Structure};
#[cfg(feature = "tensor")]
pub use {
    architecture::Architecture,
    conversion::network_prefixes,
    definition::{Network, Size, Spec},
    families::{Family, MLP},
    init::Init,
    layers::{Features, Layers, Parameter, Shape},
    layerwise::{LayerResults, Side, layer_by_layer},
    layout::Slot,
    misfit::{LayerMisfit, StoredStatistics},
    model::Model,
};
#[cfg(feature = "tensor")]
pub(crate) use {
    forward::Tracked,
    graph::{Graph, Op},
    layout::{join, split, take},
    masks::{ActivationMasks, Masking},
    statistics::{BatchStatistics, Norm, Statistics},
};
