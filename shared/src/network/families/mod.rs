//! Every network, by name.

mod mlp;
mod preact;
mod resnet;
mod vgg;
mod vit;
mod wrn;

use std::fmt;
use std::str::FromStr;

use super::definition::{Network, Registered, Size};
use crate::error::find_by_name;
use crate::setting::Value;
use crate::{Error, Result, setting_values};

/// Weights that several of these claim go to the last, so a special case follows the general one.
pub(super) const NETWORKS: &[&dyn Registered] =
    &[&resnet::ResNet, &wrn::WideResNet, &preact::PreActResNet, &vgg::Vgg, &vit::Vit];

/// Two hidden layers, on points in the plane. Only the lessons use it, so it has no flag.
pub const MLP: Family = Family::new(&mlp::Mlp, [0, 0]);

/// A network of one size, such as ResNet-18, at any width. The default is ResNet-18.
#[derive(Clone, Copy)]
pub struct Family {
    pub(super) network: &'static dyn Network,
    pub(super) size: Size,
}

impl Family {
    /// For a network of your own. flatlab's are parsed from their names.
    pub const fn new(network: &'static dyn Network, size: Size) -> Self {
        Self { network, size }
    }

    /// The published sizes of every network that has a name in flags.
    pub fn all() -> Vec<Self> {
        let sizes = |&network: &&'static dyn Registered| {
            network.sizes().into_iter().map(move |size| Self::new(network, size))
        };
        NETWORKS.iter().flat_map(sizes).collect()
    }

    /// Their names as one phrase, for a flag's help.
    pub fn help() -> String {
        let phrases: Vec<&str> = NETWORKS.iter().map(|network| network.help()).collect();
        let (last, others) = phrases.split_last().expect("there are networks");
        format!("{}; or {last}", others.join("; "))
    }

    /// The name used in flags and files, such as `resnet18`.
    pub fn name(self) -> String {
        self.network.name(self.size)
    }

    /// The first stage's channels in the published network.
    pub fn usual_width(self) -> usize {
        self.network.usual_width(self.size)
    }

    /// How long it trains, under a recipe that gives other networks that many `epochs`.
    pub fn usual_epochs(self, epochs: usize) -> usize {
        self.network.usual_epochs(self.size, epochs)
    }
}

impl Default for Family {
    fn default() -> Self {
        Self::all()[0]
    }
}

setting_values!(name: Family);

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parse = |&network: &&'static dyn Registered| {
            Some(network.parse(&name.to_lowercase())?.map(|size| Self::new(network, size)))
        };
        match NETWORKS.iter().find_map(parse) {
            Some(family) => family,
            None => find_by_name("model", name, &Self::all(), Self::name),
        }
    }
}

impl PartialEq for Family {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Family {}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
