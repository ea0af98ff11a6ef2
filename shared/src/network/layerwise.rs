//! Runs a network twice, a layer at a time. Both sides are given the reference's inputs and the same
//! made-up gradients, so a difference in one layer does not reach the next.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use flatlab_kernels::passes::Weights;
use flatlab_kernels::transfer::{download, upload};

use super::graph::{Graph, INPUT, Op};
use super::masks::Masking;
use super::model::Model;
use super::operations::{ForwardPass, Value};
use super::tape::Tape;
use crate::Result;
use crate::data::{DeviceImages, order};
use crate::random::{Purpose, Stream};
use crate::recipe::Precision;

/// One way to run a network.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// Its weights.
    pub model: &'a Model,
    /// Where it runs.
    pub device: &'a Device,
    /// In what arithmetic.
    pub precision: Precision,
}

/// What one layer's passes gave in training mode, as lists of flattened tensors.
pub struct LayerResults {
    /// Its one output.
    pub outputs: Vec<Vec<f32>>,
    /// The network's means and variances as one tensor, which is zero for the other layers.
    pub statistics: Vec<Vec<f32>>,
    /// The gradient of each input but the images.
    pub grad_inputs: Vec<Vec<f32>>,
    /// That of each of the network's parameters, which is zero for the other layers'.
    pub grad_parameters: Vec<Vec<f32>>,
}

/// A feature map on the host.
#[derive(Clone)]
struct Map {
    values: Vec<f32>,
    shape: [usize; 4],
}

impl Map {
    async fn of(tensor: Tensor<4>) -> Result<Self> {
        Ok(Self { shape: tensor.dims(), values: download(tensor).await? })
    }

    fn drawn(shape: [usize; 4], stream: Stream) -> Self {
        Self { values: stream.normals(shape.iter().product()), shape }
    }

    fn on(&self, device: &Device) -> Tensor<4> {
        upload(&self.values, device).reshape(self.shape)
    }
}

/// Gives `each` layer's name, with what the `reference` and the `subject` made of it on one batch of all
/// the `images`. Their models have one architecture.
pub async fn layer_by_layer(
    [reference, subject]: [Side<'_>; 2],
    images: &DeviceImages,
    seed: u64,
    mut each: impl FnMut(&str, [LayerResults; 2]),
) -> Result<()> {
    let (sides, count) = ([reference, subject], images.labels().len());
    let graph = reference.model.architecture.graph_at(images.side());
    let weights = sides.map(|side| {
        let flat = upload(&side.model.weights, side.device);
        Weights::new(flat, graph.convolutions(), side.precision == Precision::Mixed)
    });
    let batch = images.batch(&images.queue(&order::in_order(count)), 0..count);
    let (mut maps, mut readers) = (vec![Some(Map::of(batch).await?)], graph.readers());
    for (index, node) in graph.nodes.iter().enumerate().skip(1) {
        let map = |node: usize| maps[node].as_ref().expect("it has a reader left");
        let (mut passes, mut outputs) = (Vec::new(), Vec::new());
        for (side, weights) in sides.iter().zip(&weights) {
            let zeros = || upload(&vec![0.0; graph.norm_channels().max(1)], side.device);
            let mut pass = ForwardPass {
                weights,
                moments: Some([zeros(), zeros()]),
                training: true,
                half: side.precision == Precision::Mixed,
                masking: Masking::Free,
                tape: Tape::new(true),
            };
            let read = |&node: &usize| Value { tensor: map(node).on(side.device), node };
            let (input, shortcut) = (read(&node.inputs[0]), node.inputs.get(1).map(read));
            outputs.push(Map::of(pass.apply(index, &node.op, input, shortcut)).await?);
            passes.push(pass);
        }

        let stream = |part: u64| Stream::new(seed, Purpose::Control, 2 * index as u64 + part);
        let mut grad_output = Map::drawn(outputs[0].shape, stream(0));
        // Where rounding opens a ReLU on one side alone, neither is given a gradient.
        let pairs = outputs[0].values.iter().zip(&outputs[1].values);
        for (gradient, (&expected, &found)) in grad_output.values.iter_mut().zip(pairs) {
            if (expected > 0.0) != (found > 0.0) {
                *gradient = 0.0;
            }
        }
        // The layers that read the same input later will have left a gradient to add to.
        let first = node.inputs[0];
        let accumulated =
            (first != INPUT && readers[first] > 1).then(|| Map::drawn(map(first).shape, stream(1)));

        let mut results = Vec::new();
        for ((side, mut pass), output) in sides.iter().zip(passes).zip(&outputs) {
            let mut gradients = vec![None; index + 1];
            gradients[index] = Some(grad_output.on(side.device));
            gradients[first] = accumulated.as_ref().map(|map| map.on(side.device));
            let (moments, mut grad_inputs) = (pass.take_moments(), Vec::new());
            let statistics = vec![download(Tensor::cat(moments.to_vec(), 0)).await?];
            let (flat, gradients) = pass.tape.unwind(pass.weights.clone(), moments, gradients);
            for gradient in gradients.into_iter().flatten() {
                grad_inputs.push(download(gradient).await?);
            }
            let flat = download(flat).await?;
            let slots = graph.parameters.iter();
            let grad_parameters = slots.map(|slot| flat[slot.range.clone()].to_vec()).collect();
            let outputs = vec![output.values.clone()];
            results.push(LayerResults { outputs, statistics, grad_inputs, grad_parameters });
        }
        each(&name(&graph, index), [results.remove(0), results.remove(0)]);

        for &input in &node.inputs {
            readers[input] -= 1;
            maps[input].take_if(|_| readers[input] == 0);
        }
        maps.push(Some(outputs.swap_remove(0)));
    }
    Ok(())
}

/// A layer goes by its first parameter, or else by what it does.
fn name(graph: &Graph, node: usize) -> String {
    let owner = |place: &Range<usize>| {
        let slot = graph.parameters.iter().find(|slot| slot.range == *place);
        slot.expect("a layer's parameters have slots").layer().to_owned()
    };
    match &graph.nodes[node].op {
        Op::ConvBn(layer) if layer.stages.convolves() => owner(&layer.kernel_range()),
        Op::ConvBn(layer) => owner(&layer.channels_from(layer.weight)),
        Op::LayerNorm { weight, .. } | Op::Linear { weight, .. } => owner(weight),
        Op::Custom { parameters, .. } if !parameters.is_empty() => owner(&parameters[0]),
        Op::MaxPool { .. } | Op::GlobalAveragePool => format!("pooling {node}"),
        _ => format!("operation {node}"),
    }
}
