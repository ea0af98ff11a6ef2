//! A model as named tensors, the way torchvision lays them out.

use std::collections::BTreeMap;

use super::architecture::{FAMILIES, VGG16};
use super::blueprint::{Blueprint, Slot};
use super::{Architecture, Model};
use crate::require;
use crate::{Error, Result};

/// A tensor on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis; empty for a single number.
    pub shape: Vec<usize>,
    /// The values, in row-major order.
    pub values: Vec<f32>,
}

/// Tensors by name.
pub type StateDict = BTreeMap<String, Array>;

const MEAN: &str = ".running_mean";
const VARIANCE: &str = ".running_var";
const COUNT: &str = ".num_batches_tracked";

impl Model {
    /// Every tensor of torchvision's `state_dict()` for this network.
    pub fn to_state_dict(&self) -> StateDict {
        let blueprint = Blueprint::of(&self.architecture);
        let count = Array { shape: Vec::new(), values: vec![self.batches_tracked as f32] };
        split(&blueprint.parameters, "", &self.weights)
            .chain(split(&blueprint.norms, MEAN, &self.means))
            .chain(split(&blueprint.norms, VARIANCE, &self.variances))
            .chain(blueprint.norms.iter().map(|it| (it.name.clone() + COUNT, count.clone())))
            .chain(cancelled_biases(&self.architecture, &blueprint).map(|(name, norm)| {
                (name, Array { shape: norm.shape.clone(), values: vec![0.0; norm.range.len()] })
            }))
            .collect()
    }

    /// Reads the architecture from the tensors, then requires exactly that network's tensors.
    /// The common CIFAR scripts' `linear` and `shortcut` stand for `fc` and `downsample`.
    pub fn from_state_dict(tensors: StateDict) -> Result<Self> {
        let rename = |(name, array): (String, Array)| match name.strip_prefix("linear.") {
            Some(part) => (format!("fc.{part}"), array),
            None => (name.replace(".shortcut.", ".downsample."), array),
        };
        let count = tensors.len();
        let mut tensors: StateDict = tensors.into_iter().map(rename).collect();
        require!(
            tensors.len() == count,
            "it has both `fc` and `linear`, or both `downsample` and `shortcut`"
        );
        let architecture = recognise(&tensors)?;
        let blueprint = Blueprint::of(&architecture);
        // Checkpoints from before PyTorch 0.4.1 have no counts.
        let mut batches_tracked = 0;
        for norm in &blueprint.norms {
            if let Some(count) = tensors.remove(&(norm.name.clone() + COUNT)) {
                batches_tracked = count.values.first().map_or(0, |&count| count as u64);
            }
        }
        let mut read = |slots: &[Slot], suffix: &str| {
            join(slots, suffix, &mut tensors)
                .map_err(|error| Error::Invalid(format!("read as a {architecture}, {error}")))
        };
        let mut model = Self {
            architecture,
            weights: read(&blueprint.parameters, "")?,
            means: read(&blueprint.norms, MEAN)?,
            variances: read(&blueprint.norms, VARIANCE)?,
            batches_tracked,
        };
        for (name, norm) in cancelled_biases(&architecture, &blueprint) {
            if tensors.contains_key(&name) {
                let biases = take(&mut tensors, &name, &norm.shape)?;
                let means = model.means[norm.range.clone()].iter_mut();
                means.zip(biases).for_each(|(mean, bias)| *mean -= bias);
            }
        }
        if let Some(name) = tensors.keys().next() {
            return Err(Error::Invalid(format!("`{name}` has no place in a {architecture}")));
        }
        require!(model.variances.iter().all(|&it| it >= 0.0), "a `running_var` is negative");
        Ok(model)
    }
}

/// The biases that torchvision gives VGG's convolutions, each with the batch norm that cancels it.
/// They are not trained here: they are saved as zeros, and read into the running means.
fn cancelled_biases<'a>(
    architecture: &Architecture,
    blueprint: &'a Blueprint,
) -> impl Iterator<Item = (String, &'a Slot)> + use<'a> {
    let blocks = if architecture.family == VGG16 { &blueprint.blocks[..] } else { &[] };
    blocks.iter().flat_map(|block| &block.branch).map(|unit| {
        let name = blueprint.parameters[unit.kernel].name.replace(".weight", ".bias");
        (name, &blueprint.norms[unit.norm])
    })
}

fn recognise(tensors: &StateDict) -> Result<Architecture> {
    let is_vgg = tensors.contains_key("features.0.weight");
    let [first, last] = if is_vgg {
        ["features.0.weight", "classifier.weight"]
    } else {
        ["conv1.weight", "fc.weight"]
    };
    let shape = |name: &str| match tensors.get(name) {
        Some(array) => Ok(array.shape.as_slice()),
        None => Err(Error::Invalid(format!(
            "there is no `{name}`, so this is not a ResNet under torchvision's names or the CIFAR scripts', nor a VGG-16 with one linear layer"
        ))),
    };
    let (stem, classifier) = (shape(first)?, shape(last)?);
    let (&[width, _, size, _], &[classes, _]) = (stem, classifier) else {
        return Err(Error::Invalid(format!(
            "`{first}` has shape {stem:?} and `{last}` {classifier:?}, but they need 4 and 2 axes"
        )));
    };
    if is_vgg {
        return Architecture::new(VGG16, width, classes);
    }
    let has = |prefix: String| {
        tensors.range(prefix.clone()..).next().is_some_and(|it| it.0.starts_with(&prefix))
    };
    let stages: Vec<usize> = (1..)
        .map(|stage: u32| {
            (0..).take_while(|block: &u32| has(format!("layer{stage}.{block}."))).count()
        })
        .take_while(|&blocks| blocks > 0)
        .collect();
    let bottleneck = has("layer1.0.conv3.".into());
    match FAMILIES
        .iter()
        .find(|&&it| it != VGG16 && it.stages == stages && it.bottleneck == bottleneck)
    {
        Some(&family) => Ok(Architecture {
            imagenet_stem: size == 7,
            // Only the narrow CIFAR ResNets were published without projections.
            padded_shortcuts: stages.len() == 3
                && width.is_multiple_of(2)
                && !tensors.keys().any(|name| name.contains(".downsample.")),
            ..Architecture::new(family, width, classes)?
        }),
        None => Err(Error::Invalid(format!(
            "no model of flatlab's has stages of {stages:?} {} blocks",
            if bottleneck { "bottleneck" } else { "basic" }
        ))),
    }
}

/// Cuts a flat buffer into tensors, named by their slots and `suffix`.
pub(crate) fn split<'a>(
    slots: &'a [Slot],
    suffix: &'a str,
    flat: &'a [f32],
) -> impl Iterator<Item = (String, Array)> + 'a {
    slots.iter().map(move |slot| {
        let array = Array { shape: slot.shape.clone(), values: flat[slot.range.clone()].to_vec() };
        (slot.name.clone() + suffix, array)
    })
}

/// The inverse of [`split`]; the tensors are removed from `tensors`.
pub(crate) fn join(slots: &[Slot], suffix: &str, tensors: &mut StateDict) -> Result<Vec<f32>> {
    let parts = slots.iter().map(|slot| take(tensors, &(slot.name.clone() + suffix), &slot.shape));
    Ok(parts.collect::<Result<Vec<_>>>()?.concat())
}

/// Removes the tensor `name`, which must have `shape` and finite values.
pub(crate) fn take(tensors: &mut StateDict, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let array =
        tensors.remove(name).ok_or_else(|| Error::Invalid(format!("`{name}` is missing")))?;
    require!(
        array.shape == shape && array.values.len() == shape.iter().product::<usize>(),
        "`{name}` has shape {:?}, but should have {shape:?}",
        array.shape
    );
    require!(array.values.iter().all(|it| it.is_finite()), "`{name}` holds NaN or infinity");
    Ok(array.values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_family_is_recognised_from_its_tensors() {
        for &family in FAMILIES {
            let mut model = Model::initial(Architecture::new(family, 3, 7).unwrap(), 1);
            model.batches_tracked = 5;
            assert_eq!(Model::from_state_dict(model.to_state_dict()).unwrap(), model);
        }
    }

    #[test]
    fn tensors_that_do_not_fit_are_refused_by_name() {
        let model = Model::initial(Architecture::new("resnet8".parse().unwrap(), 2, 3).unwrap(), 0);
        let refusal = |name: &str, replacement: Option<(&[usize], f32)>| {
            let mut tensors = model.to_state_dict();
            tensors.remove(name);
            if let Some((shape, value)) = replacement {
                let values = vec![value; shape.iter().product()];
                tensors.insert(name.into(), Array { shape: shape.to_vec(), values });
            }
            Model::from_state_dict(tensors).unwrap_err().to_string()
        };
        for (name, replacement, expected) in [
            ("conv1.weight", Some((&[2, 3, 5, 5][..], 0.0)), "should have [2, 3, 3, 3]"),
            ("linear.bias", Some((&[3][..], 0.0)), "both `fc` and `linear`"),
            ("conv1.weight", Some((&[2][..], 0.0)), "4 and 2 axes"),
            ("conv1.weight", None, "torchvision's names"),
            ("layer2.0.bn1.bias", None, "`layer2.0.bn1.bias` is missing"),
            ("fc.bias", Some((&[4][..], 0.0)), "`fc.bias` has shape [4], but should have [3]"),
            ("fc.bias", Some((&[3][..], f32::NAN)), "`fc.bias` holds NaN"),
            ("bn1.running_var", Some((&[2][..], -1.0)), "negative"),
            ("conv1.bias", Some((&[2][..], 0.0)), "`conv1.bias` has no place"),
            ("layer1.1.conv1.weight", Some((&[2][..], 0.0)), "stages of [2, 1, 1] basic blocks"),
        ] {
            let message = refusal(name, replacement);
            assert!(message.contains(expected), "{message}");
        }
    }
}
