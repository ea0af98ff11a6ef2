//! Which network: a family, a width and a number of classes.

use std::fmt;

use flatlab_kernels::image::SIDE;

use super::definition::Spec;
use super::families::Family;
use super::graph::Graph;
use super::layers::trace;
use super::layout::Slot;
use crate::{Result, require};

const MAX_WIDTH: usize = 1024;
const MAX_CLASSES: usize = 100_000;
/// All parameters share one buffer, and GPUs commonly stop at 2 GiB a buffer.
const MAX_PARAMETERS: usize = 500_000_000;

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
    /// See [`Spec::variations`].
    pub(super) variations: &'static [&'static str],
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
        let architecture = Self { family, width, classes, variations: &[] };
        let parameters = architecture.parameters();
        require!(
            parameters <= MAX_PARAMETERS,
            "{architecture} has {parameters} parameters; the limit is {MAX_PARAMETERS}"
        );
        Ok(architecture)
    }

    /// The number of trained values. Running statistics are not among them.
    pub fn parameters(&self) -> usize {
        self.graph().parameter_count()
    }

    /// Each parameter's name, shape and place in the flat weights.
    pub fn layout(&self) -> Vec<Slot> {
        self.graph().parameters
    }

    /// How many values the convolutions put out for one image of that `side`, which is what fills a
    /// step's memory.
    pub fn activations(&self, side: usize) -> usize {
        self.graph_at(side).activations
    }

    /// For its tensors, which are the same at every size of image.
    pub(crate) fn graph(&self) -> Graph {
        self.graph_at(SIDE)
    }

    /// To be run on images of that `side`.
    pub(crate) fn graph_at(&self, side: usize) -> Graph {
        let Self { family: Family { network, size }, width, classes, variations } = *self;
        let spec = Spec { size, width, classes, variations };
        trace(network.input(side), |layers, x| network.forward(layers, x, &spec))
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of width {}", self.family.name(), self.width)?;
        self.variations.iter().try_for_each(|variation| write!(f, " with {variation}"))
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
