//! The array that is wanted, from an `.npy` or from the named ones of an `.npz` or safetensors file.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use flatlab_shared::metrics::argmax;
use flatlab_shared::numbers::{Element, Layout, Numbers};
use flatlab_shared::{Error, Result, require};
use safetensors::{Dtype, SafeTensors};
use zip::{CompressionMethod, ZipArchive};

use super::hints::{Hints, MAX_BYTES};
use super::names::LABELS;
use super::npy;
use super::workbook::{damaged, is_workbook, is_zip};
use crate::spelling::plain_name;

const MAX_ARRAYS: usize = 10_000;

pub(super) struct Found<'a> {
    pub(super) array: Numbers<'a>,
    /// From another array that is named for them.
    pub(super) labels: Option<Vec<f64>>,
    pub(super) notes: Vec<String>,
}

/// The array that `hints` name, else the one with any of these `names`, else the only one with so
/// many `axes`. `None` if `bytes` hold no arrays.
pub(super) fn array<'a>(
    bytes: &'a [u8],
    hints: &Hints,
    names: &str,
    axes: usize,
) -> Result<Option<Found<'a>>> {
    require!(bytes.len() as u64 <= MAX_BYTES, "it is larger than the limit of 4 GiB");
    let (mut labels, mut notes) = (None, Vec::new());
    if bytes.starts_with(npy::MAGIC) {
        let array = npy::read(Cow::Borrowed(bytes))?;
        hints.admit(lengths(array.shape()))?;
        return Ok(Some(Found { array, labels, notes }));
    }
    let Some(mut bundle) = Bundle::open(bytes)? else { return Ok(None) };
    bundle.arrays.iter().try_for_each(|it| hints.admit(it.1.iter().copied()))?;
    let name = bundle.choose(hints.key.as_deref(), names, axes)?;
    let array = bundle.read(&name)?;
    notes.extend((bundle.arrays.len() > 1).then(|| format!("the array is `{name}`")));
    let is_wanted = axes == 2 && !hints.has_labels;
    if let Some(other) = bundle.named(LABELS).filter(|it| is_wanted && *it != name) {
        let found = bundle
            .read(&other)
            .map_err(|cause| Error::Invalid(format!("of `{other}`: {cause}")))?;
        let (shape, is_one_hot) = (
            found.shape(),
            found.shape() == array.shape() && array.columns() > 1 && array.shape().len() > 1,
        );
        require!(
            found.count() <= array.count(),
            "`{other}` has shape {shape:?}, not a class for each row"
        );
        let values = found.rows(0..found.row_count());
        let class = |row: &[f64]| argmax(row) as f64;
        labels = Some(if is_one_hot {
            values.chunks(array.columns()).map(class).collect()
        } else {
            values
        });
        notes.push(format!(
            "the labels are `{other}`{}",
            if is_one_hot { ", by each row's largest value" } else { "" }
        ));
    }
    Ok(Some(Found { array, labels, notes }))
}

/// The named arrays of an `.npz` or safetensors file.
pub struct Bundle<'a> {
    /// Each array's name and shape. Those that hold no numbers have no axes.
    pub arrays: Vec<(String, Vec<u64>)>,
    container: Container<'a>,
}

enum Container<'a> {
    Npz(ZipArchive<Cursor<&'a [u8]>>, &'a [u8]),
    Safetensors(SafeTensors<'a>),
}

impl<'a> Bundle<'a> {
    /// `None` if `bytes` are of neither kind.
    pub fn open(bytes: &'a [u8]) -> Result<Option<Self>> {
        match bytes {
            _ if is_zip(bytes) && !is_workbook(bytes) => Self::npz(bytes).map(Some),
            // Eight bytes give the length of a header in JSON; no text has such bytes.
            [_, _, _, _, _, 0, 0, _, b'{', ..] => Self::safetensors(bytes).map(Some),
            _ => Ok(None),
        }
    }

    fn npz(bytes: &'a [u8]) -> Result<Self> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        require!(archive.len() <= MAX_ARRAYS, "it holds more than {MAX_ARRAYS} arrays");
        let mut arrays = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(damaged)?;
            let name = entry.name().map_err(damaged)?.into_owned();
            if let Some(name) = name.strip_suffix(".npy") {
                let header = npy::header(&opening(entry)?);
                arrays.push((name.into(), header.map(|it| it.0.shape).unwrap_or_default()));
            }
        }
        require!(
            !arrays.is_empty(),
            "it is a ZIP archive with no .npy in it, such as a PyTorch file\n  \
             Save the numbers as CSV, or with numpy.save."
        );
        Ok(Self { arrays, container: Container::Npz(archive, bytes) })
    }

    fn safetensors(bytes: &'a [u8]) -> Result<Self> {
        let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let mut arrays: Vec<(String, Vec<u64>)> =
            file.iter().map(|(name, view)| (name.into(), lengths(view.shape()))).collect();
        arrays.sort();
        Ok(Self { arrays, container: Container::Safetensors(file) })
    }

    fn named(&self, names: &str) -> Option<String> {
        let find = |name| self.arrays.iter().find(|it| plain_name(&it.0) == name);
        names.split(' ').find_map(find).map(|it| it.0.clone())
    }

    fn choose(&self, key: Option<&str>, names: &str, axes: usize) -> Result<String> {
        let mut fitting = self.arrays.iter().filter(|(name, shape)| match key {
            Some(key) => name == key,
            None => shape.len() == axes || self.arrays.len() == 1,
        });
        let only = fitting.next().filter(|_| fitting.next().is_none()).map(|it| it.0.clone());
        self.named(names).filter(|_| key.is_none()).or(only).ok_or_else(|| {
            let listed =
                self.arrays.iter().take(12).map(|(name, shape)| format!("`{name}` {shape:?}"));
            let advice = match (key, axes) {
                (Some(key), _) => format!("None is called `{key}`."),
                (None, 2) => "Name the one with the logits with --key, or call it `logits`.".into(),
                (None, _) => format!(
                    "Call the one that you mean `{}`.",
                    names.split(' ').next().unwrap_or(names)
                ),
            };
            Error::Invalid(format!(
                "it holds {}\n  {advice}",
                listed.collect::<Vec<_>>().join(", ")
            ))
        })
    }

    /// The array of that `name`.
    pub fn read(&mut self, name: &str) -> Result<Numbers<'a>> {
        match &mut self.container {
            Container::Npz(archive, bytes) => read_entry(archive, bytes, name),
            Container::Safetensors(file) => read_tensor(file, name),
        }
    }
}

fn lengths(shape: &[usize]) -> Vec<u64> {
    shape.iter().map(|&length| length as u64).collect()
}

/// Enough of an entry to hold its header.
fn opening(entry: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    entry.take(npy::MAX_HEADER as u64).read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}

fn read_entry<'a>(
    archive: &mut ZipArchive<Cursor<&'a [u8]>>,
    bytes: &'a [u8],
    name: &str,
) -> Result<Numbers<'a>> {
    let mut entry = archive.by_name(&format!("{name}.npy")).map_err(damaged)?;
    let size = entry.size();
    require!(size <= MAX_BYTES, "`{name}` inflates to {size} bytes; the limit is 4 GiB");
    let mut inflated = opening(&mut entry)?;
    let (layout, start) = npy::header(&inflated)?;
    layout.check(size.saturating_sub(start as u64))?;
    let stored = entry.data_start().filter(|_| entry.compression() == CompressionMethod::Stored);
    // One byte past the claimed size exposes a false claim, and reading to the end checks the CRC.
    let mut rest = entry.take((size + 1).saturating_sub(inflated.len() as u64));
    match stored.and_then(|start| bytes.get(start as usize..)?.get(..size as usize)) {
        Some(in_place) => {
            io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
            npy::read(Cow::Borrowed(in_place))
        }
        None => {
            rest.read_to_end(&mut inflated).map_err(damaged)?;
            npy::read(Cow::Owned(inflated))
        }
    }
}

fn read_tensor<'a>(file: &SafeTensors<'a>, name: &str) -> Result<Numbers<'a>> {
    let view = file.tensor(name).map_err(damaged)?;
    let size = view.dtype().bitsize() / 8;
    let element = match view.dtype() {
        Dtype::F16 | Dtype::F32 | Dtype::F64 => Element::Float(size),
        Dtype::BF16 => Element::BrainFloat,
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Element::Signed(size),
        Dtype::BOOL | Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Element::Unsigned(size),
        other => {
            return Err(Error::Invalid(format!("`{name}` has type {other}\n  Save it as F32.")));
        }
    };
    let shape = lengths(view.shape());
    let layout = Layout { shape, element, big_endian: false, column_major: false };
    Numbers::encoded(Cow::Borrowed(view.data()), layout)
}
