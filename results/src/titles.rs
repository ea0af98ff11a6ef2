//! Methods, settings, networks and data sets as a paper writes them. JSON and CSV keep the plain names.
//!
//! Only flatlab's own names are respelt. Any other stays as it was typed.

use std::collections::BTreeMap;

use flatlab_shared::dynamics::Series;

use crate::runs::Run;

/// Each method's name and title, and the setting that a paper gives with it.
const METHODS: [[&str; 3]; 12] = [
    ["sgd", "SGD", ""],
    ["fsfp", "FSFP", "lambda"],
    ["sam", "SAM", "rho"],
    ["asam", "ASAM", "rho"],
    ["fsfp-random", "FSFP-random", "lambda"],
    ["fsfp-worst", "FSFP-worst", "lambda"],
    ["fsfp-sign", "FSFP-sign", "lambda"],
    ["fsfp-expected", "FSFP-expected", "lambda"],
    ["fsfp-scalar", "FSFP-scalar", "lambda"],
    ["fsfp-adaptive", "FSFP-adaptive", ""],
    ["logit-noise", "Logit noise", "lambda"],
    ["smoothing", "Label smoothing", ""],
];
/// The settings that are known in a name even where the run does not list them, as in `runs.csv`.
const SETTINGS: &str = "lambda rho noise trials lr momentum weight-decay batch-size epochs schedule \
                        label-noise augment no-shuffle data train-limit test-limit model width optimizer \
                        warmup clip-norm label-smoothing sam-batch cutout mixup validation";
const DATA: [[&str; 2]; 3] =
    [["cifar100", "CIFAR-100"], ["cifar10", "CIFAR-10"], ["fashion", "Fashion-MNIST"]];
/// The folders that CIFAR's archives unpack to.
const ARCHIVES: [[&str; 2]; 4] = [
    ["cifar-100-binary", "CIFAR-100"],
    ["cifar-100-python", "CIFAR-100"],
    ["cifar-10-batches-bin", "CIFAR-10"],
    ["cifar-10-batches-py", "CIFAR-10"],
];
const NETWORKS: [[&str; 2]; 4] =
    [["resnet", "ResNet-"], ["preact-resnet", "PreAct ResNet-"], ["vgg", "VGG-"], ["wrn", "WRN-"]];

/// An arm's name, in its parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Title {
    /// The method, such as `SAM`.
    pub method: String,
    /// The settings that tell it from the method's other arms, such as `ρ` and `0.05`.
    pub swept: Vec<[String; 2]>,
    /// The method's chief setting, if that is known and not swept.
    chief: Option<[String; 2]>,
}

impl Title {
    /// That of each arm among `runs`, by its name. No two are alike.
    pub(crate) fn all<'a>(runs: &[&'a Run]) -> BTreeMap<&'a str, Self> {
        let (mut titles, mut uses) = (BTreeMap::new(), BTreeMap::<String, usize>::new());
        for run in runs {
            titles.entry(run.method.as_str()).or_insert_with(|| {
                let title = Self::of(&run.method, &run.family, &run.settings);
                title.forms().for_each(|form| *uses.entry(form).or_default() += 1);
                title
            });
        }
        for (name, title) in &mut titles {
            if title.forms().any(|form| uses[&form] > 1) {
                *title = Self::typed(name);
            }
        }
        titles
    }

    /// That of an arm of which only the name is known.
    pub fn named(name: &str) -> Self {
        Self::of(name, "", &BTreeMap::new())
    }

    fn typed(name: &str) -> Self {
        Self { method: name.into(), ..Self::default() }
    }

    fn of(name: &str, family: &str, settings: &BTreeMap<String, String>) -> Self {
        let keys = settings.keys().map(String::as_str).chain(SETTINGS.split_ascii_whitespace());
        let (stem, swept) = split(name, keys);
        let own = METHODS.iter().find(|it| it[0] == stem);
        if own.is_none() && stem != family {
            return Self::typed(name);
        }
        let chief = own.map(|it| it[2]).filter(|key| swept.iter().all(|it| it[0] != *key));
        let pair = |[key, value]: [&str; 2]| match key {
            "noise" if own.is_some() => ["ε".into(), value.into()],
            "model" => [setting(key), network(value)],
            _ => [setting(key), value.into()],
        };
        Self {
            method: own.map_or(stem, |it| it[1]).into(),
            chief: chief.and_then(|key| Some(pair([key, settings.get(key)?]))),
            swept: swept.into_iter().map(pair).collect(),
        }
    }

    /// With only what tells it from the other arms, such as `SAM`. It is for sentences and legends.
    pub fn short(&self) -> String {
        with_settings(&self.method, &self.swept)
    }

    /// With its chief setting too, such as `SAM (ρ = 0.05)`.
    pub fn full(&self) -> String {
        with_settings(&self.method, self.chief.iter().chain(&self.swept))
    }

    fn forms(&self) -> impl Iterator<Item = String> + use<> {
        [self.short()].into_iter().chain(self.chief.is_some().then(|| self.full()))
    }
}

/// `sam-lr=1e-3-rho=0.1` as `sam` and two settings. Of the `keys` that fit, the longest counts.
fn split<'a, 'k>(
    name: &'a str,
    keys: impl Iterator<Item = &'k str> + Clone,
) -> (&'a str, Vec<[&'a str; 2]>) {
    let (mut rest, mut swept) = (name, Vec::new());
    for (sign, _) in name.rmatch_indices('=') {
        let Some(before) = rest.get(..sign) else { continue };
        let stems = keys.clone().filter_map(|key| before.strip_suffix(key)?.strip_suffix('-'));
        if let Some(stem) = stems.min_by_key(|it| it.len()) {
            swept.insert(0, [&before[stem.len() + 1..], &rest[sign + 1..]]);
            rest = stem;
        }
    }
    (rest, swept)
}

/// Such as `SAM (ρ = 0.05)`.
pub fn with_settings<'a>(
    method: &str,
    settings: impl IntoIterator<Item = &'a [String; 2]>,
) -> String {
    let settings = Vec::from_iter(settings.into_iter().map(|it| it.join(" = "))).join(", ");
    if settings.is_empty() { method.into() } else { format!("{method} ({settings})") }
}

/// `name`, which is that of `series` or of its baseline. One that came from a file stays as typed.
pub(crate) fn series(series: &Series, name: &str) -> String {
    let (arm, rest) = name.split_at(name.find([',', ' ']).unwrap_or(name.len()));
    if series.arm.is_some() { Title::named(arm).short() + rest } else { name.into() }
}

/// A setting's symbol, or its name in words.
pub fn setting(key: &str) -> String {
    match key {
        "lambda" => "λ".into(),
        "rho" => "ρ".into(),
        _ => key.replace('-', " "),
    }
}

/// Such as `ResNet-18`.
pub(crate) fn network(name: &str) -> String {
    let titled = NETWORKS.iter().find_map(|[prefix, title]| {
        let size = name.strip_prefix(prefix)?;
        let is_size = size.split('-').all(|it| it.parse::<u32>().is_ok());
        is_size.then(|| format!("{title}{size}"))
    });
    let others = [["mlp", "MLP"], ["vit-tiny", "ViT-Tiny"]];
    titled.unwrap_or_else(|| others.iter().find(|it| it[0] == name).map_or(name, |it| it[1]).into())
}

/// Such as `CIFAR-100`, or the last name of a folder.
pub(crate) fn data(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).find(|it| !it.is_empty()).unwrap_or(name);
    match DATA.iter().find(|it| it[0] == last) {
        Some([_, title]) if last == name => (*title).into(),
        // A folder must not pass for the data set of its name.
        Some(_) => format!("./{last}"),
        None => ARCHIVES.iter().find(|it| it[0] == last).map_or(last, |it| it[1]).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(method: &str, family: &str, settings: &[[&str; 2]]) -> Run {
        let settings = settings.iter().map(|it| (it[0].into(), it[1].into())).collect();
        Run { method: method.into(), family: family.into(), settings, ..Run::default() }
    }

    fn titles(runs: &[Run]) -> Vec<String> {
        let all = Title::all(&Vec::from_iter(runs));
        runs.iter().map(|run| all[run.method.as_str()].full()).collect()
    }

    #[test]
    fn flatlabs_names_read_as_in_a_paper() {
        let runs = [
            run("sam", "sam", &[["rho", "0.05"]]),
            run("asam-rho=1-weight-decay=5e-4", "asam", &[["rho", "1"]]),
            run("fsfp-label-noise=0.2-noise=1", "", &[]),
            run("logit-noise", "", &[]),
            run("mine-top_k=-3", "mine", &[["top_k", "-3"]]),
        ];
        let expected = [
            "SAM (ρ = 0.05)",
            "ASAM (ρ = 1, weight decay = 5e-4)",
            "FSFP (label noise = 0.2, ε = 1)",
            "Logit noise",
            "mine (top_k = -3)",
        ];
        assert_eq!(titles(&runs), expected);
        assert_eq!(
            ["resnet18", "wrn16-4", "resnety"].map(network),
            ["ResNet-18", "WRN-16-4", "resnety"]
        );
        assert_eq!(["cifar10", "/a/cifar10", "a/b/"].map(data), ["CIFAR-10", "./cifar10", "b"]);
    }

    #[test]
    fn other_names_stay_as_typed_and_no_two_titles_are_alike() {
        let names = ["~ours/v2", "ours-lr=3", "sam-k=3", "=", "-lr=", "sam-rho=1", "SAM (ρ = 1)"];
        assert_eq!(titles(&names.map(|name| run(name, name, &[]))), names);
    }
}
