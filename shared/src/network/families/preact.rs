//! The pre-activation ResNet-18 (He et al. 2016, "Identity mappings"), under the CIFAR scripts' names.

use crate::Result;
use crate::network::definition::{Network, Registered, Size, Spec};
use crate::network::layers::{Features, Layers};
use crate::network::state_dict::{StateDict, has_module};
use crate::network::structure::{Activation, Structure, of_any_network};

/// A much-copied script pools the last sum as it is.
const NO_LAST_NORM: &str = "no last batch norm";

pub(super) struct PreActResNet;

impl Network for PreActResNet {
    fn name(&self, _: Size) -> String {
        "preact-resnet18".into()
    }

    fn usual_width(&self, _: Size) -> usize {
        64
    }

    fn structures(&self, _: &Spec) -> Vec<Structure> {
        of_any_network()
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let Structure { activation, channels, .. } = spec.structure;
        let mut x = layers.conv("conv1", x.in_order(channels), spec.width, 3, 1);
        for (stage, index) in (0..4).flat_map(|stage| [(stage, 0), (stage, 1)]) {
            let layers = &layers.scope(format!("layer{}.{index}", stage + 1));
            let stride = if stage > 0 && index == 0 { 2 } else { 1 };
            x = block(layers, "shortcut.0", x, spec.width << stage, stride, activation);
        }
        if !spec.variations.contains(&NO_LAST_NORM) {
            x = layers.activate(layers.batch_norm("bn", x), activation);
        }
        layers.linear("linear", x.global_average_pool(), spec.classes)
    }
}

/// Where the shape changes, the shortcut is a `projection` of the activated input.
pub(super) fn block(
    layers: &Layers,
    projection: &str,
    x: Features,
    channels: usize,
    stride: usize,
    activation: Option<Activation>,
) -> Features {
    let activated = layers.activate(layers.batch_norm("bn1", x.clone()), activation);
    let y = layers.conv_bn("conv1", "bn2", activated.clone(), channels, 3, stride);
    let y = layers.conv("conv2", layers.activate(y, activation), channels, 3, 1);
    if activation == Some(Activation::Relu) {
        layers.rescalable("bn2", "conv2");
    }
    y + if x.channels() == channels {
        x
    } else {
        layers.conv(projection, activated, channels, 1, stride)
    }
}

impl Registered for PreActResNet {
    fn help(&self) -> &'static str {
        "preact-resnet18"
    }

    fn sizes(&self) -> Vec<Size> {
        vec![[18, 0]]
    }

    fn weights_help(&self) -> &'static str {
        "a pre-activation ResNet-18"
    }

    fn end_tensors(&self) -> [&'static str; 2] {
        ["conv1.weight", "linear.weight"]
    }

    /// Its stem has no batch norm, and its shortcuts have none either.
    fn claims(&self, tensors: &StateDict) -> bool {
        let has = |prefix: &str| has_module(tensors, prefix);
        has("layer1.0.bn1.") && has("linear.") && !has("bn1.") && !has("layer2.0.shortcut.1.")
    }

    fn recognise(&self, tensors: &StateDict, spec: Spec) -> Result<Spec> {
        Ok(Spec {
            variations: if has_module(tensors, "bn.") { &[] } else { &[NO_LAST_NORM] },
            ..spec
        })
    }
}
