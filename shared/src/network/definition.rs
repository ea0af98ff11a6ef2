//! What a network's file has to say.

use std::panic::RefUnwindSafe;

use flatlab_kernels::image::CHANNELS;

use super::layers::{Features, Layers, Shape};
use super::state_dict::StateDict;
use super::structure::Structure;
use crate::Result;

/// The numbers in a network's name: `[18, 0]` for `resnet18`, or `[16, 4]` for a `wrn16-4`.
pub type Size = [usize; 2];

/// Which member of its kind a network is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Spec {
    /// The numbers in its name.
    pub size: Size,
    /// The first stage's channels.
    pub width: usize,
    /// The number of logits.
    pub classes: usize,
    /// How imported weights depart from the usual tensors, each as a phrase that follows "with".
    pub variations: &'static [&'static str],
    /// One of [`Network::structures`].
    pub structure: Structure,
}

/// A kind of network, in all its sizes.
pub trait Network: Sync + RefUnwindSafe {
    /// The name used in flags and files, such as `resnet18`.
    fn name(&self, size: Size) -> String;

    /// The first stage's channels in the published network.
    fn usual_width(&self, size: Size) -> usize;

    /// How long it trains, under a recipe that gives other networks that many `epochs`.
    fn usual_epochs(&self, _size: Size, epochs: usize) -> usize {
        epochs
    }

    /// Refuses a width or a structure that it cannot have.
    fn check(&self, _spec: &Spec) -> Result<()> {
        Ok(())
    }

    /// The side of its images, if its tensors depend on that.
    fn only_side(&self) -> Option<usize> {
        None
    }

    /// The shape of one example, where images have that `side`.
    fn input(&self, side: usize) -> Shape {
        [side, side, CHANNELS]
    }

    /// The ways in which its layers are commonly joined, the usual one first. All have the same tensors.
    fn structures(&self, _spec: &Spec) -> Vec<Structure> {
        vec![Structure::default()]
    }

    /// From the input to the logits. Parameters are laid out in the order in which this names them.
    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features;
}

/// A network that flags can name, and whose weights can be read from a file.
pub(super) trait Registered: Network {
    /// Its names, as the help of `--model` lists them.
    fn help(&self) -> &'static str;

    /// The published sizes.
    fn sizes(&self) -> Vec<Size>;

    /// The size that a lower-case `name` asks for, if sizes other than the published ones exist.
    /// It must bound the depth, since the layers are recorded before their parameters are counted.
    fn parse(&self, _name: &str) -> Option<Result<Size>> {
        None
    }

    /// Which weights it reads, as a phrase that follows "this is not".
    fn weights_help(&self) -> &'static str;

    /// The first convolution's weight and the classifier's, which give the width and the classes.
    fn end_tensors(&self) -> [&'static str; 2];

    /// If `name` is that of the first tensor inside some wrapper, the wrapper's prefix. The blocks
    /// in a network's `layer`s may have a tensor of that name too.
    fn wrapper_prefix<'a>(&self, name: &'a str) -> Option<&'a str> {
        let first = self.end_tensors()[0];
        name.strip_suffix(first)
            .filter(|prefix| first != "conv1.weight" || !prefix.contains("layer"))
    }

    /// Whether `tensors` are meant as this kind of network, be they complete or not.
    fn claims(&self, tensors: &StateDict) -> bool {
        tensors.contains_key(self.end_tensors()[0])
    }

    /// Gives tensors that other code names differently the names that `forward` uses.
    fn rename(&self, tensors: StateDict) -> Result<StateDict> {
        Ok(tensors)
    }

    /// Reads the size and variations from `tensors`. `spec` has the first size, and no variations.
    fn recognise(&self, _tensors: &StateDict, spec: Spec) -> Result<Spec> {
        Ok(spec)
    }
}
