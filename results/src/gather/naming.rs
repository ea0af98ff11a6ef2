//! Sets runs from anywhere among each other, so that no mean ever spans different settings.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::data::SIDE;
use flatlab_shared::network::Structure;
use flatlab_shared::recipe::Recipe;
use flatlab_shared::setting::Declared;

use super::discovered::{DiscoveredRun, LEAVE_ONE_OUT};
use crate::runs::{Run, Status, VALIDATION};

/// Runs that differ in these answer different questions, unless one study varies them on purpose.
const GROUPING: [&str; 7] =
    ["data", "train-limit", "test-limit", VALIDATION, IMAGE_SIZE, "model", "width"];
const IMAGE_SIZE: &str = "image-size";
const SAM_BATCH: &str = "sam-batch";
const DIGEST: &str = "data-digest";

pub(crate) fn arrange(discovered: &mut Vec<DiscoveredRun>, notes: &mut Vec<String>) {
    state_omitted(discovered);
    name_data(discovered);
    join_leave_one_out(discovered);
    for key in GROUPING {
        let studies: BTreeSet<usize> = discovered.iter().filter_map(|it| it.study).collect();
        let varies_in = |study| varies(discovered.iter().filter(|it| it.study == Some(study)), key);
        if varies(discovered.iter(), key) && !studies.into_iter().any(varies_in) {
            for DiscoveredRun { run, .. } in discovered.iter_mut() {
                let value = setting(run, key);
                run.group.extend(value.map(|it| (key.into(), it)));
            }
        }
    }
    split_arms(discovered);
    drop_copies(discovered, notes);
}

/// Where some runs have a setting that files omit at its default, the others get that default.
fn state_omitted(discovered: &mut [DiscoveredRun]) {
    let side = SIDE.to_string();
    let others = [[VALIDATION, "0"], [IMAGE_SIZE, &side], [SAM_BATCH, ""]];
    for [key, default] in Recipe::OMITTED.into_iter().chain(others) {
        if !discovered.iter().any(|it| it.run.settings.contains_key(key)) {
            continue;
        }
        for DiscoveredRun { run: Run { settings, .. }, .. } in discovered.iter_mut() {
            // A run that cannot be read has no settings at all.
            let Some(batch_size) = settings.get("batch-size").cloned() else { continue };
            if key != SAM_BATCH {
                settings.entry(key.into()).or_insert(default.into());
            } else if settings.contains_key("rho") {
                settings.entry(key.into()).or_insert(batch_size);
            }
        }
    }
}

/// Only other seeds are independent of a leave-one-out run, so they must share its group.
fn join_leave_one_out(discovered: &mut [DiscoveredRun]) {
    let groups = discovered.iter_mut().filter_map(|it| it.run.group.get_mut(LEAVE_ONE_OUT));
    let groups: Vec<&mut String> = groups.collect();
    if groups.iter().any(|it| it != &groups[0]) {
        groups.into_iter().for_each(|it| *it = "from several seeds".into());
    }
}

fn varies<'a>(discovered: impl Iterator<Item = &'a DiscoveredRun>, key: &str) -> bool {
    discovered.filter_map(|it| setting(&it.run, key)).collect::<BTreeSet<_>>().len() > 1
}

/// A run of flatlab's own, which always states its `init`, leaves some usual values out.
fn setting(run: &Run, key: &str) -> Option<String> {
    let is_omitted = key == "fixed-order" || Structure::keys().iter().any(|it| it == key);
    let usual = || is_omitted.then(|| "usual".into());
    run.settings.get(key).cloned().or_else(|| run.settings.get("init").and_then(|_| usual()))
}

/// Equal images get one name wherever they lay, and changed images never share one.
fn name_data(discovered: &mut [DiscoveredRun]) {
    let (mut names, mut owners) = (BTreeMap::new(), BTreeMap::new());
    for DiscoveredRun { run: Run { settings, .. }, .. } in discovered {
        let Some((digest, path)) = settings.remove(DIGEST).zip(settings.remove("data")) else {
            continue;
        };
        let place = (
            path.clone(),
            ["train-limit", "test-limit", VALIDATION, IMAGE_SIZE]
                .map(|key| settings.get(key).cloned()),
        );
        let name = names.entry(digest.clone()).or_insert_with(|| {
            let is_first = *owners.entry(place).or_insert(digest.clone()) == digest;
            if is_first { path } else { format!("{path} ({digest})") }
        });
        settings.insert("data".into(), name.clone());
    }
}

/// Where runs of one name differ in a setting, each gets that setting added to its name.
fn split_arms(discovered: &mut [DiscoveredRun]) {
    let mut arms = BTreeMap::<_, Vec<&mut DiscoveredRun>>::new();
    for it in discovered {
        arms.entry((it.run.group.clone(), it.run.method.clone())).or_default().push(it);
    }
    for arm in arms.into_values() {
        let mut keys: BTreeSet<String> =
            arm.iter().flat_map(|it| it.run.settings.keys().cloned()).collect();
        keys.retain(|key| varies(arm.iter().map(|it| &**it), key));
        for DiscoveredRun { run, .. } in arm {
            let values =
                keys.iter().filter_map(|key| Some(format!("-{key}={}", run.settings.get(key)?)));
            run.method += &values.collect::<String>();
        }
    }
}

/// Equal settings and an equal seed make the same run: of its copies, the furthest along counts.
fn drop_copies(discovered: &mut Vec<DiscoveredRun>, notes: &mut Vec<String>) {
    let (mut places, mut kept, mut repeats) = (BTreeMap::new(), Vec::<DiscoveredRun>::new(), 0);
    for copy in discovered.drain(..) {
        let key = (copy.run.group.clone(), copy.run.method.clone(), copy.run.seed.clone());
        let place = *places.entry(key).or_insert(kept.len());
        match kept.get_mut(place) {
            None => kept.push(copy),
            Some(first) if copy.run.status < first.run.status => *first = copy,
            Some(_) => repeats += usize::from(copy.run.status == Status::Finished),
        }
    }
    if repeats > 0 {
        notes.push(format!(
            "Runs that repeat another's settings and seed count once: {repeats} left out."
        ));
    }
    *discovered = kept;
}
