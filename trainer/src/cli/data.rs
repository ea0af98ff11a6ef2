//! `flatlab data`.

use anyhow::Result;
use flatlab::data::download::{self, REMOTES};
use flatlab::data::{self, DataSettings};
use flatlab_results::refusal::refuse;
use flatlab_results::render::terminal::table;
use serde_json::json;

use crate::cli::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  flatlab data fetch cifar100
  flatlab data info fashion")]
pub struct Flags {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the named data sets, and whether they are here (the default)
    #[command(after_help = "Example:\n  flatlab data list")]
    List,
    /// Download a data set into the cache, and verify its checksum
    #[command(after_help = "Example:\n  flatlab data fetch cifar10")]
    Fetch {
        /// cifar100 or cifar10
        name: String,
    },
    /// Read a data set as training would, and describe it
    #[command(after_help = "Example:\n  flatlab data info my-images")]
    Info {
        /// cifar100, cifar10, fashion, or a path
        #[arg(value_name = "NAME|PATH")]
        data: String,
    },
}

pub fn run(flags: &Flags) -> Result<Output> {
    match &flags.action {
        None | Some(Action::List) => list(),
        Some(Action::Fetch { name }) => fetch(name),
        Some(Action::Info { data }) => info(data),
    }
}

fn list() -> Result<Output> {
    let mut sets = vec![(data::FASHION, "embedded", None)];
    for remote in REMOTES {
        let path = remote.path()?;
        let status = if path.exists() { "fetched" } else { "not fetched" };
        sets.push((remote.name, status, Some(path.display().to_string())));
    }
    let json: Vec<_> = sets
        .iter()
        .map(|(name, status, path)| json!({ "name": name, "status": status, "path": path }))
        .collect();
    let rows = sets
        .into_iter()
        .map(|(name, status, path)| vec![name.into(), status.into(), path.unwrap_or_default()]);
    Ok(Output::new(json!({ "datasets": json }), table(&["name", "status", "path"], 3, rows)))
}

fn fetch(name: &str) -> Result<Output> {
    let Some(remote) = download::find(&data::plain_name(name)) else {
        refuse!("there is no download called `{name}`; choose cifar100 or cifar10");
    };
    let path = remote.fetch()?.display().to_string();
    Ok(Output::new(
        json!({ "name": remote.name, "path": path }),
        format!("{path} has the right checksum"),
    ))
}

fn info(data: &str) -> Result<Output> {
    let dataset = DataSettings { data: Some(data.into()), ..DataSettings::default() }.load()?;
    let train = dataset.has_train().then(|| ("train", dataset.train.class_counts()));
    let splits = Vec::from_iter(train.into_iter().chain([("test", dataset.test.class_counts())]));
    let rows = splits.iter().map(|(split, counts)| {
        let [least, most] =
            [counts.iter().min(), counts.iter().max()].map(|it| it.copied().unwrap_or(0));
        vec![
            (*split).into(),
            counts.iter().sum::<usize>().to_string(),
            least.to_string(),
            most.to_string(),
        ]
    });
    let (digest, normalisation) = (dataset.digest(), dataset.normalisation);
    let text = format!(
        "{}\n\n{}\n\nmean    {:.6?}\nstd     {:.6?}\ndigest  {digest}",
        dataset.summary(),
        table(&["split", "images", "smallest class", "largest class"], 1, rows),
        normalisation.mean,
        normalisation.std
    );
    let mut json = json!({
        "data": dataset.source,
        "classes": dataset.train.classes(),
        "class_names": dataset.class_names,
        "bit_depth": dataset.bit_depth(),
        "turned_upright": dataset.turned(),
        "mean": normalisation.mean,
        "std": normalisation.std,
        "digest": digest,
    });
    for (split, counts) in splits {
        json[split] = json!({ "examples": counts.iter().sum::<usize>(), "class_counts": counts });
    }
    Ok(Output::new(json, text))
}
