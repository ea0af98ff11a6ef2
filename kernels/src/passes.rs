//! A [`ConvBn`]'s forward and backward passes. The plain version, in burn's own convolution, batch
//! norm and autodiff, is in `twin_tests.rs`.
//!
//! A layer reads its parameters where they lie in the flat weights, and writes its statistics and
//! gradients straight into flat buffers, so nothing is cut up or joined.

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, ExtensionType, backend_extension};
use burn::tensor::Tensor;

use super::layer::ConvBn;
use crate::maybe::Maybe;

/// What a layer works on. The last three are the whole network's.
#[derive(ExtensionType)]
pub(crate) struct Operands<B: Backend> {
    pub(crate) input: FloatTensor<B>,
    pub(crate) weights: FloatTensor<B>,
    pub(crate) means: FloatTensor<B>,
    pub(crate) variances: FloatTensor<B>,
}

#[derive(ExtensionType)]
pub(crate) struct Results<B: Backend> {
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
    fn infer(
        #[extension_type] operands: Operands<Self>,
        #[extension_type] shortcut: Maybe<Self>,
        layer: ConvBn,
    ) -> FloatTensor<Self>;

    fn forward(
        #[extension_type] operands: Operands<Self>,
        #[extension_type] shortcut: Maybe<Self>,
        layer: ConvBn,
    ) -> Results<Self>;

    fn backward(
        #[extension_type] operands: Operands<Self>,
        convolved: FloatTensor<Self>,
        output: FloatTensor<Self>,
        #[extension_type] gradients: Gradients<Self>,
        layer: ConvBn,
        needs_grad: NeedsGrad,
    ) -> Gradients<Self>;
}

/// Every channel's mean, and its unbiased variance.
pub type Moments = [Tensor<1>; 2];

fn operands(input: Tensor<4>, weights: &Tensor<1>, moments: Moments) -> Operands<Dispatch> {
    let [means, variances] = moments.map(Tensor::into_dispatch);
    let (input, weights) = (input.into_dispatch(), weights.clone().into_dispatch());
    Operands { input, weights, means, variances }
}

impl ConvBn {
    /// The output by constant `moments`, with nothing kept for a gradient.
    pub fn infer(
        self,
        input: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        weights: &Tensor<1>,
        moments: Moments,
    ) -> Tensor<4> {
        let operands = operands(input, weights, moments);
        Tensor::from_dispatch(Dispatch::infer(operands, Maybe::of(shortcut), self))
    }

    /// The output, first. In training, the batch's own are written into `moments`, of which there
    /// must be no clone.
    pub fn forward(
        self,
        input: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        weights: &Tensor<1>,
        moments: Moments,
    ) -> (Tensor<4>, Saved, Moments) {
        let operands = operands(input.clone(), weights, moments);
        let results = Dispatch::forward(operands, Maybe::of(shortcut), self);
        let [convolved, output]: [Tensor<4>; 2] =
            [results.convolved, results.output].map(Tensor::from_dispatch);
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
        (weights, moments): (&Tensor<1>, &Moments),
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
            self.layer,
            needs_grad,
        );
        let shortcut = needs_grad.shortcut.then(|| Tensor::from_dispatch(gradients.output));
        (Tensor::from_dispatch(gradients.weights), [gradients.input.into_tensor(), shortcut])
    }
}
