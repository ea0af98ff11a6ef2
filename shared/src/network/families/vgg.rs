//! torchvision's `vgg16_bn`, with one linear layer for a classifier, as is usual on CIFAR.

use crate::network::definition::{Network, Registered, Size, Spec};
use crate::network::init::Init;
use crate::network::layers::{Features, Layers};
use crate::network::structure::{Activation, Structure, of_any_network};

/// Each stage's convolutions, and its channels as a multiple of the width.
const STAGES: [(usize, usize); 5] = [(2, 1), (2, 2), (3, 4), (3, 8), (3, 8)];

pub(super) struct Vgg;

impl Network for Vgg {
    fn name(&self, _: Size) -> String {
        "vgg16".into()
    }

    fn usual_width(&self, _: Size) -> usize {
        64
    }

    fn structures(&self, _: &Spec) -> Vec<Structure> {
        of_any_network()
    }

    fn forward(&self, layers: &Layers, mut x: Features, spec: &Spec) -> Features {
        // Layers are named by their index in an `nn.Sequential`, in which ReLUs and pools count.
        let name = |index: usize| format!("features.{index}");
        let (activation, mut first) = (spec.structure.activation, 0);
        x = x.in_order(spec.structure.channels);
        for (convolutions, multiple) in STAGES {
            for index in (first..).step_by(3).take(convolutions) {
                let (conv, norm) = (name(index), name(index + 1));
                x = layers.conv_bn(&conv, &norm, x, multiple * spec.width, 3, 1);
                x = layers.activate(x, activation);
                layers.cancelled_bias(&conv, &norm);
            }
            if activation == Some(Activation::Relu) {
                layers.rescalable(&name(first + 1), &name(first + 3));
            }
            // An image of under 32 pixels is down to one before the last stage.
            x = if x.shape()[0] > 1 { x.max_pool(2, 0) } else { x };
            first += 3 * convolutions + 1;
        }
        let x = x.global_average_pool();
        layers.linear_with("classifier", x, spec.classes, [Init::Normal(0.01), Init::Constant(0.0)])
    }
}

impl Registered for Vgg {
    fn help(&self) -> &'static str {
        "vgg16"
    }

    fn sizes(&self) -> Vec<Size> {
        vec![[16, 0]]
    }

    fn weights_help(&self) -> &'static str {
        "a VGG-16 with one linear layer"
    }

    fn end_tensors(&self) -> [&'static str; 2] {
        ["features.0.weight", "classifier.weight"]
    }
}
