//! Which network: a family, a width and a number of classes.

use std::fmt;
use std::str::FromStr;

use super::blueprint::Blueprint;
use crate::error::find_by_name;
use crate::require;
use crate::{Error, Result};

const MAX_WIDTH: usize = 1024;
const MAX_CLASSES: usize = 100_000;
/// All parameters share one buffer, and GPUs commonly stop at 2 GiB a buffer.
const MAX_PARAMETERS: usize = 500_000_000;

/// A network's depth and kind of block.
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
    Family::new("resnet32", &[5, 5, 5], false, 16),
    Family::new("resnet34", &[3, 4, 6, 3], false, 64),
    Family::new("resnet44", &[7, 7, 7], false, 16),
    Family::new("resnet56", &[9, 9, 9], false, 16),
    Family::new("resnet101", &[3, 4, 23, 3], true, 64),
    Family::new("resnet110", &[18, 18, 18], false, 16),
    Family::new("resnet152", &[3, 8, 36, 3], true, 64),
    VGG16,
];

/// torchvision's `vgg16_bn`, with one linear layer for a classifier, as is usual on CIFAR. Its
/// stages count convolutions, and the last is no wider than the one before.
pub(super) const VGG16: Family = Family::new("vgg16", &[2, 2, 3, 3, 3], false, 64);

/// Two hidden layers with ReLU, on points in the plane. Only the lessons use it, so it has no flag.
pub const MLP: Family = Family::new("mlp", &[], false, 32);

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
pub struct Architecture {
    /// The depth and kind of block.
    pub family: Family,
    /// The first stage's channels.
    pub width: usize,
    /// The number of logits.
    pub classes: usize,
    /// Whether it starts with ImageNet's 7 × 7 stride-2 convolution and max-pool, not with a 3 × 3.
    pub(crate) imagenet_stem: bool,
    /// Whether shortcuts change size by dropping pixels and adding zeros, not by a projection.
    pub(crate) padded_shortcuts: bool,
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
        let architecture =
            Self { family, width, classes, imagenet_stem: false, padded_shortcuts: false };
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
        write!(f, "{} of width {}", self.family.name, self.width)?;
        if self.imagenet_stem {
            write!(f, " with a 7 × 7 stem")?;
        }
        if self.padded_shortcuts {
            write!(f, " with zero-padded shortcuts")?;
        }
        Ok(())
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
        // The usual count, less the convolutions' 4,224 biases, which batch norm cancels.
        assert_eq!(parameters("VGG-16", 10), 14_728_266 - 4224);
        // torchvision's counts, less the 64 × 3 × 40 values that a 3 × 3 stem lacks.
        for (name, count) in
            [("resnet34", 21_797_672), ("resnet101", 44_549_160), ("resnet152", 60_192_808)]
        {
            assert_eq!(parameters(name, 1000), count - 7680);
        }
    }
}
