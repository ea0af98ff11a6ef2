//! What a network is written with. Each call records a node of its graph, and touches no tensor.

use std::cell::RefCell;
use std::ops::{Add, Range};
use std::rc::Rc;
use std::sync::Arc;

use burn::tensor::Tensor;
use burn::tensor::activation::{gelu, silu};
use flatlab_kernels::layer::{ConvBn, Geometry, Stages};

use super::graph::{Function, Graph, INPUT, Node, Op};
use super::init::Init;
use super::layout::Slot;
use super::structure::{Activation, Channels};

/// One example's height, width and channels. Tensors have the batch before these.
pub type Shape = [usize; 3];

/// A parameter of a custom layer: its name in the state dict, its shape there, and how it starts.
pub type Parameter<'a> = (&'a str, &'a [usize], Init);

/// A feature map that is yet to be computed. Layers without parameters are its methods.
#[derive(Clone)]
pub struct Features {
    graph: Rc<RefCell<Graph>>,
    node: usize,
    shape: Shape,
}

/// Makes the layers that have parameters, and names those as PyTorch's modules would.
pub struct Layers {
    graph: Rc<RefCell<Graph>>,
    prefix: String,
}

/// The graph of what `forward` does to an example of that `shape`.
pub(super) fn trace(shape: Shape, forward: impl FnOnce(&Layers, Features) -> Features) -> Graph {
    let graph = Rc::new(RefCell::new(Graph::default()));
    graph.borrow_mut().nodes.push(Node { op: Op::Input, inputs: Vec::new() });
    let layers = Layers { graph: graph.clone(), prefix: String::new() };
    let logits = forward(&layers, Features { graph, node: INPUT, shape });
    let mut graph = layers.graph.take();
    graph.compile(logits.node);
    graph
}

impl Layers {
    /// The layers of the submodule `name`.
    pub fn scope(&self, name: impl AsRef<str>) -> Self {
        Self { graph: self.graph.clone(), prefix: self.path(name.as_ref()) + "." }
    }

    /// A [convolution](Self::conv) and a batch norm.
    ///
    /// One tuned kernel does both, with a shortcut that is added to the result and a ReLU after that.
    pub fn conv_bn(
        &self,
        conv: &str,
        norm: &str,
        x: Features,
        channels: usize,
        size: usize,
        stride: usize,
    ) -> Features {
        self.batch_norm(norm, self.conv(conv, x, channels, size, stride))
    }

    /// A `size` × `size` convolution without bias, padded by half its size.
    pub fn conv(
        &self,
        name: &str,
        x: Features,
        channels: usize,
        size: usize,
        stride: usize,
    ) -> Features {
        let init = Init::kaiming_normal(channels * size * size);
        let shape = [channels, x.channels(), size, size];
        let kernel = self.scope(name).parameter(("weight", &shape, init)).start;
        let layer = x.layer(Stages::Conv, channels, size, stride);
        x.through(ConvBn { kernel, ..layer })
    }

    /// A batch norm.
    pub fn batch_norm(&self, name: &str, x: Features) -> Features {
        let ([height, width, channels], [weight, bias]) = (x.shape, self.affine(name, &x));
        let channel = {
            let mut graph = self.graph.borrow_mut();
            graph.normalises_one_pixel |= height * width == 1;
            Slot::append(&mut graph.norms, self.path(name), &[channels]).start
        };
        let layer = x.layer(Stages::Norm, channels, 1, 1);
        x.through(ConvBn { weight: weight.start, bias: bias.start, channel, ..layer })
    }

    /// A layer norm over each pixel's channels.
    pub fn layer_norm(&self, name: &str, x: Features, epsilon: f32) -> Features {
        let [weight, bias] = self.affine(name, &x);
        x.then(Op::LayerNorm { weight, bias, epsilon }, x.shape)
    }

    /// What [`Self::linear`] does, by the convolution's tuned kernel, which pays on many pixels or
    /// tokens. The `weight`'s first axis counts the outputs.
    pub fn pointwise(&self, x: Features, weight: Parameter<'_>, bias: Parameter<'_>) -> Features {
        let layer = x.layer(Stages::ConvBias, weight.1[0], 1, 1);
        let [kernel, bias] = [weight, bias].map(|parameter| self.parameter(parameter));
        assert_eq!(
            kernel.len(),
            bias.len() * x.channels(),
            "each output has a weight for each input"
        );
        x.through(ConvBn { kernel: kernel.start, bias: bias.start, ..layer })
    }

    /// A fully connected layer on each pixel's channels, initialised as PyTorch's is.
    pub fn linear(&self, name: &str, x: Features, outputs: usize) -> Features {
        let init = Init::fan_in_uniform(x.channels());
        self.linear_with(name, x, outputs, [init; 2])
    }

    /// The same, with other `inits` for the weight and the bias.
    pub fn linear_with(
        &self,
        name: &str,
        x: Features,
        outputs: usize,
        inits: [Init; 2],
    ) -> Features {
        let (layer, [height, width, inputs]) = (self.scope(name), x.shape);
        let weight = layer.parameter(("weight", &[outputs, inputs], inits[0]));
        let bias = layer.parameter(("bias", &[outputs], inits[1]));
        x.then(Op::Linear { weight, bias }, [height, width, outputs])
    }

    /// Any other layer, as a `function` in burn's operations, which burn differentiates. It is given
    /// its `parameters` flattened, and its output has that `shape`.
    ///
    /// It must be smooth: a Hessian product can only freeze the kinks of [`Features::relu`] and
    /// [`Features::max_pool`].
    pub fn custom<const N: usize>(
        &self,
        x: Features,
        parameters: [Parameter<'_>; N],
        shape: Shape,
        function: impl Fn(Tensor<4>, [Tensor<1>; N]) -> Tensor<4> + Send + Sync + 'static,
    ) -> Features {
        let parameters = parameters.map(|parameter| self.parameter(parameter)).into();
        let function: Function = Arc::new(move |x, parameters| {
            function(x, std::array::from_fn(|index| parameters[index].clone()))
        });
        self.graph.borrow_mut().activations += shape.iter().product::<usize>();
        x.then(Op::Custom { parameters, function, only_rearranges: false }, shape)
    }

    /// The `activation`, which is ReLU unless it is given.
    pub fn activate(&self, x: Features, activation: Option<Activation>) -> Features {
        let shape = x.shape;
        // Written with a ReLU, so that its kink can be frozen.
        let leaky = |x: Features, slope: f64| {
            let times = |x, factor: f64| self.custom(x, [], shape, move |x, []| x * factor);
            times(x.clone().relu(), 1.0 - slope) + times(x, slope)
        };
        match activation.unwrap_or(Activation::Relu) {
            Activation::Relu => x.relu(),
            Activation::Gelu => self.custom(x, [], shape, |x, []| gelu(x)),
            Activation::Silu => self.custom(x, [], shape, |x, []| silu(x)),
            Activation::LeakyTenth => leaky(x, 0.1),
            Activation::LeakyFifth => leaky(x, 0.2),
        }
    }

    /// Says that PyTorch's `conv` has a bias, which the batch norm after it cancels. It is not
    /// trained here: it is saved as zeros, and read into the running means.
    pub fn cancelled_bias(&self, conv: &str, norm: &str) {
        let mut graph = self.graph.borrow_mut();
        let norm = find(&graph.norms, &self.path(norm));
        graph.cancelled_biases.push(Slot { name: self.path(conv) + ".bias", ..norm });
    }

    /// Says that only a ReLU lies between two layers, and that nothing else reads the `first`. Its
    /// outputs can then grow, and the weights of the `second` shrink, with no change of the function.
    pub fn rescalable(&self, first: &str, second: &str) {
        let mut graph = self.graph.borrow_mut();
        let slot = |layer: &str, part: &str| find(&graph.parameters, &(self.path(layer) + part));
        let pair = ([slot(first, ".weight"), slot(first, ".bias")], slot(second, ".weight"));
        graph.rescalable.push(pair);
    }

    /// The places of the weight and the bias of a norm of `x`.
    fn affine(&self, name: &str, x: &Features) -> [Range<usize>; 2] {
        [("weight", 1.0), ("bias", 0.0)].map(|(part, value)| {
            self.scope(name).parameter((part, &[x.channels()], Init::Constant(value)))
        })
    }

    fn parameter(&self, (name, shape, init): Parameter<'_>) -> Range<usize> {
        let mut graph = self.graph.borrow_mut();
        graph.inits.push(init);
        Slot::append(&mut graph.parameters, self.path(name), shape)
    }

    fn path(&self, name: &str) -> String {
        self.prefix.clone() + name
    }
}

fn find(slots: &[Slot], name: &str) -> Slot {
    let slot = slots.iter().rfind(|slot| slot.name == name);
    slot.unwrap_or_else(|| panic!("the network has not made `{name}` yet")).clone()
}

impl Features {
    /// Its height, width and channels.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The last of those.
    pub fn channels(&self) -> usize {
        self.shape[2]
    }

    /// max(0, x).
    pub fn relu(self) -> Self {
        self.then(Op::Relu, self.shape)
    }

    /// x Φ(x), by a kernel that is tuned for a transformer's large maps.
    pub fn gelu(self) -> Self {
        self.then(Op::Gelu, self.shape)
    }

    /// Self-attention within a row of tokens, each of which holds its queries, keys and values in turn.
    pub fn attention(self, heads: usize) -> Self {
        let [rows, tokens, channels] = self.shape;
        assert!(rows == 1 && channels.is_multiple_of(3 * heads), "the heads share a row of tokens");
        self.then(Op::Attention { heads }, [1, tokens, channels / 3])
    }

    /// An RGB image with its colours in that `order`.
    pub fn in_order(self, order: Option<Channels>) -> Self {
        let shape = self.shape;
        if order == Some(Channels::Bgr) { self.rearrange(shape, |x| x.flip([3])) } else { self }
    }

    /// A `size` × `size` max-pool of stride 2.
    pub fn max_pool(self, size: usize, padding: usize) -> Self {
        let pooled = |side: usize| (side + 2 * padding - size) / 2 + 1;
        let [height, width, channels] = self.shape;
        self.then(Op::MaxPool { size, padding }, [pooled(height), pooled(width), channels])
    }

    /// Each channel's mean over an image, as one pixel.
    pub fn global_average_pool(self) -> Self {
        match self.shape {
            [1, 1, _] => self,
            [.., channels] => self.then(Op::GlobalAveragePool, [1, 1, channels]),
        }
    }

    /// A [custom layer](Layers::custom) that only moves values, drops them or adds zeros, and so
    /// counts as 1 in the product of spectral norms.
    pub fn rearrange(
        self,
        shape: Shape,
        function: impl Fn(Tensor<4>) -> Tensor<4> + Send + Sync + 'static,
    ) -> Self {
        let function: Function = Arc::new(move |x, _| function(x));
        self.then(Op::Custom { parameters: Vec::new(), function, only_rearranges: true }, shape)
    }

    /// A tuned layer that reads this, and whose tensors have no places yet.
    fn layer(&self, stages: Stages, outputs: usize, size: usize, stride: usize) -> ConvBn {
        let [height, width, inputs] = self.shape;
        ConvBn {
            stages,
            geometry: Geometry { height, width, inputs, outputs, size, stride },
            kernel: 0,
            weight: 0,
            bias: 0,
            channel: 0,
            training: false,
            relu: false,
            half: false,
        }
    }

    fn through(&self, layer: ConvBn) -> Self {
        let Geometry { height, width, outputs, stride, .. } = layer.geometry;
        let shape = [height.div_ceil(stride), width.div_ceil(stride), outputs];
        if layer.stages.convolves() {
            self.graph.borrow_mut().activations += shape.iter().product::<usize>();
        }
        self.then(Op::ConvBn(layer), shape)
    }

    fn then(&self, op: Op, shape: Shape) -> Self {
        self.record(Node { op, inputs: vec![self.node] }, shape)
    }

    fn record(&self, node: Node, shape: Shape) -> Self {
        let mut graph = self.graph.borrow_mut();
        graph.largest_activation = graph.largest_activation.max(shape.iter().product());
        graph.nodes.push(node);
        Self { graph: self.graph.clone(), node: graph.nodes.len() - 1, shape }
    }
}

/// A residual connection: the branch, plus the shortcut.
impl Add for Features {
    type Output = Self;

    fn add(self, shortcut: Self) -> Self {
        assert_eq!(self.shape, shortcut.shape, "a branch and its shortcut have one shape");
        self.record(Node { op: Op::Add, inputs: vec![self.node, shortcut.node] }, self.shape)
    }
}
