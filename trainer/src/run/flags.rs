//! The flags that describe a run, and the defaults that fill their gaps.

use std::path::PathBuf;

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_shared::method::Method;
use flatlab_shared::network::{Architecture, Family};
use flatlab_shared::recipe::{Precision, Recipe, Schedule};

use super::NormalisationFlags;
use super::tracking::TrackingFlags;
use crate::data::DataFlags;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkFlags {
    /// resnet18, 34, 50, 101 or 152; the narrow resnet8, 20, 32, 44, 56 or 110; or vgg16 [default: resnet18]
    #[arg(long)]
    pub model: Option<Family>,
    /// The first stage's channels [default: 64, or 16 for the narrow models]
    #[arg(long, value_name = "N")]
    pub width: Option<usize>,
}

impl NetworkFlags {
    pub fn architecture(&self, classes: usize) -> Result<Architecture> {
        let family = self.model.unwrap_or_default();
        Ok(Architecture::new(family, self.width.unwrap_or(family.usual_width()), classes)?)
    }

    /// Refuses flags that contradict the weights given to `--init`.
    pub(super) fn check_against(&self, given: Architecture) -> Result<()> {
        if self.model.is_some_and(|it| it != given.family)
            || self.width.is_some_and(|it| it != given.width)
        {
            refuse!(
                "--init holds a {given}, which is not what --model and --width ask for\n  Leave those flags out."
            );
        }
        Ok(())
    }
}

#[derive(Clone, Default, clap::Args)]
pub struct TrainFlags {
    #[command(flatten)]
    pub data: DataFlags,
    #[command(flatten)]
    pub normalisation: NormalisationFlags,
    /// Crop at random, within 4 pixels, and mirror half the images
    #[arg(long)]
    pub augment: bool,
    /// The fraction of training labels to move to another class [default: 0]
    #[arg(long, value_name = "P")]
    pub label_noise: Option<f64>,
    /// Keep the data's own order in every epoch
    #[arg(long)]
    pub no_shuffle: bool,
    /// Train without this example, counted from 0; every other keeps its batch, crop and label
    #[arg(long, value_name = "I")]
    pub leave_out: Option<usize>,

    #[command(flatten)]
    pub network: NetworkFlags,
    /// Start from a run folder or a weights file (.safetensors, .pt, .pth)
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,

    #[command(flatten)]
    pub training: TrainingFlags,
    #[command(flatten)]
    pub tracking: TrackingFlags,
}

fn method_help() -> String {
    let names: Vec<&str> = Method::all().iter().map(|it| it.name()).collect();
    format!("A method or a control: {} [default: sgd]", names.join(", "))
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Training")]
pub struct TrainingFlags {
    #[arg(long, help = method_help())]
    pub method: Option<Method>,
    /// Passes over the data [default: 200; 100 for resnet50]
    #[arg(long, value_name = "N")]
    pub epochs: Option<usize>,
    /// Examples per step [default: 128]
    #[arg(long, value_name = "N")]
    pub batch_size: Option<usize>,
    /// The first epoch's learning rate [default: 0.1]
    #[arg(long)]
    pub lr: Option<f64>,
    /// Momentum, as in torch.optim.SGD [default: 0.9]
    #[arg(long)]
    pub momentum: Option<f64>,
    /// Weight decay on every parameter [default: 0.0005]
    #[arg(long, value_name = "DECAY")]
    pub weight_decay: Option<f64>,
    /// cosine, constant or step [default: cosine]
    #[arg(long)]
    pub schedule: Option<Schedule>,
    /// FSFP: the weight of R_flat in the loss [default: 0.5]
    #[arg(long)]
    pub lambda: Option<f64>,
    /// FSFP: the standard deviation of the noise on the logits [default: 0.1]
    #[arg(long)]
    pub noise: Option<f64>,
    /// FSFP: noise draws per step [default: 20]
    #[arg(long, value_name = "N")]
    pub trials: Option<usize>,
    /// SAM and ASAM: the radius [default: 0.05 for sam; for asam 1, or 0.5 with up to 10 classes]
    #[arg(long)]
    pub rho: Option<f64>,
    /// f32 or mixed [default: mixed on a GPU, else f32; a resumed run keeps its own]
    #[arg(long)]
    pub precision: Option<Precision>,
}

/// Whether `setting` is one that other methods read, and `method` does not.
pub fn is_ignored(method: Method, setting: &str) -> bool {
    let reads = |method: &Method| method.settings().contains(&setting);
    !reads(&method) && Method::all().iter().any(reads)
}

impl TrainFlags {
    pub fn method(&self) -> Result<Method> {
        Ok(self.training.method.map_or_else(|| "sgd".parse(), Ok)?)
    }

    /// Refuses what makes no sense on any data.
    pub fn check(&self) -> Result<()> {
        self.recipe(self.network.architecture(2)?, 0).map(drop)
    }

    /// The checked recipe. Its precision is left to the caller, who knows the device.
    pub(super) fn recipe(&self, architecture: Architecture, seed: u64) -> Result<Recipe> {
        let flags = &self.training;
        let mut recipe = self.method()?.recipe(architecture.classes);
        let usual_epochs = architecture.family.usual_epochs(recipe.epochs);
        recipe.seed = seed;
        recipe.epochs = flags.epochs.unwrap_or(usual_epochs);
        recipe.batch_size = flags.batch_size.unwrap_or(recipe.batch_size);
        recipe.lr = flags.lr.unwrap_or(recipe.lr);
        recipe.momentum = flags.momentum.unwrap_or(recipe.momentum);
        recipe.weight_decay = flags.weight_decay.unwrap_or(recipe.weight_decay);
        recipe.schedule = flags.schedule.unwrap_or(recipe.schedule);
        recipe.lambda = flags.lambda.unwrap_or(recipe.lambda);
        recipe.noise = flags.noise.unwrap_or(recipe.noise);
        recipe.trials = flags.trials.unwrap_or(recipe.trials);
        recipe.rho = flags.rho.unwrap_or(recipe.rho);
        recipe.label_noise = self.label_noise.unwrap_or(recipe.label_noise);
        recipe.augment = self.augment;
        recipe.shuffle = !self.no_shuffle;
        recipe.leave_out = self.leave_out;
        recipe.check()?;
        Ok(recipe)
    }

    /// The flags that were given but mean nothing to the method.
    pub(super) fn unused(&self) -> Result<Vec<&'static str>> {
        let TrainingFlags { lambda, noise, trials, rho, .. } = self.training;
        let given = [
            ("lambda", lambda.is_some()),
            ("noise", noise.is_some()),
            ("trials", trials.is_some()),
            ("rho", rho.is_some()),
        ];
        let used = self.method()?.settings();
        Ok(given
            .into_iter()
            .filter(|(name, given)| *given && !used.contains(name))
            .map(|it| it.0)
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use flatlab_results::stored::config::FORMAT_1_METHODS;

    use super::*;

    #[test]
    fn format_1_knows_which_settings_each_of_its_methods_reads() {
        for (name, settings) in FORMAT_1_METHODS {
            assert_eq!(name.parse::<Method>().unwrap().settings(), settings, "{name}");
        }
    }
}
