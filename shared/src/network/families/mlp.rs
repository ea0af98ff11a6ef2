//! The lessons' multilayer perceptron: two hidden layers with ReLU, on points in the plane.

use crate::network::definition::{Network, Size, Spec};
use crate::network::layers::{Features, Layers, Shape};

pub(super) struct Mlp;

impl Network for Mlp {
    fn name(&self, _: Size) -> String {
        "mlp".into()
    }

    fn usual_width(&self, _: Size) -> usize {
        32
    }

    fn input(&self, _: usize) -> Shape {
        [1, 1, 2]
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let x = layers.linear("hidden1", x, spec.width).relu();
        let x = layers.linear("hidden2", x, spec.width).relu();
        layers.rescalable("hidden1", "hidden2");
        layers.linear("fc", x, spec.classes)
    }
}
