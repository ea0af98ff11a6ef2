//! ResNets (He et al. 2016) under torchvision's names, with the 3 × 3 stem that is usual on CIFAR.

use burn::tensor::module::avg_pool2d;
use burn::tensor::ops::AvgPoolOptions;
use burn::tensor::{Tensor, s};
use flatlab_kernels::layer::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};

use crate::network::definition::{Network, Registered, Size, Spec};
use crate::network::layers::{Features, Layers};
use crate::network::state_dict::{StateDict, blocks_in_stages, has_module};
use crate::network::structure::{Activation, Pool, Shortcuts, Structure, of_any_network, varied};
use crate::{Error, Result, require};

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Basic,
    Bottleneck,
}

/// Each depth, its kind of block, and the blocks in each stage.
const DEPTHS: [(usize, Block, &[usize]); 11] = [
    (18, Block::Basic, &[2, 2, 2, 2]),
    (50, Block::Bottleneck, &[3, 4, 6, 3]),
    (8, Block::Basic, &[1, 1, 1]),
    (20, Block::Basic, &[3, 3, 3]),
    (32, Block::Basic, &[5, 5, 5]),
    (34, Block::Basic, &[3, 4, 6, 3]),
    (44, Block::Basic, &[7, 7, 7]),
    (56, Block::Basic, &[9, 9, 9]),
    (101, Block::Bottleneck, &[3, 4, 23, 3]),
    (110, Block::Basic, &[18, 18, 18]),
    (152, Block::Bottleneck, &[3, 8, 36, 3]),
];

const IMAGENET_STEM: &str = "a 7 × 7 stem";
const NO_PROJECTIONS: &str = "no projections";

pub(super) struct ResNet;

impl Network for ResNet {
    fn name(&self, [depth, _]: Size) -> String {
        format!("resnet{depth}")
    }

    fn usual_width(&self, size: Size) -> usize {
        if is_narrow(stages(size).1) { 16 } else { 64 }
    }

    /// The FSFP paper trains ResNet-50 for half as long.
    fn usual_epochs(&self, [depth, _]: Size, epochs: usize) -> usize {
        if depth == 50 { epochs / 2 } else { epochs }
    }

    fn structures(&self, spec: &Spec) -> Vec<Structure> {
        let (strides, pools) = match spec.variations.contains(&IMAGENET_STEM) {
            true => ([2, 1], [Pool::Max, Pool::None, Pool::Average]),
            false => ([1, 2], [Pool::None, Pool::Max, Pool::Average]),
        };
        let all = varied(of_any_network(), &strides, |it| &mut it.stem_stride);
        let mut all = varied(all, &pools, |it| &mut it.stem_pool);
        if spec.variations.contains(&NO_PROJECTIONS) {
            all = varied(all, Shortcuts::ALL, |it| &mut it.shortcuts);
        }
        match stages(spec.size).0 {
            Block::Basic => all,
            Block::Bottleneck => varied(all, &[2, 1], |it| &mut it.strided_conv),
        }
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let (structure, mut x) = (spec.structure, stem(layers, x, spec));
        let (block, stages) = stages(spec.size);
        for (stage, &blocks) in stages.iter().enumerate() {
            for index in 0..blocks {
                let layers = &layers.scope(format!("layer{}.{index}", stage + 1));
                let stride = if stage > 0 && index == 0 { 2 } else { 1 };
                let y = branch(layers, x.clone(), block, spec.width << stage, stride, structure);
                let sum = match shortcut(layers, x, &y, stride, structure) {
                    Some(identity) => y + identity,
                    None => y,
                };
                x = layers.activate(sum, structure.activation);
                if structure.activation == Some(Activation::Relu) {
                    layers.rescalable("bn1", "conv2");
                }
            }
        }
        layers.linear("fc", x.global_average_pool(), spec.classes)
    }
}

fn stem(layers: &Layers, x: Features, spec: &Spec) -> Features {
    let Structure { stem_stride, stem_pool, activation, channels, .. } = spec.structure;
    let x = x.in_order(channels);
    let size = if spec.variations.contains(&IMAGENET_STEM) { 7 } else { 3 };
    let x = layers.conv_bn("conv1", "bn1", x, spec.width, size, stem_stride.unwrap_or(1));
    let x = layers.activate(x, activation);
    match stem_pool.unwrap_or(Pool::None) {
        Pool::None => x,
        Pool::Max => x.max_pool(3, 1),
        Pool::Average => {
            let [height, width, channels] = x.shape();
            layers.custom(x, [], [height.div_ceil(2), width.div_ceil(2), channels], |x, []| {
                let options = AvgPoolOptions::new([3; 2]).with_stride([2; 2]).with_padding([1; 2]);
                avg_pool2d(x.permute(TO_CHANNELS_FIRST), options).permute(TO_CHANNELS_LAST)
            })
        }
    }
}

fn branch(
    layers: &Layers,
    x: Features,
    block: Block,
    channels: usize,
    stride: usize,
    structure: Structure,
) -> Features {
    let activate = |x: Features| layers.activate(x, structure.activation);
    match block {
        Block::Basic => {
            let x = activate(layers.conv_bn("conv1", "bn1", x, channels, 3, stride));
            layers.conv_bn("conv2", "bn2", x, channels, 3, 1)
        }
        Block::Bottleneck => {
            let strides = if structure.strided_conv == Some(1) { [stride, 1] } else { [1, stride] };
            let x = activate(layers.conv_bn("conv1", "bn1", x, channels, 1, strides[0]));
            let x = activate(layers.conv_bn("conv2", "bn2", x, channels, 3, strides[1]));
            layers.conv_bn("conv3", "bn3", x, 4 * channels, 1, 1)
        }
    }
}

/// Brings a block's input `x` to the shape of its `branch`, unless the network is a plain one.
fn shortcut(
    layers: &Layers,
    x: Features,
    branch: &Features,
    stride: usize,
    structure: Structure,
) -> Option<Features> {
    let zeros = branch.channels() - x.channels();
    let before = match structure.shortcuts {
        Some(Shortcuts::None) => return None,
        _ if x.shape() == branch.shape() => return Some(x),
        Some(Shortcuts::Padded) => zeros / 2,
        Some(Shortcuts::Appended) => 0,
        None => {
            let channels = branch.channels();
            return Some(layers.conv_bn("downsample.0", "downsample.1", x, channels, 1, stride));
        }
    };
    Some(x.rearrange(branch.shape(), move |x| {
        let kept = x.slice(s![.., ..;stride, ..;stride, ..]);
        let ([batch, height, width, _], device) = (kept.dims(), kept.device());
        let padding = |channels: usize| {
            (channels > 0).then(|| Tensor::zeros([batch, height, width, channels], &device))
        };
        let parts = [padding(before), Some(kept), padding(zeros - before)];
        Tensor::cat(parts.into_iter().flatten().collect(), 3)
    }))
}

fn stages([depth, _]: Size) -> (Block, &'static [usize]) {
    let (_, block, stages) = DEPTHS.into_iter().find(|it| it.0 == depth).expect("a listed depth");
    (block, stages)
}

/// The paper's CIFAR networks have three stages, and its ImageNet ones four.
fn is_narrow(stages: &[usize]) -> bool {
    stages.len() == 3
}

impl Registered for ResNet {
    fn help(&self) -> &'static str {
        "resnet18, 34, 50, 101 or 152; the narrow resnet8, 20, 32, 44, 56 or 110"
    }

    fn sizes(&self) -> Vec<Size> {
        DEPTHS.map(|(depth, ..)| [depth, 0]).into()
    }

    fn weights_help(&self) -> &'static str {
        "a ResNet under torchvision's names or the CIFAR scripts'"
    }

    fn end_tensors(&self) -> [&'static str; 2] {
        ["conv1.weight", "fc.weight"]
    }

    /// The common CIFAR scripts say `linear` and `shortcut` for `fc` and `downsample`.
    fn rename(&self, tensors: StateDict) -> Result<StateDict> {
        let rename = |name: String| match name.strip_prefix("linear.") {
            Some(part) => format!("fc.{part}"),
            None => name.replace(".shortcut.", ".downsample."),
        };
        let count = tensors.len();
        let renamed: StateDict =
            tensors.into_iter().map(|(name, array)| (rename(name), array)).collect();
        require!(
            renamed.len() == count,
            "it has both `fc` and `linear`, or both `downsample` and `shortcut`"
        );
        Ok(renamed)
    }

    fn recognise(&self, tensors: &StateDict, spec: Spec) -> Result<Spec> {
        let stages = blocks_in_stages(tensors, |stage, block| format!("layer{stage}.{block}."));
        let (block, kind) = match has_module(tensors, "layer1.0.conv3.") {
            true => (Block::Bottleneck, "bottleneck"),
            false => (Block::Basic, "basic"),
        };
        let Some((depth, ..)) = DEPTHS.into_iter().find(|it| it.1 == block && it.2 == stages)
        else {
            let refusal = format!("no model of flatlab's has stages of {stages:?} {kind} blocks");
            return Err(Error::Invalid(refusal));
        };
        let is_projected = tensors.keys().any(|name| name.contains(".downsample."));
        let variations: &[&str] = match (tensors["conv1.weight"].shape[2] == 7, is_projected) {
            (false, true) => &[],
            (false, false) => &[NO_PROJECTIONS],
            (true, true) => &[IMAGENET_STEM],
            (true, false) => &[IMAGENET_STEM, NO_PROJECTIONS],
        };
        Ok(Spec { size: [depth, 0], variations, ..spec })
    }
}
