//! Between a model and the named tensors of PyTorch's `state_dict()`.

use flatlab_kernels::layer::{ConvBn, Stages};

use super::architecture::Architecture;
use super::definition::{Registered, Spec};
use super::families::{Family, NETWORKS};
use super::graph::Op;
use super::layout::{Slot, join, split, take};
use super::model::Model;
use super::state_dict::{Array, StateDict};
use super::structure::Structure;
use crate::{Error, Result, require};

const MEAN: &str = ".running_mean";
const VARIANCE: &str = ".running_var";
const COUNT: &str = ".num_batches_tracked";

impl Model {
    /// Every tensor of torchvision's `state_dict()` for this network.
    pub fn to_state_dict(&self) -> StateDict {
        let graph = self.architecture.graph();
        let count = Array { shape: Vec::new(), values: vec![self.batches_tracked as f32] };
        split(&graph.parameters, "", &self.weights)
            .chain(split(&graph.norms, MEAN, &self.means))
            .chain(split(&graph.norms, VARIANCE, &self.variances))
            .chain(graph.norms.iter().map(|it| (it.name.clone() + COUNT, count.clone())))
            .chain(split(&graph.cancelled_biases, "", &vec![0.0; graph.norm_channels()]))
            .collect()
    }

    /// Reads the architecture from the tensors, then requires exactly that network's tensors.
    /// It has the usual structure for them.
    pub fn from_state_dict(tensors: StateDict) -> Result<Self> {
        let (model, rest) = Self::among(tensors)?;
        match rest.keys().next() {
            Some(name) => {
                Err(Error::Invalid(format!("`{name}` has no place in a {}", model.architecture)))
            }
            None => Ok(model),
        }
    }

    /// The same, but that the tensors which have no place in the network are returned.
    pub fn among(tensors: StateDict) -> Result<(Self, StateDict)> {
        let claimant = NETWORKS.iter().rfind(|network| network.claims(&tensors));
        let network = *claimant.unwrap_or(&NETWORKS[0]);
        let tensors = network.rename(tensors)?;
        Self::read_as(recognise(network, &tensors)?, tensors)
    }

    /// The same, where the `architecture` is known.
    pub(crate) fn read_as(
        architecture: Architecture,
        mut tensors: StateDict,
    ) -> Result<(Self, StateDict)> {
        let graph = architecture.graph();
        // Checkpoints from before PyTorch 0.4.1 have no counts.
        let mut batches_tracked = 0;
        for norm in &graph.norms {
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
            weights: read(&graph.parameters, "")?,
            means: read(&graph.norms, MEAN)?,
            variances: read(&graph.norms, VARIANCE)?,
            batches_tracked,
        };
        // A convolution's bias only shifts the mean that the batch norm after it takes away.
        for node in &graph.nodes {
            let Op::ConvBn(layer @ ConvBn { stages: Stages::ConvNorm, .. }) = node.op else {
                continue;
            };
            let kernel = graph.parameters.iter().find(|slot| slot.range.start == layer.kernel);
            let name = kernel.expect("each kernel has a slot").name.replace(".weight", ".bias");
            if tensors.contains_key(&name) {
                let biases = take(&mut tensors, &name, &[layer.geometry.outputs])?;
                let means = &mut model.means[layer.channels_from(layer.channel)];
                means.iter_mut().zip(biases).for_each(|(mean, bias)| *mean -= bias);
            }
        }
        require!(model.variances.iter().all(|&it| it >= 0.0), "a `running_var` is negative");
        Ok((model, tensors))
    }
}

fn recognise(network: &'static dyn Registered, tensors: &StateDict) -> Result<Architecture> {
    let shape = |name: &str| match tensors.get(name) {
        Some(array) => Ok(array.shape.as_slice()),
        None => {
            let known: Vec<&str> = NETWORKS.iter().map(|it| it.weights_help()).collect();
            let known = known.join(", nor ");
            Err(Error::Invalid(format!(
                "there is no `{name}`, so this is not {known}\n  In Python, `flatlab.sharpness` measures any model."
            )))
        }
    };
    let [first, last] = network.end_tensors();
    let (stem, classifier) = (shape(first)?, shape(last)?);
    let (&[width, _, _, _], &[classes, _]) = (stem, classifier) else {
        return Err(Error::Invalid(format!(
            "`{first}` has shape {stem:?} and `{last}` {classifier:?}, but they need 4 and 2 axes"
        )));
    };
    let (size, structure) = (network.sizes()[0], Structure::default());
    let spec = Spec { size, width, classes, variations: &[], structure };
    let Spec { size, width, classes, variations, .. } = network.recognise(tensors, spec)?;
    let mut architecture = Architecture::new(Family::new(network, size), width, classes)?;
    architecture.variations = variations;
    Ok(architecture)
}

/// For each network among the tensors of these `names`, the prefix that it lies under: `module.`,
/// `state_dict.`, or none.
pub fn network_prefixes<'a>(names: &[&'a str]) -> Vec<&'a str> {
    let prefixes = |name: &&'a str| NETWORKS.iter().find_map(|it| it.wrapper_prefix(name));
    names.iter().filter_map(prefixes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_family_is_recognised_from_its_tensors() {
        for family in Family::all() {
            let mut model = Model::initial(Architecture::new(family, 3, 7).unwrap(), 1);
            model.batches_tracked = if model.has_batch_norm() { 5 } else { 0 };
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
            ("relu.weight", Some((&[2][..], 0.0)), "`relu.weight` has no place"),
            ("layer1.1.conv1.weight", Some((&[2][..], 0.0)), "stages of [2, 1, 1] basic blocks"),
        ] {
            let message = refusal(name, replacement);
            assert!(message.contains(expected), "{message}");
        }
    }
}
