//! A ResNet-8's step of SGD in burn's own operations and layout, with none of flatlab's kernels.

use std::collections::BTreeMap;

use burn::tensor::activation::{log_softmax, relu};
use burn::tensor::module::{batch_norm_train, conv2d};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor, TensorData};
use flatlab_shared::network::StateDict;
use flatlab_shared::recipe::Recipe;

pub struct Stock {
    recipe: Recipe,
    shapes: BTreeMap<String, Vec<usize>>,
    /// Every tensor, flat.
    tensors: BTreeMap<String, Tensor<1>>,
    /// One for each parameter.
    velocities: BTreeMap<String, Tensor<1>>,
}

impl Stock {
    pub fn new(start: &StateDict, recipe: &Recipe, device: &Device) -> Self {
        let [mut tensors, mut velocities] = [BTreeMap::new(), BTreeMap::new()];
        for (name, array) in start {
            let data = TensorData::new(array.values.clone(), [array.values.len()]);
            let tensor = Tensor::<1>::from_data(data, device);
            if name.ends_with(".weight") || name.ends_with(".bias") {
                velocities.insert(name.clone(), tensor.zeros_like());
            }
            tensors.insert(name.clone(), tensor);
        }
        let shapes = start.iter().map(|(name, it)| (name.clone(), it.shape.clone())).collect();
        Self { recipe: recipe.clone(), shapes, tensors, velocities }
    }

    #[expect(clippy::disallowed_methods, reason = "the loss shows that the contenders agree")]
    pub fn step(&mut self) -> f32 {
        for name in self.velocities.keys() {
            self.tensors.insert(name.clone(), self.tensors[name].clone().autodiff().require_grad());
        }
        let (logits, targets) = (self.forward(), self.tensor::<2>("targets").autodiff());
        let loss = (log_softmax(logits, 1) * targets).sum_dim(1).mean().neg();
        let mut gradients = loss.backward();
        for (name, velocity) in &mut self.velocities {
            let tracked = &self.tensors[name];
            let gradient = tracked.grad_remove(&mut gradients).expect("it reaches the loss");
            let weights = tracked.clone().without_autodiff();
            let decayed = gradient + weights.clone() * self.recipe.weight_decay;
            *velocity = decayed + velocity.clone() * self.recipe.momentum;
            self.tensors.insert(name.clone(), weights - velocity.clone() * self.recipe.lr);
        }
        loss.into_scalar()
    }

    fn forward(&mut self) -> Tensor<2> {
        let mut x = relu(self.unit(["conv1", "bn1"], self.tensor("images").autodiff(), 1));
        for (stage, stride) in [(1, 1), (2, 2), (3, 2)] {
            let mut unit = |names: [&str; 2], input, stride| {
                let [conv, norm] = names.map(|it| format!("layer{stage}.0.{it}"));
                self.unit([&conv, &norm], input, stride)
            };
            let inner = relu(unit(["conv1", "bn1"], x.clone(), stride));
            let branch = unit(["conv2", "bn2"], inner, 1);
            let shortcut =
                if stride == 1 { x } else { unit(["downsample.0", "downsample.1"], x, stride) };
            x = relu(branch + shortcut);
        }
        let pooled = x.flatten::<3>(2, 3).mean_dim(2).squeeze_dim::<2>(2);
        pooled.matmul(self.tensor::<2>("fc.weight").transpose())
            + self.tensor::<1>("fc.bias").unsqueeze()
    }

    /// A convolution, and a batch norm that moves its running statistics.
    fn unit(&mut self, [conv, norm]: [&str; 2], input: Tensor<4>, stride: usize) -> Tensor<4> {
        let kernel = self.tensor::<4>(&format!("{conv}.weight"));
        let options = ConvOptions::new([stride; 2], [kernel.dims()[2] / 2; 2], [1; 2], 1);
        let [weight, bias] = ["weight", "bias"].map(|it| self.tensor(&format!("{norm}.{it}")));
        let batch = batch_norm_train(conv2d(input, kernel, None, options), weight, bias, 1e-5);
        for (name, seen) in [("mean", batch.mean), ("var", batch.variance)] {
            let name = format!("{norm}.running_{name}");
            let moved = self.tensors[&name].clone() * 0.9 + seen.without_autodiff() * 0.1;
            self.tensors.insert(name, moved);
        }
        batch.output
    }

    fn tensor<const D: usize>(&self, name: &str) -> Tensor<D> {
        let shape = std::array::from_fn::<usize, D, _>(|axis| self.shapes[name][axis]);
        self.tensors[name].clone().reshape(shape)
    }
}
