//! A network as recorded: its operations in the order in which they run, and where each tensor lies
//! in the flat buffers.
//!
//! All parameters form one vector, so an optimiser step, a norm or a perturbation is one operation.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::Tensor;
use flatlab_kernels::layer::{ConvBn, Stages};

use super::init::Init;
use super::layout::Slot;

/// The node that stands for the network's input.
pub(super) const INPUT: usize = 0;

/// A layer in burn's operations: from its input and its flattened parameters to its output.
pub(super) type Function = Arc<dyn Fn(Tensor<4>, Vec<Tensor<1>>) -> Tensor<4> + Send + Sync>;

/// An operation. Ranges are places in the flat weights.
#[derive(Clone)]
pub(crate) enum Op {
    Input,
    /// A second input is the shortcut.
    ConvBn(ConvBn),
    LayerNorm {
        weight: Range<usize>,
        bias: Range<usize>,
        epsilon: f32,
    },
    Linear {
        weight: Range<usize>,
        bias: Range<usize>,
    },
    Relu,
    Gelu,
    Attention {
        heads: usize,
    },
    Add,
    /// Of stride 2.
    MaxPool {
        size: usize,
        padding: usize,
    },
    GlobalAveragePool,
    Custom {
        parameters: Vec<Range<usize>>,
        function: Function,
        only_rearranges: bool,
    },
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) op: Op,
    /// Earlier nodes.
    pub(crate) inputs: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Graph {
    /// The last gives the logits.
    pub(crate) nodes: Vec<Node>,
    pub(crate) parameters: Vec<Slot>,
    /// One for each parameter.
    pub(super) inits: Vec<Init>,
    /// Each batch norm's place in the flat statistics.
    pub(super) norms: Vec<Slot>,
    /// The biases of `Layers::cancelled_bias`, each at its batch norm's place.
    pub(super) cancelled_biases: Vec<Slot>,
    /// The pairs of `Layers::rescalable`: the weight and bias that grow, then the weight that shrinks.
    pub(crate) rescalable: Vec<([Slot; 2], Slot)>,
    /// The values that the convolutions and custom layers with parameters put out for one example.
    pub(super) activations: usize,
    /// The most values that one node puts out for one example.
    pub(super) largest_activation: usize,
    /// Whether a batch norm sees only one value of each channel in an example.
    pub(crate) normalises_one_pixel: bool,
}

impl Graph {
    pub(crate) fn parameter_count(&self) -> usize {
        Slot::end_of(&self.parameters)
    }

    /// The channels of all batch norms together.
    pub(super) fn norm_channels(&self) -> usize {
        Slot::end_of(&self.norms)
    }

    /// The layers that convolve, in the order in which they run.
    pub(super) fn convolutions(&self) -> impl Iterator<Item = ConvBn> {
        self.nodes.iter().filter_map(|node| match node.op {
            Op::ConvBn(layer) if layer.stages.convolves() => Some(layer),
            _ => None,
        })
    }

    /// For each node, how many times others read it.
    pub(crate) fn readers(&self) -> Vec<usize> {
        let mut readers = vec![0; self.nodes.len()];
        self.nodes.iter().flat_map(|node| &node.inputs).for_each(|&input| readers[input] += 1);
        readers
    }

    /// Readies the recorded nodes to be run, as far as `output`.
    pub(super) fn compile(&mut self, output: usize) {
        self.fuse();
        let recorded = std::mem::take(&mut self.nodes);
        self.schedule(output, &recorded, &mut vec![None; recorded.len()]);
    }

    /// Lets a convolution's kernel do the batch norm, the sum and the ReLU that follow it.
    fn fuse(&mut self) {
        let readers = self.readers();
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            let Some(&first) = node.inputs.first().filter(|&&it| readers[it] == 1) else {
                continue;
            };
            let Node { op: Op::ConvBn(mut layer), mut inputs } = self.nodes[first].clone() else {
                continue;
            };
            match node.op {
                Op::ConvBn(norm @ ConvBn { stages: Stages::Norm, .. })
                    if layer.stages == Stages::Conv && inputs.len() == 1 =>
                {
                    let ConvBn { geometry, kernel, .. } = layer;
                    layer = ConvBn { stages: Stages::ConvNorm, geometry, kernel, ..norm };
                }
                Op::Relu if layer.stages.normalises() => layer.relu = true,
                Op::Add if !layer.relu && inputs.len() == 1 => inputs.push(node.inputs[1]),
                _ => continue,
            }
            self.nodes[index] = Node { op: Op::ConvBn(layer), inputs };
        }
    }

    /// Appends a `recorded` node after all that it needs, and returns its new index.
    ///
    /// A shortcut runs before its branch. That fixes the order in which their gradients are added,
    /// and so the last bits of every run.
    fn schedule(&mut self, index: usize, recorded: &[Node], placed: &mut [Option<usize>]) -> usize {
        if let Some(place) = placed[index] {
            return place;
        }
        let mut node = recorded[index].clone();
        for input in node.inputs.iter_mut().rev() {
            *input = self.schedule(*input, recorded, placed);
        }
        self.nodes.push(node);
        *placed[index].insert(self.nodes.len() - 1)
    }
}
