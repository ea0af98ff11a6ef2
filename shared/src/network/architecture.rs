//! Which network: a family, a width, a number of classes and a structure.

use std::fmt;

use flatlab_kernels::image::SIDE;

use super::definition::Spec;
use super::families::Family;
use super::graph::Graph;
use super::layers::trace;
use super::layout::Slot;
use super::structure::Structure;
use crate::setting::Declared;
use crate::{Result, require};

const MAX_WIDTH: usize = 1024;
const MAX_CLASSES: usize = 100_000;
/// All parameters share one buffer, and GPUs commonly stop at 2 GiB a buffer.
const MAX_PARAMETERS: usize = 500_000_000;

/// Everything that fixes a network's tensors, and its forward pass.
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
    departures: Structure,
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
        let departures = Structure::default();
        let architecture = Self { family, width, classes, variations: &[], departures };
        architecture.check()?;
        let parameters = architecture.parameters();
        require!(
            parameters <= MAX_PARAMETERS,
            "{architecture} has {parameters} parameters; the limit is {MAX_PARAMETERS}"
        );
        Ok(architecture)
    }

    /// The ways in which a network with these tensors is commonly joined, the usual one first.
    pub fn structures(&self) -> Vec<Structure> {
        self.family.network.structures(&self.spec(Structure::default()))
    }

    /// The one that it has.
    pub fn structure(&self) -> Structure {
        self.departures.or(self.structures()[0])
    }

    /// Where that departs from the usual one.
    pub fn departures(&self) -> Structure {
        self.departures
    }

    /// With the choices that `stated` makes. It is refused if the network has no such choice.
    pub fn with(self, stated: Structure) -> Result<Self> {
        stated.check_limits()?;
        let usual = self.structures()[0];
        for (key, _) in stated.texts() {
            require!(usual.texts().any(|it| it.0 == key), "--{key} does not apply to a {self}");
        }
        let architecture = Self { departures: stated.or(self.departures).unlike(usual), ..self };
        architecture.check().map(|()| architecture)
    }

    fn check(&self) -> Result<()> {
        self.family.network.check(&self.spec(self.structure()))
    }

    /// Refuses images of a `side` that its tensors do not fit.
    pub fn check_side(&self, side: usize) -> Result<()> {
        let (only, name) = (self.family.network.only_side().unwrap_or(side), self.family.name());
        require!(side == only, "image-size must be {only} for {name}, not {side}");
        Ok(())
    }

    /// Its name and what its tensors show, followed by the choices of `structure`.
    pub fn described(&self, structure: Structure) -> String {
        let variations = self.variations.iter().map(|&variation| variation.into());
        let phrases: Vec<String> = variations.chain(structure.phrases()).collect();
        let details = match &phrases[..] {
            [] => String::new(),
            [only] => format!(" with {only}"),
            [others @ .., last] => format!(" with {} and {last}", others.join(", ")),
        };
        format!("{} of width {}{details}", self.family.name(), self.width)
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

    /// The most values that one layer puts out for one image of that `side`.
    pub fn largest_activation(&self, side: usize) -> usize {
        self.graph_at(side).largest_activation
    }

    /// Its convolutions, for images of that `side`.
    pub fn convolutions(&self, side: usize) -> Vec<flatlab_kernels::layer::ConvBn> {
        self.graph_at(side).convolutions().collect()
    }

    /// For its tensors, which are the same at every size of image.
    pub(crate) fn graph(&self) -> Graph {
        self.graph_at(self.family.network.only_side().unwrap_or(SIDE))
    }

    /// To be run on images of that `side`.
    pub(crate) fn graph_at(&self, side: usize) -> Graph {
        let (network, spec) = (self.family.network, self.spec(self.structure()));
        trace(network.input(side), |layers, x| network.forward(layers, x, &spec))
    }

    fn spec(&self, structure: Structure) -> Spec {
        let Self { family, width, classes, variations, .. } = *self;
        Spec { size: family.size, width, classes, variations, structure }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.described(self.departures))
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
        // Zagoruyko and Komodakis give 2.7 and 36.5 million. These are the common scripts' counts.
        assert_eq!(parameters("wrn16-4", 100), 2_772_020);
        assert_eq!(parameters("WRN-28-10", 10), 36_479_194);
        assert_eq!(parameters("wrn40-2", 10), 2_243_546);
        assert_eq!(parameters("preact-resnet18", 10), 11_172_170);
        // DeiT-Ti's count, less what patches of 16 pixels and 132 more positions take.
        assert_eq!(parameters("vit-tiny", 1000), 5_717_416 - 192 * (3 * (256 - 16) + 132));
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
