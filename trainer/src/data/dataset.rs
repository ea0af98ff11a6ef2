//! A data set, found by its name or path and cut to its limits.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_kernels::image::SIDE;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::stored::config::Config;
use flatlab_shared::data::{Images, Normalisation};
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;
use sha2::{Digest, Sha256};

use super::files::ImageFiles;
use super::inferred::Inferred;
use super::photo::{Decoding, FULL_DEPTH};
use super::splits::{Arrays, Splits};
use super::{classes, download, fashion, locate, severity};

const DEFAULT: &str = "cifar100";
/// The places of the splits among [`ImageFiles::paths`].
const TRAIN: usize = 0;
const TEST: usize = 1;
const VALIDATION: usize = 2;
/// The name of the embedded images.
pub const FASHION: &str = "fashion";

settings! {
    /// Which images to use.
    #[derive(Clone, Debug)]
    pub struct DataSettings under "Data" {
        /// cifar100, cifar10, fashion, or a path: CIFAR's files, train/ and test/ image folders, or .npy or .npz arrays [default: cifar100]
        data: Option<String> = None, placeholder("NAME|PATH");
        /// Use a fixed, class-balanced subset of N training images
        train_limit: Option<usize> = None, placeholder("N");
        /// Use a fixed, class-balanced subset of N test images
        test_limit: Option<usize> = None, placeholder("N");
        /// Hold out a fixed, class-balanced N of the training images, and score them too
        validation: Option<usize> = None, placeholder("N");
        /// Use only this severity of a file of CIFAR-C [default: all five]
        severity: Option<usize> = None, count(1, severity::LEVELS as u64);
        /// The pixels along a side of the network's input [default: 32, or the model's own]
        image_size: Option<usize> = None, count(8, 1024), placeholder("PIXELS");
        /// The data's classes in the order of the logits, or `sorted` [default: matched to the model's by name, else sorted]
        classes: Vec<String> = Vec::new(), placeholder("A,B");
        /// How many bits of 16-bit images are in use [default: the model's own, else the fewest of 8, 10, 12, 14 and 16 that hold them]
        bit_depth: Option<usize> = None, count(1, 16), placeholder("BITS");
        /// Leave images as they are stored, whatever their EXIF orientation, as torchvision's ImageFolder does
        ignore_exif: bool = false;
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
    /// The images that are held out of the training split, if any are.
    pub validation: Option<Images>,
    /// The training images before any limit, without those.
    pub train_total: usize,
    /// Of those same images at 32 × 32, whatever the limits and the size.
    pub normalisation: Normalisation,
    /// In the order of their labels.
    pub class_names: Vec<String>,
    /// Why they are not those of the run that it was loaded for, if they are not.
    pub(crate) unmatched: Option<String>,
    /// See [`Inferred::matched_classes`].
    pub(crate) matched: BTreeMap<String, u32>,
    /// Whether its labels are other than the data's own.
    pub(crate) is_relabelled: bool,
    files: Option<ImageFiles>,
    arrays: Option<Arrays>,
}

impl DataSettings {
    /// Reads the data, and first downloads it if need be.
    pub fn load(&self) -> Result<Dataset> {
        self.check_limits()?;
        let decoding = Decoding { ignore_exif: self.ignore_exif, bit_depth: self.bit_depth };
        let (source, Splits { train, test, class_names, files, arrays }) =
            read(self.data.as_deref().unwrap_or(DEFAULT), decoding)?;
        let mut dataset = Dataset {
            source,
            train_limit: self.train_limit,
            test_limit: self.test_limit,
            validation: None,
            train_total: train.labels().len(),
            normalisation: Normalisation::of(&train),
            train,
            test,
            class_names,
            unmatched: None,
            matched: BTreeMap::new(),
            is_relabelled: false,
            files,
            arrays,
        };
        if let Some(count) = self.validation.filter(|&count| count > 0) {
            dataset.hold_out(count)?;
        }
        let is_lone = !dataset.has_train();
        if let Some(kept) =
            severity::choose(&dataset.test, is_lone, self.severity, self.test_limit)?
        {
            dataset.keep(TEST, &kept);
        }
        for (split, flag, limit) in
            [(TRAIN, "train-limit", self.train_limit), (TEST, "test-limit", self.test_limit)]
        {
            let Some(count) = limit else { continue };
            let kept = [&dataset.train, &dataset.test][split].balanced_indices(count);
            dataset.keep(split, &kept.or_refuse(|| format!("--{flag} {count}"))?);
        }
        if !self.classes.is_empty() && self.classes != ["sorted"] {
            let places = dataset.places_among(&self.classes).or_refuse(|| "--classes".into())?;
            dataset = dataset.relabelled(&places, &self.classes)?;
        }
        dataset.at_size(self.image_size.unwrap_or(SIDE))
    }

    /// These settings, but that files are decoded as they were for `run`, unless that was chosen.
    pub(crate) fn decoding_as(mut self, run: &Config) -> Self {
        let as_stored = run.took_data_as_stored();
        self.ignore_exif |= run.ignore_exif || as_stored;
        self.bit_depth = self.bit_depth.or(run.bit_depth).or(as_stored.then_some(FULL_DEPTH));
        self
    }
}

/// `CIFAR-100` as `cifar100`.
pub fn plain_name(name: &str) -> String {
    name.to_lowercase().replace(['-', '_'], "")
}

/// A name wins over a folder of that name, which `./cifar100` reaches.
fn read(data: &str, decoding: Decoding) -> Result<(String, Splits)> {
    let path = Path::new(data);
    let name = plain_name(data);
    // Another spelling of a name, such as CIFAR-100, counts only if nothing is stored under it.
    if name == data || !path.exists() {
        if name == FASHION {
            return Ok((name, fashion::read()?));
        }
        if let Some(remote) = download::find(&name) {
            return Ok((name, locate::read(&remote.fetch()?, decoding)?));
        }
    }
    if !path.exists() {
        refuse!(
            "there is no data at `{data}`\n  --data takes cifar100, cifar10, fashion, or a path."
        );
    }
    Ok((std::path::absolute(path)?.to_string_lossy().into_owned(), locate::read(path, decoding)?))
}

impl Dataset {
    /// Cuts a `split` down to the images at those `places`.
    fn keep(&mut self, split: usize, places: &[usize]) {
        let images = if split == TRAIN { &mut self.train } else { &mut self.test };
        *images = images.select(places);
        if let Some(files) = &mut self.files {
            files.paths[split] = files.at(split, places);
        }
    }

    /// Nothing that training meets depends on those images afterwards, not even the normalisation.
    fn hold_out(&mut self, count: usize) -> Result<()> {
        self.require_train()?;
        let [kept, held] =
            self.train.hold_out(count).or_refuse(|| format!("--validation {count}"))?;
        self.validation = Some(self.train.select(&held));
        if let Some(files) = &mut self.files {
            files.paths[VALIDATION] = files.at(TRAIN, &held);
        }
        self.keep(TRAIN, &kept);
        (self.train_total, self.normalisation) = (kept.len(), Normalisation::of(&self.train));
        Ok(())
    }

    /// The size of its images in memory.
    pub(crate) fn bytes(&self) -> u64 {
        let splits = [&self.train, &self.test].into_iter().chain(&self.validation);
        splits.map(|images| images.pixels().len() as u64).sum()
    }

    /// How many images are held out, if any are.
    pub fn held_out(&self) -> Option<usize> {
        self.validation.as_ref().map(|images| images.labels().len())
    }

    /// Whether it has a training split. If not, `train` holds some of the test images.
    pub fn has_train(&self) -> bool {
        self.arrays.as_ref().is_none_or(|arrays| arrays.has_train)
    }

    /// Refuses data that has no training split.
    pub fn require_train(&self) -> Result<()> {
        if !self.has_train() {
            refuse!(
                "{} is one set of images, which counts as a test split, and has no training split\n  \
                 Measure it with --split test. To train, give a folder or an .npz with arrays named `train` and `test`.",
                self.source
            );
        }
        Ok(())
    }

    /// The same images with another `side`.
    pub fn at_size(mut self, side: usize) -> Result<Self> {
        let resized = |split: usize, images: Images| match &self.files {
            Some(files) => files.at_size(images, &Vec::from_iter(&files.paths[split]), side),
            None => Ok(images.at_size(side)),
        };
        (self.train, self.test) = (resized(TRAIN, self.train)?, resized(TEST, self.test)?);
        self.validation = self.validation.map(|images| resized(VALIDATION, images)).transpose()?;
        Ok(self)
    }

    /// A [cross-section](Images::cross_section) of `count` training images, with that `side`.
    pub fn sample(&self, count: usize, side: usize) -> Result<Images> {
        let kept = self.train.cross_section(count);
        let images = self.train.select(&kept);
        let Some(files) = &self.files else { return Ok(images.at_size(side)) };
        let paths: Vec<&PathBuf> = kept.iter().map(|&it| &files.paths[TRAIN][it]).collect();
        files.at_size(images, &paths, side)
    }

    /// For each class, its place among a model's `outputs`.
    pub(crate) fn places_among(&self, outputs: &[String]) -> Result<Vec<u32>> {
        classes::places(&self.class_names, outputs)
    }

    /// With each class at its place among `outputs`.
    pub(crate) fn relabelled(mut self, places: &[u32], outputs: &[String]) -> Result<Self> {
        self.is_relabelled |= !places.iter().copied().eq(0..outputs.len() as u32);
        let moved = |images: Images| {
            let labels = images.labels().iter().map(|&label| places[label as usize]).collect();
            images.relabelled(labels, outputs.len())
        };
        (self.train, self.test) = (moved(self.train)?, moved(self.test)?);
        self.validation = self.validation.map(moved).transpose()?;
        Ok(Self { class_names: outputs.into(), ..self })
    }

    /// The side of its images, if it is not the usual one.
    pub fn image_size(&self) -> Option<usize> {
        Some(self.train.side()).filter(|&side| side != SIDE)
    }

    /// How many bits of its 16-bit images are in use, if it has such images.
    pub fn bit_depth(&self) -> Option<usize> {
        self.files.as_ref().filter(|it| it.has_deep)?.decoding.bit_depth
    }

    /// A depth that holds every value of its 16-bit images: the one in use, unless that clips them.
    pub(crate) fn bits_needed(&self) -> Option<usize> {
        self.files.as_ref()?.bits_needed
    }

    /// What its files left open.
    pub fn inferred(&self) -> Inferred {
        Inferred {
            matched_classes: self.matched.clone(),
            bit_depth: self.bit_depth(),
            exif_oriented: self.turned(),
            ignore_exif: self.ignores_exif(),
            arrays: self.arrays.as_ref().map(|arrays| arrays.account.clone()),
        }
    }

    /// How many of its files EXIF says to turn or mirror.
    pub fn turned(&self) -> usize {
        self.files.as_ref().map_or(0, |it| it.turned)
    }

    /// Whether it has such files, and leaves them as they are.
    pub fn ignores_exif(&self) -> bool {
        self.files.as_ref().is_some_and(|it| it.turned > 0 && it.decoding.ignore_exif)
    }

    /// SHA-256 of the images and labels in use, in their order, whatever files they came from.
    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for split in [&self.train, &self.test].into_iter().chain(&self.validation) {
            let sizes = [split.classes() as u32, split.labels().len() as u32];
            sizes.iter().chain(split.labels()).for_each(|number| hash.update(number.to_le_bytes()));
            hash.update(split.pixels());
            self.image_size().iter().for_each(|&side| hash.update((side as u32).to_le_bytes()));
        }
        hex::encode(hash.finalize())
    }

    /// One line on what it holds.
    pub fn summary(&self) -> String {
        let [train, test] = [&self.train, &self.test].map(|split| split.labels().len());
        let classes = self.train.classes();
        let (source, inferred) = (&self.source, self.inferred());
        let others = match self.held_out() {
            _ if !self.has_train() => String::new(),
            Some(held) => format!("{train} training, {held} validation and "),
            None => format!("{train} training and "),
        };
        let parts = [
            Some(format!("data: {source}; {others}{test} test images, {classes} classes")),
            self.image_size().map(|side| format!("at {side} × {side} pixels")),
            (!inferred.is_empty()).then(|| inferred.to_string()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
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
