//! How a weights file was read, and on what grounds: what stands beside a result.

use std::fmt;
use std::path::Path;

use flatlab_results::stored::config::Config;
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::Structure;
use serde::{Deserialize, Serialize};

use crate::weights::listed;

/// How a weights file was read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    /// The network, in words.
    pub model: String,
    /// How its layers are joined.
    pub structure: Structure,
    /// The pixels along a side of its inputs.
    pub image_size: usize,
    /// How pixels become inputs.
    #[serde(flatten)]
    pub normalisation: Normalisation,
    /// Whose constants those are, if they are common ones.
    pub constants: Option<String>,
    /// The grounds for all that.
    pub basis: Basis,
    /// Absent if it was not checked.
    pub misfit: Option<Misfit>,
    /// The flags of each other reading that fits as well.
    pub also_fit: Vec<String>,
    /// The network's key, in a file of several.
    pub network: Option<String>,
    /// The keys of the tensors that were left out.
    pub left_out: Vec<String>,
}

/// The grounds for a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// Batch norm's running statistics fit it.
    Statistics,
    /// flatlab wrote the file, and recorded it.
    Recorded,
    /// The user stated it, and asked for no check.
    Unchecked,
    /// The statistics have hardly left their initial values.
    Untrained,
    /// The network has no batch norm, and no other common reading has a far lower loss.
    Loss,
    /// It has no batch norm, and its training loss cannot be taken.
    Assumed,
    /// Training starts from it, though the statistics are not those of these images.
    OtherData,
}

/// How far a reading is from the statistics.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Misfit {
    /// At the first batch norm.
    pub input: f64,
    /// The mean over the others.
    pub later: f64,
}

impl Reading {
    /// That of the weights file from which the run in `folder` began, if it began from one.
    pub fn of_run(folder: &Path) -> Option<Self> {
        Config::read(folder).ok()??.init_reading?.try_into().ok()
    }
}

/// One number for each channel, as `--mean` takes them.
pub(super) fn triple(values: [f64; 3]) -> String {
    let rounded = values.map(|value| format!("{value:.4}").parse().unwrap_or(value).to_string());
    if rounded.iter().all(|it| *it == rounded[0]) { rounded[0].clone() } else { rounded.join(",") }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "misfit {:.2} at the first layer, {:.2} after it", self.input, self.later)
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { model, image_size: side, normalisation, .. } = self;
        let network = self.network.as_ref().map_or("the weights".into(), |key| format!("`{key}`"));
        let [mean, std] = [normalisation.mean, normalisation.std].map(triple);
        let whose = self.constants.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        writeln!(f, "Read {network} as a {model}.")?;
        writeln!(
            f,
            "Images: {side} × {side} pixels. Normalisation: mean {mean}, std {std}{whose}."
        )?;
        f.write_str(match self.basis {
            Basis::Statistics => "Batch norm's running statistics fit this reading",
            Basis::Recorded => "flatlab recorded this reading when it wrote the weights",
            Basis::Unchecked => "This reading is not checked, because of --unchecked",
            Basis::Untrained => {
                "This reading cannot be checked: batch norm's statistics have hardly left their initial values"
            }
            Basis::Loss => {
                "No other common reading has a far lower loss on the training images. Without batch norm, nothing more can be checked"
            }
            Basis::Assumed => "This reading cannot be checked: there is no batch norm, and no training loss to go by",
            Basis::OtherData => {
                "Batch norm's running statistics do not confirm this reading, as is usual for a model of other data"
            }
        })?;
        self.misfit.iter().try_for_each(|misfit| write!(f, " ({misfit})"))?;
        f.write_str(".")?;
        self.also_fit.iter().try_for_each(|flags| write!(f, "\nThey fit as well with {flags}."))?;
        if !self.left_out.is_empty() {
            write!(f, "\nLeft out: {}.", listed(self.left_out.iter().map(String::as_str)))?;
        }
        Ok(())
    }
}
