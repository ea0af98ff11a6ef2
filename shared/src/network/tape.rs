//! The backward pass: each operation of a forward pass leaves a note of how to carry a slope back.
//!
//! burn's own differentiation would keep one gradient for each parameter, to be joined afterwards,
//! and would add a block's two slopes in a pass of its own.

use burn::tensor::Tensor;
use flatlab_kernels::passes::Moments;

/// A feature map, and the operation on the tape that made it, if any did.
#[derive(Clone)]
pub(super) struct Value {
    pub(super) tensor: Tensor<4>,
    pub(super) origin: Option<usize>,
}

/// What an operation's way back may use.
pub(super) struct Sweep {
    pub(super) weights: Tensor<1>,
    pub(super) moments: Moments,
    /// For each operation, the sum so far of the slopes of what it made.
    slopes: Vec<Option<Tensor<4>>>,
}

impl Sweep {
    pub(super) fn take(&mut self, origin: Option<usize>) -> Option<Tensor<4>> {
        self.slopes[origin?].take()
    }

    pub(super) fn add(&mut self, origin: Option<usize>, slope: Option<Tensor<4>>) {
        if let Some((origin, slope)) = origin.zip(slope) {
            let so_far = self.slopes[origin].take();
            self.slopes[origin] = Some(so_far.into_iter().fold(slope, Tensor::add));
        }
    }
}

/// Is given the slope of an operation's result and the flat gradient, and returns the latter.
type WayBack = Box<dyn FnOnce(&mut Sweep, Tensor<4>, Tensor<1>) -> Tensor<1>>;

/// `None` in a pass that will not be differentiated.
pub(super) struct Tape(Option<Vec<WayBack>>);

impl Tape {
    pub(super) fn new(records: bool) -> Self {
        Self(records.then(Vec::new))
    }

    pub(super) fn records(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn record(
        &mut self,
        tensor: Tensor<4>,
        back: impl FnOnce(&mut Sweep, Tensor<4>, Tensor<1>) -> Tensor<1> + 'static,
    ) -> Value {
        let origin = self.0.as_mut().map(|operations| {
            operations.push(Box::new(back));
            operations.len() - 1
        });
        Value { tensor, origin }
    }

    /// An operation with one input and no parameters: `back` maps its result's slope to the input's.
    pub(super) fn record_map(
        &mut self,
        input: &Value,
        tensor: Tensor<4>,
        back: impl FnOnce(Tensor<4>) -> Tensor<4> + 'static,
    ) -> Value {
        let origin = input.origin;
        self.record(tensor, move |sweep, slope, gradient| {
            sweep.add(origin, Some(back(slope)));
            gradient
        })
    }

    /// The flat gradient, given the `slope` of the last operation's result.
    pub(super) fn backward(
        self,
        weights: Tensor<1>,
        moments: Moments,
        slope: Tensor<4>,
    ) -> Tensor<1> {
        let operations = self.0.expect("the pass was recorded");
        // Every parameter belongs to one operation, which fills its part.
        let mut gradient = Tensor::zeros(weights.dims(), &weights.device());
        let mut sweep = Sweep { weights, moments, slopes: vec![None; operations.len()] };
        sweep.add(Some(operations.len() - 1), Some(slope));
        for (origin, back) in operations.into_iter().enumerate().rev() {
            let slope = sweep.take(Some(origin)).expect("every result reaches the logits");
            gradient = back(&mut sweep, slope, gradient);
        }
        gradient
    }
}
