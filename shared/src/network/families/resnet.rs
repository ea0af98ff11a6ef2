//! ResNets (He et al. 2016) under torchvision's names, with the 3 × 3 stem that is usual on CIFAR.

use burn::tensor::{Tensor, s};

use crate::network::definition::{Network, Registered, Size, Spec};
use crate::network::layers::{Features, Layers};
use crate::network::state_dict::StateDict;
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
const PADDED_SHORTCUTS: &str = "zero-padded shortcuts";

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

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let mut x = if spec.variations.contains(&IMAGENET_STEM) {
            layers.conv_bn("conv1", "bn1", x, spec.width, 7, 2).relu().max_pool(3, 1)
        } else {
            layers.conv_bn("conv1", "bn1", x, spec.width, 3, 1).relu()
        };
        let (block, stages) = stages(spec.size);
        for (stage, &blocks) in stages.iter().enumerate() {
            for index in 0..blocks {
                let layers = &layers.scope(format!("layer{}.{index}", stage + 1));
                let stride = if stage > 0 && index == 0 { 2 } else { 1 };
                let y = branch(layers, x.clone(), block, spec.width << stage, stride);
                let identity = shortcut(layers, x, &y, stride, spec);
                x = (y + identity).relu();
                layers.rescalable("bn1", "conv2");
            }
        }
        layers.linear("fc", x.global_average_pool(), spec.classes)
    }
}

fn branch(layers: &Layers, x: Features, block: Block, channels: usize, stride: usize) -> Features {
    match block {
        Block::Basic => {
            let x = layers.conv_bn("conv1", "bn1", x, channels, 3, stride).relu();
            layers.conv_bn("conv2", "bn2", x, channels, 3, 1)
        }
        Block::Bottleneck => {
            let x = layers.conv_bn("conv1", "bn1", x, channels, 1, 1).relu();
            let x = layers.conv_bn("conv2", "bn2", x, channels, 3, stride).relu();
            layers.conv_bn("conv3", "bn3", x, 4 * channels, 1, 1)
        }
    }
}

/// Brings a block's input `x` to the shape of its `branch`.
fn shortcut(
    layers: &Layers,
    x: Features,
    branch: &Features,
    stride: usize,
    spec: &Spec,
) -> Features {
    if x.shape() == branch.shape() {
        x
    } else if spec.variations.contains(&PADDED_SHORTCUTS) {
        // The paper's option A: every `stride`th pixel, between equal numbers of zero channels.
        let zeros = (branch.channels() - x.channels()) / 2;
        x.rearrange(branch.shape(), move |x| {
            let kept = x.slice(s![.., ..;stride, ..;stride, ..]);
            let [batch, height, width, _] = kept.dims();
            let padding = Tensor::zeros([batch, height, width, zeros], &kept.device());
            Tensor::cat(vec![padding.clone(), kept, padding], 3)
        })
    } else {
        layers.conv_bn("downsample.0", "downsample.1", x, branch.channels(), 1, stride)
    }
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

    /// Every block has a `conv1` too.
    fn wrapper_prefix<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_suffix("conv1.weight").filter(|prefix| !prefix.contains("layer"))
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
        let has = |prefix: String| {
            tensors.range(prefix.clone()..).next().is_some_and(|it| it.0.starts_with(&prefix))
        };
        let blocks_in = |stage: u32| {
            (0..).take_while(|block: &u32| has(format!("layer{stage}.{block}."))).count()
        };
        let stages: Vec<usize> = (1..).map(blocks_in).take_while(|&blocks| blocks > 0).collect();
        let (block, kind) = match has("layer1.0.conv3.".into()) {
            true => (Block::Bottleneck, "bottleneck"),
            false => (Block::Basic, "basic"),
        };
        let Some((depth, ..)) = DEPTHS.into_iter().find(|it| it.1 == block && it.2 == stages)
        else {
            let refusal = format!("no model of flatlab's has stages of {stages:?} {kind} blocks");
            return Err(Error::Invalid(refusal));
        };
        // Only the narrow ResNets were published without projections.
        let is_padded = is_narrow(&stages)
            && spec.width.is_multiple_of(2)
            && !tensors.keys().any(|name| name.contains(".downsample."));
        let variations: &[&str] = match (tensors["conv1.weight"].shape[2] == 7, is_padded) {
            (false, false) => &[],
            (false, true) => &[PADDED_SHORTCUTS],
            (true, false) => &[IMAGENET_STEM],
            (true, true) => &[IMAGENET_STEM, PADDED_SHORTCUTS],
        };
        Ok(Spec { size: [depth, 0], variations, ..spec })
    }
}
