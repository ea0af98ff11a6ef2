//! Which network: a family, a width and a number of classes.

use std::fmt;
use std::str::FromStr;

use super::blueprint::Blueprint;
use crate::error::{find_by_name, require};
use crate::{Error, Result};

const MAX_WIDTH: usize = 1024;
const MAX_CLASSES: usize = 100_000;
/// All parameters share one buffer, and GPUs commonly stop at 2 GiB a buffer.
const MAX_PARAMETERS: usize = 500_000_000;

/// A ResNet's depth and kind of block. All have a 3 × 3 stem and no max-pool, to suit small images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    name: &'static str,
    /// The blocks in each stage. Every later stage halves the resolution and doubles the channels.
    pub(super) stages: &'static [usize],
    pub(super) bottleneck: bool,
    usual_width: usize,
}

pub(super) const FAMILIES: &[Family] = &[
    Family::new("resnet18", &[2, 2, 2, 2], false, 64),
    Family::new("resnet50", &[3, 4, 6, 3], true, 64),
    Family::new("resnet8", &[1, 1, 1], false, 16),
    Family::new("resnet20", &[3, 3, 3], false, 16),
];

impl Family {
    const fn new(
        name: &'static str,
        stages: &'static [usize],
        bottleneck: bool,
        usual_width: usize,
    ) -> Self {
        Self { name, stages, bottleneck, usual_width }
    }

    /// The name used in flags and files, such as `resnet18`.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The first stage's channels in the published network.
    pub fn usual_width(self) -> usize {
        self.usual_width
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("model", name, FAMILIES, Self::name)
    }
}

/// Everything that fixes the names and shapes of a network's tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Architecture {
    /// The depth and kind of block.
    pub family: Family,
    /// The first stage's channels.
    pub width: usize,
    /// The number of logits.
    pub classes: usize,
}

impl Architecture {
    /// Refuses sizes past the limits, before anything is allocated.
    pub fn new(family: Family, width: usize, classes: usize) -> Result<Self> {
        require!(
            (1..=MAX_WIDTH).contains(&width),
            "width must be from 1 to {MAX_WIDTH}, not {width}"
        );
        require!(
            (2..=MAX_CLASSES).contains(&classes),
            "a network has from 2 to {MAX_CLASSES} classes, not {classes}"
        );
        let architecture = Self { family, width, classes };
        let parameters = architecture.parameters();
        require!(
            parameters <= MAX_PARAMETERS,
            "{architecture} has {parameters} parameters; the limit is {MAX_PARAMETERS}"
        );
        Ok(architecture)
    }

    /// The number of trained values. Running statistics are not among them.
    pub fn parameters(&self) -> usize {
        Blueprint::of(self).parameter_count()
    }

    /// How many values the convolutions put out for one image, which is what fills a step's memory.
    pub fn activations(&self) -> usize {
        Blueprint::of(self).activations
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of width {}", self.family.name, self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameters(name: &str, classes: usize) -> usize {
        let family: Family = name.parse().unwrap();
        Architecture::new(family, family.usual_width(), classes).unwrap().parameters()
    }

    #[test]
    fn parameter_counts_are_those_of_pytorch() {
        assert_eq!(parameters("resnet18", 100), 11_220_132);
        assert_eq!(parameters("ResNet-50", 100), 23_705_252);
        assert_eq!(parameters("resnet20", 10), 272_474);
        assert_eq!(parameters("resnet8", 10), 78_042);
    }
}
