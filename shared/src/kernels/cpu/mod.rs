//! The CPU twins of convolution and batch norm, in f32, on every core.
//!
//! Work is divided by the tensors' shapes alone, and partial sums are added in a fixed order, so the
//! number of threads changes no bit of any result.

mod convolution;
mod matrix;
mod norm;
mod norm_gradient;

use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, ExtensionType, Flex, TensorMetadata, backend_extension};
use burn::tensor::{Shape, TensorData};

use super::convolution::{Convolve, output_shape};
use convolution::Convolution;
use norm::Norm;

/// An `Option` that can cross burn's dispatch.
#[derive(ExtensionType)]
pub(super) enum Shortcut<B: Backend> {
    Absent,
    Added(FloatTensor<B>),
}

impl<B: Backend> Shortcut<B> {
    pub(super) fn of(tensor: Option<FloatTensor<B>>) -> Self {
        tensor.map_or(Self::Absent, Self::Added)
    }

    fn tensor(&self) -> Option<&FloatTensor<B>> {
        match self {
            Self::Absent => None,
            Self::Added(tensor) => Some(tensor),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Options {
    pub(super) rectify: bool,
    /// Whether the mean and variance are the input's own, and so move with it, or are constants.
    pub(super) own_moments: bool,
}

#[backend_extension(Flex, Autodiff)]
pub(super) trait Normalise: Backend {
    /// Each channel's mean and biased variance, which carry no gradient of their own.
    fn moments(input: FloatTensor<Self>) -> (FloatTensor<Self>, FloatTensor<Self>);

    fn normalise(
        input: FloatTensor<Self>,
        weight: FloatTensor<Self>,
        bias: FloatTensor<Self>,
        mean: FloatTensor<Self>,
        variance: FloatTensor<Self>,
        #[extension_type] shortcut: Shortcut<Self>,
        options: Options,
    ) -> FloatTensor<Self>;
}

impl Convolve for Flex {
    fn convolve(input: FlexTensor, kernel: FlexTensor, stride: usize) -> FlexTensor {
        let (convolution, shape) = (
            Convolution::of(&input, &kernel, stride),
            output_shape(&input.shape(), &kernel.shape(), &stride),
        );
        tensor(convolution.forward(&Dense::of(&input), &Dense::of(&kernel)), shape)
    }

    fn input_gradient(
        input: FlexTensor,
        kernel: FlexTensor,
        slope: FlexTensor,
        stride: usize,
    ) -> FlexTensor {
        let convolution = Convolution::of(&input, &kernel, stride);
        tensor(convolution.input_gradient(&Dense::of(&kernel), &Dense::of(&slope)), input.shape())
    }

    fn kernel_gradient(
        input: FlexTensor,
        kernel: FlexTensor,
        slope: FlexTensor,
        stride: usize,
    ) -> FlexTensor {
        let convolution = Convolution::of(&input, &kernel, stride);
        tensor(convolution.kernel_gradient(&Dense::of(&input), &Dense::of(&slope)), kernel.shape())
    }
}

impl Normalise for Flex {
    fn moments(input: FlexTensor) -> (FlexTensor, FlexTensor) {
        let input = Dense::of(&input);
        let [.., channels] = input.dims::<4>();
        norm::moments(&input, channels).map(|it| tensor(it, [channels])).into()
    }

    fn normalise(
        input: FlexTensor,
        weight: FlexTensor,
        bias: FlexTensor,
        mean: FlexTensor,
        variance: FlexTensor,
        shortcut: Shortcut<Self>,
        options: Options,
    ) -> FlexTensor {
        let [input, weight, bias, mean, variance] =
            [&input, &weight, &bias, &mean, &variance].map(Dense::of);
        let shortcut = shortcut.tensor().map(Dense::of);
        let output = Norm::new(&weight, &mean, &variance).forward(
            &input,
            &bias,
            shortcut.as_deref(),
            options.rectify,
        );
        tensor(output, input.dims::<4>())
    }
}

fn tensor(values: Vec<f32>, shape: impl Into<Shape>) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}

/// A tensor's values in row-major order, copied only if they are not stored so.
#[derive(Clone, Debug)]
struct Dense(FlexTensor);

impl Dense {
    fn of(tensor: &FlexTensor) -> Self {
        Self(if tensor.as_slice::<f32>().is_some() {
            tensor.clone()
        } else {
            tensor.to_contiguous()
        })
    }

    fn dims<const D: usize>(&self) -> [usize; D] {
        self.0.layout().shape().dims()
    }
}

impl std::ops::Deref for Dense {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("the tensor is contiguous f32")
    }
}
