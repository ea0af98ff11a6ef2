//! A network's layers, and where each one's numbers lie in the flat buffers.
//!
//! All parameters form one vector, so an optimiser step, a norm or a perturbation is one operation.
//! Names, shapes and order are torchvision's.

use std::ops::Range;

use super::architecture::{Architecture, MLP, VGG16};
use crate::data::{CHANNELS, SIDE};

/// A bottleneck block puts out this many times its inner channels.
const EXPANSION: usize = 4;

/// What a parameter does, which decides how it starts and how ASAM scales it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Kernel,
    NormWeight,
    NormBias,
    LinearWeight,
    LinearBias,
}

/// One named tensor's place in a flat buffer.
#[derive(Clone, Debug)]
pub struct Slot {
    pub name: String,
    pub shape: Vec<usize>,
    pub range: Range<usize>,
}

/// A convolution and the batch norm after it. The numbers are indices into the blueprint's lists.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub(crate) kernel: usize,
    pub(crate) weight: usize,
    pub(crate) bias: usize,
    pub(crate) norm: usize,
    pub(super) stride: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) branch: Vec<Unit>,
    pub(crate) shortcut: Option<Shortcut>,
    pub(super) pool: Option<Pool>,
}

/// A max-pool of stride 2.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pool {
    pub(super) size: usize,
    pub(super) padding: usize,
}

/// How a block's input comes to have the size of its output.
#[derive(Clone, Copy, Debug)]
pub enum Shortcut {
    Identity,
    Projection(Unit),
    /// He et al.'s option A: every `stride`th pixel, between equal numbers of zero channels.
    Padded {
        stride: usize,
        zeros: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Blueprint {
    pub parameters: Vec<Slot>,
    /// One for each parameter.
    pub(crate) roles: Vec<Role>,
    /// One for each batch norm.
    pub(crate) norms: Vec<Slot>,
    /// Only a ResNet has one.
    pub(crate) stem: Option<Unit>,
    pub(super) stem_pool: Option<Pool>,
    pub(crate) blocks: Vec<Block>,
    /// The weight and bias of each fully connected layer before the classifier.
    pub hidden: Vec<[usize; 2]>,
    /// The classifier's weight and bias.
    pub(crate) classifier: [usize; 2],
    /// The width and height of the last convolution's output.
    pub(crate) last_side: usize,
    pub(super) activations: usize,
}

impl Blueprint {
    pub fn of(architecture: &Architecture) -> Self {
        let Architecture { family, width, classes, imagenet_stem, padded_shortcuts } =
            *architecture;
        let mut draft = Draft { padded_shortcuts, ..Draft::default() };
        let (mut map, mut stem, mut hidden) = (FeatureMap { channels: 2, side: 1 }, None, vec![]);
        let mut blocks = Vec::new();
        if family == VGG16 {
            map = FeatureMap { channels: CHANNELS, side: SIDE };
            blocks = draft.vgg_stages(&mut map, width);
        } else if family == MLP {
            hidden.extend(["hidden1", "hidden2"].map(|name| draft.linear(name, &mut map, width)));
        } else {
            map = FeatureMap { channels: CHANNELS, side: SIDE };
            let [size, stride] = if imagenet_stem { [7, 2] } else { [3, 1] };
            let names = ["conv1", "bn1"].map(String::from);
            stem = Some(draft.unit(names, &mut map, [width, size, stride]));
            map.side /= stride;
        }
        for (stage, &count) in family.stages.iter().enumerate().filter(|_| stem.is_some()) {
            for index in 0..count {
                let (inner, stride) = (width << stage, if stage > 0 && index == 0 { 2 } else { 1 });
                let convolutions: &[Convolution] = if family.bottleneck {
                    &[[inner, 1, 1], [inner, 3, stride], [inner * EXPANSION, 1, 1]]
                } else {
                    &[[inner, 3, stride], [inner, 3, 1]]
                };
                let name = format!("layer{}.{index}", stage + 1);
                blocks.push(draft.block(&name, &mut map, convolutions));
            }
        }
        let classifier =
            draft.linear(if family == VGG16 { "classifier" } else { "fc" }, &mut map, classes);
        let Draft { parameters, roles, norms, activations, last_side, .. } = draft;
        Self {
            parameters,
            roles,
            norms,
            stem,
            stem_pool: imagenet_stem.then_some(Pool { size: 3, padding: 1 }),
            blocks,
            hidden,
            classifier,
            last_side,
            activations,
        }
    }

    pub(crate) fn parameter_count(&self) -> usize {
        end_of(&self.parameters)
    }

    /// The channels of all batch norms together.
    pub(super) fn norm_channels(&self) -> usize {
        end_of(&self.norms)
    }
}

/// Output channels, kernel size and stride.
type Convolution = [usize; 3];

#[derive(Clone, Copy, PartialEq, Eq)]
struct FeatureMap {
    channels: usize,
    side: usize,
}

#[derive(Default)]
struct Draft {
    padded_shortcuts: bool,
    parameters: Vec<Slot>,
    roles: Vec<Role>,
    norms: Vec<Slot>,
    activations: usize,
    last_side: usize,
}

impl Draft {
    /// Layers are named by their places in torchvision's sequence, in which ReLUs and pools count.
    fn vgg_stages(&mut self, map: &mut FeatureMap, width: usize) -> Vec<Block> {
        let (mut blocks, mut place) = (Vec::new(), 0);
        for (stage, &count) in VGG16.stages.iter().enumerate() {
            let branch = (place..).step_by(3).take(count).map(|place: usize| {
                let names = [place, place + 1].map(|place| format!("features.{place}"));
                self.unit(names, map, [width << stage.min(3), 3, 1])
            });
            let pool = Some(Pool { size: 2, padding: 0 });
            blocks.push(Block { branch: branch.collect(), shortcut: None, pool });
            (place, map.side) = (place + 3 * count + 1, map.side / 2);
        }
        blocks
    }

    fn block(&mut self, name: &str, map: &mut FeatureMap, convolutions: &[Convolution]) -> Block {
        let mut input = *map;
        let branch = (1..).zip(convolutions).map(|(number, &convolution): (u32, _)| {
            let names = ["conv", "bn"].map(|kind| format!("{name}.{kind}{number}"));
            self.unit(names, map, convolution)
        });
        let branch = branch.collect();
        let stride = input.side / map.side;
        let shortcut = if input == *map {
            Shortcut::Identity
        } else if self.padded_shortcuts {
            Shortcut::Padded { stride, zeros: (map.channels - input.channels) / 2 }
        } else {
            let names = [0, 1].map(|part| format!("{name}.downsample.{part}"));
            Shortcut::Projection(self.unit(names, &mut input, [map.channels, 1, stride]))
        };
        Block { branch, shortcut: Some(shortcut), pool: None }
    }

    fn unit(
        &mut self,
        [conv, norm]: [String; 2],
        map: &mut FeatureMap,
        convolution: Convolution,
    ) -> Unit {
        let [channels, size, stride] = convolution;
        let kernel_shape = vec![channels, map.channels, size, size];
        *map = FeatureMap { channels, side: map.side / stride };
        self.activations += channels * map.side * map.side;
        self.last_side = map.side;
        Unit {
            kernel: self.parameter(format!("{conv}.weight"), kernel_shape, Role::Kernel),
            weight: self.parameter(format!("{norm}.weight"), vec![channels], Role::NormWeight),
            bias: self.parameter(format!("{norm}.bias"), vec![channels], Role::NormBias),
            norm: append(&mut self.norms, norm, vec![channels]),
            stride,
        }
    }

    fn linear(&mut self, name: &str, map: &mut FeatureMap, outputs: usize) -> [usize; 2] {
        let inputs = std::mem::replace(&mut map.channels, outputs);
        [
            self.parameter(format!("{name}.weight"), vec![outputs, inputs], Role::LinearWeight),
            self.parameter(format!("{name}.bias"), vec![outputs], Role::LinearBias),
        ]
    }

    fn parameter(&mut self, name: String, shape: Vec<usize>, role: Role) -> usize {
        self.roles.push(role);
        append(&mut self.parameters, name, shape)
    }
}

fn append(slots: &mut Vec<Slot>, name: String, shape: Vec<usize>) -> usize {
    let start = end_of(slots);
    let range = start..start.saturating_add(shape.iter().product());
    slots.push(Slot { name, shape, range });
    slots.len() - 1
}

fn end_of(slots: &[Slot]) -> usize {
    slots.last().map_or(0, |slot| slot.range.end)
}
