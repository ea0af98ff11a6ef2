//! Which of a file's tensors are the network's, going by their names.

use anyhow::{Result, bail};
use flatlab_shared::network::network_prefixes;
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;

/// A group of fewer tensors, such as a head with a `conv1` of its own, is no second network.
const LEAST_TENSORS: usize = 20;
/// Words in the names of what training loops save beside a network.
const BOOKKEEPING: &str = "acc accuracy averaged callbacks epoch error history iter iteration loops lr \
     metric metrics opt optim optimiser optimizer prec random rng scheduler score seed step steps top";
/// More of them, which may have a `weight` and yet be no layer.
const LOSSES: &str = "criterion loss losses";
/// The buffers that the profiler `thop` leaves in every module.
const COUNTERS: [&str; 2] = ["total_ops", "total_params"];

settings! {
    /// Which tensors of a weights file to use.
    #[derive(Clone, Debug)]
    pub struct Selection under "Weights file" {
        /// Which network, if the file holds several
        network: Option<String> = None, placeholder("KEY");
        /// Leave out these tensors, or all those under these names
        drop_tensors: Vec<String> = Vec::new(), placeholder("A,B");
    }
}

/// A file's tensors, sorted by what becomes of them.
#[derive(Default)]
pub(super) struct Sorted<'a> {
    /// Those under the network's prefix.
    pub(super) inside: Vec<&'a str>,
    /// Those that were to be dropped, or play no part in a forward pass.
    pub(super) left_out: Vec<&'a str>,
    /// Those that may play one.
    pub(super) strays: Vec<&'a str>,
}

/// The prefix of each network among `names`. There is always one.
pub(super) fn networks<'a>(names: &[&'a str]) -> Vec<&'a str> {
    let mut prefixes = network_prefixes(names);
    let first = prefixes.first().copied().unwrap_or_default();
    // The names are in order, so those under a prefix lie together.
    prefixes.retain(|prefix| {
        let last = names.get(names.partition_point(|name| name < prefix) + LEAST_TENSORS - 1);
        last.is_some_and(|name| name.starts_with(prefix))
    });
    if prefixes.is_empty() { vec![first] } else { prefixes }
}

/// How `--network` names the one under `prefix`.
pub(super) fn key(prefix: &str) -> &str {
    if prefix.is_empty() { "." } else { prefix.strip_suffix('.').unwrap_or(prefix) }
}

fn is_under(name: &str, key: &str) -> bool {
    let rest = name.strip_prefix(key.strip_suffix('.').unwrap_or(key));
    name == key || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Whether `name` is that of such a thing, going by where it parts from the network's `prefix`.
fn is_bookkeeping(name: &str, prefix: &str) -> bool {
    let shared = name.split('.').zip(prefix.split('.')).take_while(|(a, b)| a == b).count();
    let parts: Vec<String> = name.split('.').skip(shared).map(str::to_lowercase).collect();
    let has_any = |listed: &str| {
        let mut words =
            parts.iter().flat_map(|it| it.split(|letter: char| !letter.is_alphabetic()));
        words.any(|word| listed.split(' ').any(|it| it == word))
    };
    match name.ends_with("weight") || name.ends_with("bias") {
        true => has_any(LOSSES),
        // An optimiser's state dict has its tensors under `state`, whatever it is saved as.
        false => has_any(LOSSES) || has_any(BOOKKEEPING) || parts.iter().any(|it| it == "state"),
    }
}

impl Selection {
    /// The one of `networks` that is meant.
    pub(super) fn choose<'a>(&self, networks: &[&'a str]) -> Result<&'a str> {
        let named = |fits: fn(&str, &str) -> bool| -> Vec<&'a str> {
            let is_named = |it: &&str| self.network.as_ref().is_none_or(|name| fits(key(it), name));
            networks.iter().copied().filter(is_named).collect()
        };
        let keys = || listed(networks.iter().map(|prefix| key(prefix)));
        match (&named(|key, name| key == name)[..], &named(is_under)[..], &self.network) {
            (&[only], ..) | (_, &[only], _) => Ok(only),
            (_, [], Some(name)) => {
                bail!("it has no network under `{name}`\n  --network takes {}.", keys())
            }
            _ => bail!("it holds several networks: {}\n  Choose one with --network.", keys()),
        }
    }

    /// Sorts `names` for the network under `prefix`. Those of the other `networks` go nowhere.
    pub(super) fn sort<'a>(
        &self,
        names: &[&'a str],
        networks: &[&str],
        prefix: &str,
    ) -> Sorted<'a> {
        let mut sorted = Sorted::default();
        for &name in names {
            let owner =
                networks.iter().filter(|it| name.starts_with(*it)).max_by_key(|it| it.len());
            let is_dropped = self.drop_tensors.iter().any(|key| is_under(name, key))
                || COUNTERS.iter().any(|counter| name.ends_with(counter));
            // A network at the top of its file shares the place with all the rest.
            let is_beside = owner.is_none_or(|it| it.is_empty() && !name.starts_with("layer"));
            let list = match owner {
                Some(&owner) if owner != prefix => continue,
                _ if is_dropped || (is_beside && is_bookkeeping(name, prefix)) => {
                    &mut sorted.left_out
                }
                Some(_) => &mut sorted.inside,
                None => &mut sorted.strays,
            };
            list.push(name);
        }
        sorted
    }
}

/// The first few of `names`, quoted.
pub(crate) fn listed<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 6;
    let more = names.len().saturating_sub(SHOWN);
    let shown: Vec<String> = names.take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// The shortest keys that cover `names`, and none of the `kept`, which are in order.
pub(super) fn covering<'a>(names: &[&'a str], kept: &[&str]) -> Vec<&'a str> {
    let is_free = |key: &&str| {
        let under = format!("{key}.");
        let next = kept.get(kept.partition_point(|name| **name < *under));
        kept.binary_search(key).is_err() && next.is_none_or(|name| !name.starts_with(&under))
    };
    let shortest = |&name: &&'a str| {
        name.match_indices('.').map(|(end, _)| &name[..end]).find(is_free).unwrap_or(name)
    };
    let mut keys: Vec<&str> = names.iter().map(shortest).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
