//! A [`Layer`]'s passes, forward and back. The plain version, in burn's own convolution, batch norm
//! and automatic differentiation, is in `twin_tests.rs`.
//!
//! A layer reads its parameters where they lie in the flat weights, and writes its statistics and
//! gradients straight into flat buffers, so nothing is cut up or joined.

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, ExtensionType, backend_extension};
use burn::tensor::Tensor;

use super::layer::Layer;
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
pub(crate) struct Slopes<B: Backend> {
    /// On the way out, the shortcut's, if there is one.
    pub(crate) output: FloatTensor<B>,
    #[extension_type]
    pub(crate) input: Maybe<B>,
    pub(crate) weights: FloatTensor<B>,
}

#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    pub input: bool,
    pub shortcut: bool,
}

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Passes: Backend {
    fn infer(
        #[extension_type] operands: Operands<Self>,
        #[extension_type] shortcut: Maybe<Self>,
        layer: Layer,
    ) -> FloatTensor<Self>;

    fn forward(
        #[extension_type] operands: Operands<Self>,
        #[extension_type] shortcut: Maybe<Self>,
        layer: Layer,
    ) -> Results<Self>;

    fn backward(
        #[extension_type] operands: Operands<Self>,
        convolved: FloatTensor<Self>,
        output: FloatTensor<Self>,
        #[extension_type] slopes: Slopes<Self>,
        layer: Layer,
        wanted: Wanted,
    ) -> Slopes<Self>;
}

/// Every channel's mean, and its unbiased variance.
pub type Moments = [Tensor<1>; 2];

fn operands(input: Tensor<4>, weights: &Tensor<1>, moments: Moments) -> Operands<Dispatch> {
    let [means, variances] = moments.map(Tensor::into_dispatch);
    let (input, weights) = (input.into_dispatch(), weights.clone().into_dispatch());
    Operands { input, weights, means, variances }
}

impl Layer {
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

    /// The output, first. A layer with its own moments writes them into `moments`, of which there
    /// must be no clone.
    pub fn forward(
        self,
        input: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        weights: &Tensor<1>,
        moments: Moments,
    ) -> (Tensor<4>, Kept, Moments) {
        let operands = operands(input.clone(), weights, moments);
        let results = Dispatch::forward(operands, Maybe::of(shortcut), self);
        let [convolved, output]: [Tensor<4>; 2] =
            [results.convolved, results.output].map(Tensor::from_dispatch);
        let moments = [results.means, results.variances].map(Tensor::from_dispatch);
        let rectified = if self.rectify { &output } else { &convolved }.clone();
        (output, Kept { layer: self, input, convolved, rectified }, moments)
    }
}

/// What a forward pass leaves for the backward one.
pub struct Kept {
    layer: Layer,
    input: Tensor<4>,
    convolved: Tensor<4>,
    /// The output. Only ReLU's gradient reads it, so without one `convolved` stands in, and the
    /// output's memory is not held.
    rectified: Tensor<4>,
}

impl Kept {
    /// Carries the output's `slope` back. Fills this layer's parts of the flat `gradient`, which
    /// must be zero there and have no clone. Returns that, then the slopes of the input and the
    /// shortcut; the input's includes `so_far`.
    pub fn backward(
        self,
        (weights, moments): (&Tensor<1>, &Moments),
        (slope, so_far): (Tensor<4>, Option<Tensor<4>>),
        gradient: Tensor<1>,
        wanted: Wanted,
    ) -> (Tensor<1>, [Option<Tensor<4>>; 2]) {
        let slopes = Slopes {
            output: slope.into_dispatch(),
            input: Maybe::of(so_far),
            weights: gradient.into_dispatch(),
        };
        let slopes = Dispatch::backward(
            operands(self.input, weights, moments.clone()),
            self.convolved.into_dispatch(),
            self.rectified.into_dispatch(),
            slopes,
            self.layer,
            wanted,
        );
        let shortcut = wanted.shortcut.then(|| Tensor::from_dispatch(slopes.output));
        (Tensor::from_dispatch(slopes.weights), [slopes.input.into_tensor(), shortcut])
    }
}
