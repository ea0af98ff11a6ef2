//! What the probe reads: logits, labels and given noise, each checked for what it must be.

use std::borrow::Cow;

use flatlab_shared::numbers::Numbers;
use flatlab_shared::{Error, Result, require};

use super::bundle::Bundle;
use super::hints::{Hints, MAX_BYTES};
use super::names::{LABEL_NAMES, plain_name};
use super::structure::{Contents, counts_up};
use super::{matrix, npy};

/// Past this size, the difference of two logits could overflow.
const LARGEST: f64 = 1e300;

/// A file of logits, all of them finite or −∞, with one that is finite in every row.
#[derive(Clone, Debug)]
pub struct LogitsFile<'a> {
    /// One row for each example, one column for each class.
    pub logits: Numbers<'a>,
    /// From a column or an array that is named for them.
    labels: Option<Vec<f64>>,
    /// How the file was read, and any warnings.
    pub notes: Vec<String>,
}

impl LogitsFile<'_> {
    /// The labels that came in the same file, if any did.
    pub fn labels(&self) -> Result<Option<Vec<u32>>> {
        self.labels.as_deref().map(|labels| to_classes(labels, &self.logits)).transpose()
    }
}

/// Which of several arrays is meant: one with such a name, else the only one with so many axes.
struct Wanted {
    names: &'static [&'static str],
    axes: usize,
}

struct Opened<'a> {
    numbers: Numbers<'a>,
    labels: Option<Vec<f64>>,
    /// For text, the line of each row.
    lines: Vec<u64>,
    notes: Vec<String>,
}

fn open<'a>(bytes: &'a [u8], hints: &Hints, wanted: &Wanted) -> Result<Opened<'a>> {
    require!(bytes.len() as u64 <= MAX_BYTES, "it is larger than the limit of 4 GiB");
    let bare = |numbers| Opened { numbers, labels: None, lines: Vec::new(), notes: Vec::new() };
    if bytes.starts_with(npy::MAGIC) {
        return npy::read(Cow::Borrowed(bytes)).map(bare);
    }
    let Some(mut bundle) = Bundle::open(bytes)? else {
        let matrix::Matrix { numbers, labels, lines, notes, .. } =
            matrix::read(bytes, hints, Contents::Classes)?;
        return Ok(Opened { numbers, labels, lines, notes });
    };
    bundle.arrays.iter().try_for_each(|it| hints.admit(it.1.iter().copied()))?;
    let name = choose(&bundle, hints.key.as_deref(), wanted)?;
    let mut opened = bare(bundle.read(&name)?);
    if bundle.arrays.len() > 1 {
        opened.notes.push(format!("reading the array `{name}`"));
    }
    if let Some(labels) = named(&bundle, LABEL_NAMES).filter(|labels| *labels != name) {
        match bundle.read(&labels) {
            // A few wrong labels are refused when they are used; a great many would fill the memory.
            Ok(array)
                if array.columns() > 1 && array.row_count() > 1
                    || array.count() > opened.numbers.count() =>
            {
                let shape = array.shape();
                opened.notes.push(format!("warning: `{labels}` is left out: it has shape {shape:?}, not a class for each row"));
            }
            Ok(array) => opened.labels = Some(array.rows(0..array.row_count())),
            Err(cause) => opened.notes.push(format!("warning: `{labels}` is left out: {cause}")),
        }
    }
    Ok(opened)
}

fn named(bundle: &Bundle<'_>, names: &[&str]) -> Option<String> {
    let find = |name: &&str| bundle.arrays.iter().find(|it| plain_name(&it.0) == *name);
    names.iter().find_map(find).map(|it| it.0.clone())
}

fn choose(bundle: &Bundle<'_>, key: Option<&str>, wanted: &Wanted) -> Result<String> {
    let fitting = bundle.arrays.iter().filter(|(name, shape)| match key {
        Some(key) => name == key,
        None => shape.len() == wanted.axes || bundle.arrays.len() == 1,
    });
    let only = match fitting.collect::<Vec<_>>()[..] {
        [(name, _)] => Some(name.clone()),
        _ => None,
    };
    named(bundle, wanted.names).filter(|_| key.is_none()).or(only).ok_or_else(|| {
        let listed =
            bundle.arrays.iter().take(12).map(|(name, shape)| format!("`{name}` {shape:?}"));
        let advice = match (key, wanted.axes) {
            (Some(key), _) => format!("None is called `{key}`."),
            (None, 2) => "Name the one with the logits with --key, or call it `logits`.".into(),
            (None, _) => format!("Call the one that you mean `{}`.", wanted.names[0]),
        };
        Error::Invalid(format!("it holds {}\n  {advice}", listed.collect::<Vec<_>>().join(", ")))
    })
}

/// Reads `.npy`, `.npz`, safetensors or delimited text.
pub fn read_logits<'a>(bytes: &'a [u8], hints: &Hints) -> Result<LogitsFile<'a>> {
    let Opened { numbers: logits, labels, lines, mut notes } =
        open(bytes, hints, &Wanted { names: &["logits"], axes: 2 })?;
    let (shape, classes) = (logits.shape(), logits.columns());
    hints.admit(shape.iter().map(|&it| it as u64))?;
    require!(
        shape.iter().filter(|&&length| length > 1).count() <= 2
            && (shape.len() <= 2 || classes > 1),
        "its array has shape {shape:?}, but logits are rows × classes"
    );
    require!(
        classes >= 2,
        "it has one column, but logits need one for each class, two or more\n  \
         For a binary classifier's single logit, put a column of zeros before it."
    );
    if shape.len() == 1 {
        notes.push(
            "warning: the array has one axis, so it is read as the classes of a single example"
                .into(),
        );
    }
    let mut are_probabilities = true;
    for rows in logits.stretches((1usize << 14).div_ceil(classes)) {
        for (row, values) in rows.clone().zip(logits.rows(rows).chunks_exact(classes)) {
            let line = || lines.get(row).map(|it| format!(" (line {it})")).unwrap_or_default();
            if let Some(column) = values.iter().position(|it| it.is_nan() || *it > LARGEST) {
                let what = match values[column].is_nan() {
                    true if lines.is_empty() => "NaN",
                    true => "NaN or missing",
                    false => "+inf, or too large",
                };
                return Err(Error::Invalid(format!(
                    "row {row}, column {column}{} is {what}\n  \
                     Rows and columns count from 0. Only -inf is allowed, for a masked class.",
                    line()
                )));
            }
            require!(
                values.iter().any(|&it| it > -LARGEST),
                "row {row}{} is -inf throughout, so it predicts no class",
                line()
            );
            are_probabilities = are_probabilities
                && values.iter().all(|it| (0.0..=1.0).contains(it))
                && (values.iter().sum::<f64>() - 1.0).abs() < 0.02;
        }
    }
    if are_probabilities {
        notes.push(
            "warning: every row lies in [0, 1] and sums to 1, so these look like probabilities; \
             they are probed as logits, so take their logarithm first"
                .into(),
        );
    }
    Ok(LogitsFile { logits, labels, notes })
}

/// Reads one class for each row of `logits`, counted from 0, and adds to `notes` what it assumed.
pub fn read_labels(
    bytes: &[u8],
    logits: &Numbers<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<u32>> {
    if let Some(labels) = matrix::read_comma_wholes(bytes) {
        return to_classes(&labels, logits);
    }
    let mut read = |hints: Hints| -> Result<Vec<u32>> {
        let Opened { numbers, labels, lines, .. } =
            open(bytes, &hints, &Wanted { names: LABEL_NAMES, axes: 1 })?;
        require!(
            !lines.is_empty() || numbers.count() <= logits.count(),
            "it has shape {:?}, but these logits need {} labels",
            numbers.shape(),
            logits.row_count()
        );
        let values = numbers.rows(0..numbers.row_count());
        let firsts = values.iter().step_by(2).copied().map(Some);
        let labels = match labels.filter(|_| !lines.is_empty()) {
            Some(named) => named,
            None if numbers.columns() == 1 || numbers.row_count() == 1 => values,
            None if numbers.columns() == 2 && !lines.is_empty() && counts_up(firsts) => {
                values.into_iter().skip(1).step_by(2).collect()
            }
            None => {
                return Err(Error::Invalid(format!(
                    "it has shape {:?}, but labels are one class number for each row\n  Of several columns, head theirs `label`.",
                    numbers.shape()
                )));
            }
        };
        let has_header = lines.len() == logits.row_count() + 1 && labels[0] == 0.0;
        let classes = to_classes(&labels[usize::from(has_header)..], logits)?;
        notes.extend(has_header.then(|| {
            "the labels' first 0 is one too many, and is read as pandas's column name".into()
        }));
        Ok(classes)
    };
    // The number of rows is known, so here a wrong guess cannot pass.
    let all_rows = Hints { header: Some(false), index: Some(false), ..Hints::default() };
    read(Hints::default()).or_else(|error| read(all_rows).map_err(|_| error))
}

fn to_classes(labels: &[f64], logits: &Numbers<'_>) -> Result<Vec<u32>> {
    let (rows, classes) = (logits.row_count(), logits.columns());
    require!(labels.len() == rows, "there are {} labels for {rows} rows of logits", labels.len());
    let to_class = |(row, &label): (usize, &f64)| {
        let from_one = label == classes as f64 && !labels.contains(&0.0);
        require!(
            label.fract() == 0.0 && (0.0..classes as f64).contains(&label),
            "row {row} has label {label}, but the logits have {classes} classes, numbered 0 to {}{}",
            classes - 1,
            if from_one { "\n  These seem to count from 1, as R's do: subtract 1." } else { "" }
        );
        Ok(label as u32)
    };
    labels.iter().enumerate().map(to_class).collect()
}

/// Reads the draws for `logits`, already scaled by ε: trials × rows × classes.
pub fn read_noise<'a>(bytes: &'a [u8], logits: &Numbers<'_>) -> Result<Numbers<'a>> {
    let noise = open(bytes, &Hints::default(), &Wanted { names: &["sigma"], axes: 3 })?.numbers;
    let wanted = [logits.row_count(), logits.columns()];
    require!(
        noise.shape().len() <= 3 && noise.shape().ends_with(&wanted),
        "it has shape {:?}, but these logits need [trials, {}, {}]",
        noise.shape(),
        wanted[0],
        wanted[1]
    );
    for rows in noise.stretches(wanted[0]) {
        let trial = rows.start / wanted[0];
        let is_finite = noise.rows(rows).iter().all(|it| it.abs() < LARGEST);
        require!(is_finite, "trial {trial} holds NaN or infinity");
    }
    Ok(noise)
}
