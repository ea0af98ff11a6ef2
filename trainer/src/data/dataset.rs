//! A data set, found by its name or path and cut to its limits.

use std::path::Path;

use anyhow::Result;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::data::{Images, Normalisation};
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;
use sha2::{Digest, Sha256};

use super::splits::Splits;
use super::{download, fashion, locate};

const DEFAULT: &str = "cifar100";
/// The name of the embedded images.
pub const FASHION: &str = "fashion";

settings! {
    /// Which images to use.
    #[derive(Clone, Debug)]
    pub struct DataSettings under "Data" {
        /// cifar100, cifar10, fashion, or a path: CIFAR's files, or train/ and test/ image folders [default: cifar100]
        data: Option<String> = None, placeholder("NAME|PATH");
        /// Use a fixed, class-balanced subset of N training images
        train_limit: Option<usize> = None, placeholder("N");
        /// Use a fixed, class-balanced subset of N test images
        test_limit: Option<usize> = None, placeholder("N");
    }
}

/// Both splits, ready to train on.
pub struct Dataset {
    /// A name or an absolute path, which finds this data again from any folder.
    pub source: String,
    /// The most training images that were asked for.
    pub train_limit: Option<usize>,
    /// The most test images that were asked for.
    pub test_limit: Option<usize>,
    /// The training images.
    pub train: Images,
    /// The test images.
    pub test: Images,
    /// The training images before any limit.
    pub train_total: usize,
    /// Of the whole training split, whatever the limits.
    pub normalisation: Normalisation,
}

impl DataSettings {
    /// Reads the data, and first downloads it if need be.
    pub fn load(&self) -> Result<Dataset> {
        let (source, Splits { train, test }) = read(self.data.as_deref().unwrap_or(DEFAULT))?;
        let limit = |images: Images, flag: &str, limit: Option<usize>| match limit {
            Some(count) => images.balanced_subset(count).or_refuse(|| format!("--{flag} {count}")),
            None => Ok(images),
        };
        Ok(Dataset {
            source,
            train_limit: self.train_limit,
            test_limit: self.test_limit,
            train_total: train.labels().len(),
            normalisation: Normalisation::of(&train),
            train: limit(train, "train-limit", self.train_limit)?,
            test: limit(test, "test-limit", self.test_limit)?,
        })
    }
}

/// `CIFAR-100` as `cifar100`.
pub fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

/// A name wins over a folder of that name, which `./cifar100` reaches.
fn read(data: &str) -> Result<(String, Splits)> {
    let path = Path::new(data);
    let name = plain_name(data);
    // Another spelling of a name, such as CIFAR-100, counts only if nothing is stored under it.
    if name == data || !path.exists() {
        if name == FASHION {
            return Ok((name, fashion::read()?));
        }
        if let Some(remote) = download::find(&name) {
            return Ok((name, locate::read(&remote.fetch()?)?));
        }
    }
    if !path.exists() {
        refuse!(
            "there is no data at `{data}`\n  --data takes cifar100, cifar10, fashion, or a path."
        );
    }
    Ok((std::path::absolute(path)?.to_string_lossy().into_owned(), locate::read(path)?))
}

impl Dataset {
    /// SHA-256 of the images and labels in use, in their order, whatever files they came from.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for split in [&self.train, &self.test] {
            let sizes = [split.classes() as u32, split.labels().len() as u32];
            sizes.iter().chain(split.labels()).for_each(|number| hash.update(number.to_le_bytes()));
            hash.update(split.pixels());
        }
        hex::encode(hash.finalize())
    }

    /// One line on what it holds.
    pub fn summary(&self) -> String {
        let [train, test] = [&self.train, &self.test].map(|split| split.labels().len());
        let classes = self.train.classes();
        format!("data: {}; {train} training and {test} test images, {classes} classes", self.source)
    }
}

/// How many images each class has.
pub fn class_counts(images: &Images) -> Vec<usize> {
    let mut counts = vec![0; images.classes()];
    images.labels().iter().for_each(|&label| counts[label as usize] += 1);
    counts
}

#[cfg(test)]
mod tests {
    use flatlab_results::stored::config::BUILT_IN_DATA;

    use super::*;

    #[test]
    fn pages_know_every_data_set_that_has_a_name() {
        let names = download::REMOTES.iter().map(|remote| remote.name).chain([FASHION]);
        assert!(names.eq(BUILT_IN_DATA));
    }
}
