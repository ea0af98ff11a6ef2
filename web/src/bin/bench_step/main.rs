//! One ResNet-8 and one batch, for `scripts/bench_browser_step.py` to time. It is no part of the site.

mod stock;

use flatlab_kernels::image::{IMAGE_BYTES, SIDE};
use flatlab_shared::data::{DeviceImages, Images, Normalisation};
use flatlab_shared::network::{Architecture, Array, Model, StateDict};
use flatlab_shared::recipe::{Recipe, Schedule};
use flatlab_shared::training::Trainer;
use stock::Stock;
use wasm_bindgen::prelude::*;

const CLASSES: usize = 10;
const MEAN: f64 = 0.5;
const STD: f64 = 0.25;

/// The same training twice over, and all that a third contender needs to repeat it.
#[wasm_bindgen]
pub struct Benchmark {
    /// The initial weights, with the `images`, the one-hot `targets`, and the `optimiser`'s
    /// learning rate, momentum and weight decay.
    start: StateDict,
    trainer: Trainer,
    stock: Stock,
}

#[wasm_bindgen]
impl Benchmark {
    /// The batch is the images in `pixels`.
    #[wasm_bindgen(constructor)]
    pub fn new(width: usize, pixels: Vec<u8>) -> Result<Self, JsError> {
        let count = pixels.len() / IMAGE_BYTES;
        let mut recipe = Recipe::default();
        (recipe.batch_size, recipe.shuffle) = (count, false);
        // Small steps keep rounding from parting the contenders' losses.
        (recipe.lr, recipe.schedule) = (0.01, Schedule::Constant);
        let model = Model::initial(Architecture::new("resnet8".parse()?, width, CLASSES)?, 0);

        let labels: Vec<u32> = (0..CLASSES as u32).cycle().take(count).collect();
        let inputs = pixels.iter().map(|&it| (f64::from(it) / 255.0 - MEAN) / STD);
        let one_hot = |&label: &u32| (0..CLASSES as u32).map(move |it| f64::from(it == label));
        let optimiser = vec![recipe.lr, recipe.momentum, recipe.weight_decay];
        let mut start = model.to_state_dict();
        for (name, shape, values) in [
            ("images", vec![count, 3, SIDE, SIDE], inputs.collect()),
            ("targets", vec![count, CLASSES], labels.iter().flat_map(one_hot).collect()),
            ("optimiser", vec![optimiser.len()], optimiser),
        ] {
            let values = values.into_iter().map(|it: f64| it as f32).collect();
            start.insert(name.into(), Array { shape, values });
        }

        let (device, normalisation) =
            (flatlab_kernels::device::cpu(), Normalisation { mean: [MEAN; 3], std: [STD; 3] });
        let images =
            DeviceImages::new(Images::new(pixels, labels, CLASSES)?, &normalisation, &device);
        Ok(Self {
            trainer: Trainer::new(&recipe, &model, images)?,
            stock: Stock::new(&start, &recipe, &device),
            start,
        })
    }

    /// The step that the lessons take.
    pub fn step(&mut self) {
        self.trainer.step();
    }

    /// The loss that the latest [`step`](Self::step) met.
    pub async fn loss(&self) -> Result<Option<f64>, JsError> {
        Ok(self.trainer.snapshot().await?.figures().get("train_loss").copied())
    }

    /// The same step in burn's own operations. Returns the loss that it met.
    pub fn stock_step(&mut self) -> f32 {
        self.stock.step()
    }

    /// The names of the starting tensors.
    pub fn names(&self) -> Vec<String> {
        self.start.keys().cloned().collect()
    }

    /// In PyTorch's layout.
    pub fn shape(&self, name: &str) -> Option<Vec<usize>> {
        Some(self.start.get(name)?.shape.clone())
    }

    /// In row-major order.
    pub fn values(&self, name: &str) -> Option<Vec<f32>> {
        Some(self.start.get(name)?.values.clone())
    }
}

fn main() {
    console_error_panic_hook::set_once();
}
