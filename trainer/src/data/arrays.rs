//! Images and labels as NumPy saves them: an `.npz`, an `.npy` beside its labels, or a folder of those.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flatlab_results::input;
use flatlab_results::readers::{Bundle, npy};
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_shared::data::{Images, SIDE};
use flatlab_shared::numbers::Numbers;

use super::entries::visible;
use super::pixels::{self, Frame};
use super::splits::{Arrays, Splits};

const IMAGE_WORDS: [&str; 8] =
    ["x", "data", "image", "images", "img", "imgs", "inputs", "features"];
const LABEL_WORDS: [&str; 5] = ["y", "label", "labels", "target", "targets"];
/// Where there are no training images, this many of the others stand for them in a weights file's check.
const STAND_INS: usize = 1024;

/// One array, before it is read.
struct Entry {
    file: PathBuf,
    /// Its name within an `.npz`.
    key: Option<String>,
    shape: Vec<u64>,
    /// Those of its own name, in lower case.
    words: Vec<String>,
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub(super) fn is_one(path: &Path) -> bool {
    path.is_file() && (has_extension(path, "npy") || has_extension(path, "npz"))
}

/// `trainX` and `X_train` both have the words `train` and `x`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = name.to_lowercase().replace("training", "train").replace("testing", "test");
    for word in ["train", "test", "images", "labels"] {
        spaced = spaced.replace(word, &format!(" {word} "));
    }
    spaced
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

fn bundle(bytes: &[u8]) -> Result<Bundle<'_>> {
    Bundle::open(bytes)?.context("it is cut off, or no .npz")
}

impl Entry {
    fn all_in(file: &Path) -> Result<Vec<Self>> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let entry = |key: Option<String>, shape| Self {
            file: file.into(),
            words: words(key.as_deref().unwrap_or(&stem)),
            key,
            shape,
        };
        let listed = || -> Result<Vec<Self>> {
            if has_extension(file, "npz") {
                let arrays = bundle(&input::read(file)?)?.arrays;
                return Ok(arrays
                    .into_iter()
                    .map(|(key, shape)| entry(Some(key), shape))
                    .collect());
            }
            let mut opening = Vec::new();
            File::open(file)?.take(npy::MAX_HEADER as u64).read_to_end(&mut opening)?;
            Ok(vec![entry(None, npy::header(&opening)?.0.shape)])
        };
        listed().or_refuse(|| format!("cannot read {}", file.display()))
    }

    fn name(&self) -> String {
        let file = self.file.file_name().unwrap_or_default().to_string_lossy();
        self.key.as_ref().map_or(file.to_string(), |key| format!("`{key}` in {file}"))
    }

    fn has_any(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }

    /// `train` or `test`, if its own name or else its file's says one of them.
    fn split(&self) -> Option<&'static str> {
        let of_file = words(&self.file.file_stem().unwrap_or_default().to_string_lossy());
        let said = |words: &Vec<String>| {
            ["test", "train", "val", "valid", "validation"]
                .into_iter()
                .find(|it| words.contains(&(*it).into()))
        };
        said(&self.words).or(said(&of_file))
    }

    /// What tells it from other pairs of images and labels.
    fn subject(&self) -> Vec<&String> {
        let is_role = |word: &str| IMAGE_WORDS.contains(&word) || LABEL_WORDS.contains(&word);
        self.words.iter().filter(|word| !is_role(word)).collect()
    }

    /// Its labels: of the `entries` that could be, those named for it, else those named for no other.
    fn labels<'a>(&self, entries: &'a [Self]) -> Result<&'a Self> {
        let is_beside =
            |it: &Self| if self.key.is_some() { it.file == self.file } else { it.key.is_none() };
        let mut fitting: Vec<&Self> = entries
            .iter()
            .filter(|it| is_beside(it) && (1..=2).contains(&it.shape.len()))
            .collect();
        // `numpy.savez` calls arrays without a name `arr_0` and `arr_1`.
        let is_unnamed = self.has_any(&["arr"]);
        fitting
            .retain(|it| it.has_any(&LABEL_WORDS) || (is_unnamed && it.shape[0] == self.shape[0]));
        let named = |subject: Vec<&String>| {
            Vec::from_iter(fitting.iter().copied().filter(|it| it.subject() == subject))
        };
        let others = Vec::from_iter(
            fitting.iter().copied().filter(|it| it.split() == self.split() && it.key.is_some()),
        );
        let found = [named(self.subject()), named(Vec::new()), others]
            .into_iter()
            .find(|it| !it.is_empty());
        match found.unwrap_or_default()[..] {
            [only] if only.shape[0] == self.shape[0] => Ok(only),
            [only] => refuse!(
                "{} has {} images, but {} has {} labels",
                self.name(),
                self.shape[0],
                only.name(),
                only.shape[0]
            ),
            [] => refuse!(
                "{} has no labels\n  Put them beside it, under the name `labels`, or under its own with `labels` added.",
                self.name()
            ),
            [first, second, ..] => refuse!(
                "both {} and {} could be the labels of {}\n  Keep one of them there.",
                first.name(),
                second.name(),
                self.name()
            ),
        }
    }

    fn read<T>(&self, decode: impl FnOnce(&Numbers<'_>) -> Result<T>) -> Result<T> {
        let bytes = input::read(&self.file)?;
        let decoded = || match &self.key {
            Some(key) => decode(&bundle(&bytes)?.read(key)?),
            None => decode(&npy::read(Cow::Borrowed(&bytes))?),
        };
        decoded().or_refuse(|| format!("cannot use {}", self.name()))
    }
}

/// One split, before the number of classes is known.
struct Part {
    side: usize,
    pixels: Vec<u8>,
    labels: Vec<u32>,
    account: String,
}

impl Part {
    fn read(images: &Entry, entries: &[Entry]) -> Result<Self> {
        let frame =
            Frame::of(&images.shape).or_refuse(|| format!("cannot use {}", images.name()))?;
        let labels = images.labels(entries)?;
        let (pixels, is_scaled) = images.read(|array| pixels::bytes(array, frame))?;
        let scale = if is_scaled { ", from 0 to 1," } else { "" };
        let account = format!("{}{scale} labelled by {}", images.name(), labels.name());
        Ok(Self { side: frame.side, pixels, labels: labels.read(pixels::classes)?, account })
    }
}

/// Reads a file that [`is_one`], or a folder with some in it.
pub(super) fn read(path: &Path) -> Result<Splits> {
    let is_lone = path.is_file() && has_extension(path, "npy");
    let mut entries = Vec::new();
    if path.is_file() {
        entries = Entry::all_in(path)?;
    }
    if is_lone {
        let folder = std::path::absolute(path)?.with_file_name("");
        let neighbours =
            visible(&folder)?.into_iter().filter(|it| is_one(it) && has_extension(it, "npy"));
        // Other people's files may lie there too.
        let others = neighbours.filter_map(|file| Entry::all_in(&file).ok()).flatten();
        entries.extend(
            others.filter(|it| it.shape.len() < 3 && it.file.file_name() != path.file_name()),
        );
    } else if path.is_dir() {
        for file in visible(path)?.iter().filter(|file| is_one(file)) {
            entries.extend(Entry::all_in(file)?);
        }
    }
    let (train, test) = choose(path, &entries)?;
    let (train, test) =
        (train.map(|it| Part::read(it, &entries)).transpose()?, Part::read(test, &entries)?);
    let parts = || train.iter().chain([&test]);
    let classes = parts().flat_map(|part| &part.labels).max().map_or(0, |&top| top as usize + 1);
    let account = Vec::from_iter(parts().map(|part| part.account.as_str())).join("; ");
    let arrays = Arrays { account, has_train: train.is_some() };
    let images = |Part { side, pixels, labels, .. }| {
        let images = Images::of_side(side, pixels, labels, classes);
        images.map(|it| it.at_size(SIDE)).or_refuse(|| format!("cannot use {}", path.display()))
    };
    let (train, test) = (train.map(images).transpose()?, images(test)?);
    Ok(Splits {
        train: train.unwrap_or_else(|| test.select(&test.cross_section(STAND_INS))),
        test,
        class_names: (0..classes).map(|class| class.to_string()).collect(),
        files: None,
        arrays: Some(arrays),
    })
}

/// The training images, if there are any, and the test images.
fn choose<'a>(path: &Path, entries: &'a [Entry]) -> Result<(Option<&'a Entry>, &'a Entry)> {
    let all: Vec<&Entry> = entries.iter().filter(|it| it.shape.len() >= 3).collect();
    let of =
        |split: &str| Vec::from_iter(all.iter().copied().filter(|it| it.split() == Some(split)));
    let names = |entries: &[&Entry]| {
        let each = entries.iter().take(6).map(|it| format!("{} {:?}", it.name(), it.shape));
        Vec::from_iter(each).join(", ") + if entries.len() > 6 { " and more" } else { "" }
    };
    match (&all[..], &of("train")[..], &of("test")[..]) {
        ([only], ..) => Ok((None, only)),
        (_, [train], [test]) => Ok((Some(train), test)),
        ([], ..) => refuse!(
            "{} holds no images, only {}\n  Images have the shape count × height × width × 3, or are grey.",
            path.display(),
            names(&Vec::from_iter(entries))
        ),
        _ => refuse!(
            "{} holds several sets of images: {}\n  \
             Give --data the file of one, or name one `train` and one `test`.",
            path.display(),
            names(&all)
        ),
    }
}
