//! A user's weights file: safetensors, or a PyTorch checkpoint.

mod file;
mod selection;

use std::path::Path;

use anyhow::{Result, bail};
use flatlab_results::refusal::OrRefuse;
use flatlab_results::stored::weights::{Record, digest};
use flatlab_shared::network::Model;

use file::TensorFile;
pub use selection::Selection;
pub(crate) use selection::listed;
use selection::{Sorted, covering, key, networks};

/// A network from a file.
pub(crate) struct Weights {
    /// With the usual structure for its tensors.
    pub(crate) model: Model,
    pub(crate) contents: Contents,
}

/// What else a weights file holds.
#[derive(Default)]
pub(crate) struct Contents {
    /// How the network is read, if flatlab wrote the file.
    pub(crate) record: Option<Record>,
    /// The network's key, if there are others.
    pub(crate) network: Option<String>,
    /// The keys of the tensors that were left out.
    pub(crate) left_out: Vec<String>,
}

/// The only network in a file, with the usual structure for its tensors.
pub fn read_model(path: &Path) -> Result<Model> {
    Ok(read(path, &Selection::default())?.model)
}

/// The network that `selection` chooses. A tensor that may belong to its forward pass, and has no
/// place there, is refused.
pub(crate) fn read(path: &Path, selection: &Selection) -> Result<Weights> {
    let read = || -> Result<Weights> {
        let file = TensorFile::open(path)?;
        let names = file.names()?;
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let networks = networks(&names);
        let prefix = selection.choose(&networks)?;
        let Sorted { mut inside, left_out, mut strays } = selection.sort(&names, &networks, prefix);
        let (model, rest) = Model::among(file.read(prefix, &inside)?)?;
        let rest: Vec<String> = rest.keys().map(|name| format!("{prefix}{name}")).collect();
        inside.retain(|name| rest.binary_search_by(|it| it.as_str().cmp(name)).is_err());
        strays.extend(rest.iter().map(String::as_str));
        if !strays.is_empty() {
            let keys = covering(&strays, &inside);
            bail!(
                "a {} has no place for {}, which may be part of the forward pass\n  \
                 To use the network alone, add --drop-tensors {}",
                model.architecture(),
                listed(strays.into_iter()),
                shlex::try_quote(&keys.join(","))?
            );
        }
        let contents = Contents {
            record: file.record()?,
            network: (networks.len() > 1).then(|| key(prefix).into()),
            left_out: covering(&left_out, &inside).into_iter().map(Into::into).collect(),
        };
        Ok(Weights { model, contents })
    };
    read().or_refuse(|| format!("cannot use {}", path.display()))
}

/// Whichever network in a file has that [`digest`].
pub(crate) fn find(path: &Path, wanted: &str) -> Option<Model> {
    let file = TensorFile::open(path).ok()?;
    let names = file.names().ok()?;
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let networks = networks(&names);
    networks.iter().find_map(|prefix| {
        let inside = Selection::default().sort(&names, &networks, prefix).inside;
        let (model, _) = Model::among(file.read(prefix, &inside).ok()?).ok()?;
        (digest(&model.to_state_dict()) == wanted).then_some(model)
    })
}
