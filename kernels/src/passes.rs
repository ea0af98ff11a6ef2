//! A [`ConvBn`]'s forward and backward passes. The plain version, in burn's own convolution, batch
//! norm and autodiff, is in `reference.rs`.
//!
//! A layer reads its parameters where they lie in the flat weights, and writes its statistics and
//! gradients straight into flat buffers, so nothing is cut up or joined.

use std::sync::Arc;

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, ExtensionType, backend_extension};
use burn::tensor::Tensor;

use super::layer::ConvBn;
use crate::conv_kernel::ConvKernel;
use crate::maybe::Maybe;

/// Each layer's packed kernel starts at a multiple of this.
pub(crate) const PACKED_BLOCK: usize = 2048;

/// A layer, with what a GPU needs to run it.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "gpu"), expect(dead_code, reason = "the CPU reads only the layer"))]
pub(crate) struct Placed {
    pub(crate) layer: ConvBn,
    /// Where its kernel starts among the packed ones.
    pub(crate) packed: usize,
    pub(crate) kernel: ConvKernel,
}

impl Placed {
    pub(crate) fn packed_end(&self) -> usize {
        self.packed + self.layer.geometry.kernel_length().next_multiple_of(PACKED_BLOCK)
    }
}

/// What a layer works on. All but the input are the whole network's.
#[derive(ExtensionType)]
pub(crate) struct Operands<B: Backend> {
    pub(crate) input: FloatTensor<B>,
    pub(crate) weights: FloatTensor<B>,
    #[cfg_attr(not(feature = "gpu"), allow(dead_code, reason = "the CPU packs nothing"))]
    pub(crate) packed: FloatTensor<B>,
    pub(crate) means: FloatTensor<B>,
    pub(crate) variances: FloatTensor<B>,
}

#[derive(ExtensionType)]
pub(crate) struct Results<B: Backend> {
    /// As the backward pass will read it.
    pub(crate) input: FloatTensor<B>,
    /// What the batch norm was given. Without one, the input stands in.
    pub(crate) convolved: FloatTensor<B>,
    pub(crate) output: FloatTensor<B>,
    pub(crate) means: FloatTensor<B>,
    pub(crate) variances: FloatTensor<B>,
}

/// Gradients of the loss. They go in with `output` and what is known of the other two, and come
/// out with this layer's share added.
#[derive(ExtensionType)]
pub(crate) struct Gradients<B: Backend> {
    /// On the way out, the shortcut's, if there is one.
    pub(crate) output: FloatTensor<B>,
    #[extension_type]
    pub(crate) input: Maybe<B>,
    pub(crate) weights: FloatTensor<B>,
}

/// Which gradients a backward pass returns, besides the weights'.
#[derive(Clone, Copy, Debug)]
pub struct NeedsGrad {
    /// The first layer's input needs none.
    pub input: bool,
    /// Whether the layer had a shortcut.
    pub shortcut: bool,
}

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Passes: Backend {
    /// The kernels of the `layers`, laid out as this backend's convolutions read them.
    fn pack(weights: FloatTensor<Self>, layers: &[Placed]) -> FloatTensor<Self>;

    fn infer(
        #[extension_type] operands: Operands<Self>,
        #[extension_type] shortcut: Maybe<Self>,
        placed: Placed,
    ) -> FloatTensor<Self>;

    fn forward(
        #[extension_type] operands: Operands<Self>,
        #[extension_type] shortcut: Maybe<Self>,
        placed: Placed,
    ) -> Results<Self>;

    fn backward(
        #[extension_type] operands: Operands<Self>,
        convolved: FloatTensor<Self>,
        output: FloatTensor<Self>,
        #[extension_type] gradients: Gradients<Self>,
        placed: Placed,
        needs_grad: NeedsGrad,
    ) -> Gradients<Self>;
}

/// Every channel's mean, and its unbiased variance.
pub type Moments = [Tensor<1>; 2];

/// A network's flat weights, ready for its layers.
///
/// Under `half` a GPU keeps feature maps and their gradients in f16. A layer takes either type there,
/// and returns f16.
#[derive(Clone)]
pub struct Weights {
    flat: Tensor<1>,
    packed: Tensor<1>,
    layers: Arc<[Placed]>,
    kernel: ConvKernel,
}

impl Weights {
    /// For those `layers`, in f16 if `half`, and for the device's [selected](ConvKernel::selected)
    /// kernel. A GPU packs their kernels, in one launch.
    pub fn new(flat: Tensor<1>, layers: impl IntoIterator<Item = ConvBn>, half: bool) -> Self {
        let kernel = ConvKernel::selected(&flat.device(), half);
        Self::for_kernel(kernel, flat, layers.into_iter().map(|layer| ConvBn { half, ..layer }))
    }

    /// For `layers` of one precision, and any `kernel`.
    pub(crate) fn for_kernel(
        kernel: ConvKernel,
        flat: Tensor<1>,
        layers: impl IntoIterator<Item = ConvBn>,
    ) -> Self {
        let mut placed: Vec<Placed> = Vec::new();
        for layer in layers.into_iter().filter(|layer| layer.stages.convolves()) {
            let packed = placed.last().map_or(0, Placed::packed_end);
            placed.push(Placed { layer, packed, kernel });
        }
        let packed = match placed[..] {
            [] => flat.clone(),
            _ => Tensor::from_dispatch(Dispatch::pack(flat.clone().into_dispatch(), &placed)),
        };
        Self { flat, packed, layers: placed.into(), kernel }
    }

    /// All parameters, as one vector.
    pub fn flat(&self) -> &Tensor<1> {
        &self.flat
    }

    fn place(&self, layer: ConvBn) -> Placed {
        if !layer.stages.convolves() {
            return Placed { layer, packed: 0, kernel: self.kernel };
        }
        let is_same = |other: &ConvBn| (other.kernel, other.half) == (layer.kernel, layer.half);
        let found = self.layers.iter().find(|placed| is_same(&placed.layer));
        Placed { layer, ..*found.expect("the weights were readied for this layer") }
    }
}

fn operands(input: Tensor<4>, weights: &Weights, moments: Moments) -> Operands<Dispatch> {
    let [means, variances] = moments.map(Tensor::into_dispatch);
    let [weights, packed] = [&weights.flat, &weights.packed].map(|it| it.clone().into_dispatch());
    Operands { input: input.into_dispatch(), weights, packed, means, variances }
}

impl ConvBn {
    /// The output by constant `moments`, with nothing kept for a gradient.
    pub fn infer(
        self,
        input: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        weights: &Weights,
        moments: Moments,
    ) -> Tensor<4> {
        let operands = operands(input, weights, moments);
        Tensor::from_dispatch(Dispatch::infer(operands, Maybe::of(shortcut), weights.place(self)))
    }

    /// The output, first. In training, the batch's own are written into `moments`, of which there
    /// must be no clone.
    pub fn forward(
        self,
        input: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        weights: &Weights,
        moments: Moments,
    ) -> (Tensor<4>, Saved, Moments) {
        let operands = operands(input, weights, moments);
        let results = Dispatch::forward(operands, Maybe::of(shortcut), weights.place(self));
        let [input, convolved, output]: [Tensor<4>; 3] =
            [results.input, results.convolved, results.output].map(Tensor::from_dispatch);
        let moments = [results.means, results.variances].map(Tensor::from_dispatch);
        let relu_output = if self.relu { &output } else { &convolved }.clone();
        (output, Saved { layer: self, input, convolved, relu_output }, moments)
    }
}

/// What a forward pass leaves for the backward one.
pub struct Saved {
    layer: ConvBn,
    input: Tensor<4>,
    convolved: Tensor<4>,
    /// The output. Only ReLU's gradient reads it, so without one `convolved` stands in, and the
    /// output's memory is not held.
    relu_output: Tensor<4>,
}

impl Saved {
    /// The backward pass. It fills this layer's parts of the flat `grad_weights`, which
    /// must be zero there and have no clone. Returns that, then the gradients of the input and the
    /// shortcut; the input's includes `accumulated`.
    pub fn backward(
        self,
        (weights, moments): (&Weights, &Moments),
        (grad_output, accumulated): (Tensor<4>, Option<Tensor<4>>),
        grad_weights: Tensor<1>,
        needs_grad: NeedsGrad,
    ) -> (Tensor<1>, [Option<Tensor<4>>; 2]) {
        let gradients = Gradients {
            output: grad_output.into_dispatch(),
            input: Maybe::of(accumulated),
            weights: grad_weights.into_dispatch(),
        };
        let gradients = Dispatch::backward(
            operands(self.input, weights, moments.clone()),
            self.convolved.into_dispatch(),
            self.relu_output.into_dispatch(),
            gradients,
            weights.place(self.layer),
            needs_grad,
        );
        let shortcut = needs_grad.shortcut.then(|| Tensor::from_dispatch(gradients.output));
        (Tensor::from_dispatch(gradients.weights), [gradients.input.into_tensor(), shortcut])
    }
}
