//! What the probe reads: logits, labels and given noise, each checked for what it must be.

use flatlab_shared::numbers::Numbers;
use flatlab_shared::{Error, Result, require};

use super::bundle;
use super::classes::{self, LOGITS, PROBABILITIES, is_called};
use super::hints::Hints;
use super::labels::{self, Ids};
use super::names::LABELS;
use super::table::{Table, titles, unused};

/// Past this size, the difference of two logits could overflow.
const LARGEST: f64 = 1e300;
/// Where the least probability above 0 is below this, only an f32's range has made the zeros.
const UNDERFLOW: f64 = 1e-30;

/// A file of logits, all of them finite or −∞, with one that is finite in every row.
#[derive(Clone, Debug)]
pub struct LogitsFile<'a> {
    /// One row for each example, one column for each class.
    pub logits: Numbers<'a>,
    /// Each row's class, or [`UNLABELLED`](flatlab_shared::metrics::UNLABELLED).
    pub labels: Option<Vec<u32>>,
    /// What was inferred.
    pub notes: Vec<String>,
    own_labels: Option<Vec<f64>>,
    /// Only a table has the rest.
    ids: Vec<Ids>,
    classes: Vec<String>,
    lines: Vec<u64>,
    /// Whether the names say that the values are probabilities, or say that they are logits.
    are_probabilities: Option<bool>,
}

/// Reads `.npy`, `.npz`, safetensors, a workbook or delimited text.
pub fn read_logits<'a>(bytes: &'a [u8], hints: &Hints) -> Result<LogitsFile<'a>> {
    let mut file = match bundle::array(bytes, hints, "logits", 2)? {
        Some(found) => LogitsFile::of(found.array, found.labels, found.notes),
        None => LogitsFile::of_table(bytes, hints)?,
    };
    let (shape, count) = (file.logits.shape(), file.logits.count());
    require!(
        shape.iter().filter(|&&length| length > 1).count() <= 2
            && (shape.len() <= 2 || file.logits.columns() > 1),
        "its array has shape {shape:?}, but logits are rows × classes"
    );
    if shape.len() == 1 || file.logits.columns() == 1 {
        let values = file.logits.rows(0..file.logits.row_count());
        let is_labelled = hints.has_labels || file.own_labels.is_some();
        require!(
            hints.probabilities.or(file.are_probabilities).is_some()
                || (shape.len() > 1 || is_labelled) && values.iter().any(|it| it.fract() != 0.0),
            "it has one column or axis, but logits are rows × classes\n  \
             For a binary classifier's outputs, say --probabilities no, or --probabilities yes."
        );
        let is_chance = hints.probabilities.unwrap_or(
            values.iter().all(|it| (0.0..=1.0).contains(it))
                && file.are_probabilities != Some(false),
        );
        let pair = |&it: &f64| [if is_chance { 1.0 - it } else { 0.0 }, it];
        file.logits = Numbers::decoded(2, values.iter().flat_map(pair).collect());
        file.are_probabilities = Some(is_chance);
        file.notes.push(format!("its {count} values are a binary classifier's, each for class 1"));
    }
    file.take_logarithms(hints)?;
    if let Some(labels) = file.own_labels.take().filter(|_| !hints.has_labels) {
        file.set_labels(&labels)?;
    }
    Ok(file)
}

impl<'a> LogitsFile<'a> {
    fn of(logits: Numbers<'a>, own_labels: Option<Vec<f64>>, notes: Vec<String>) -> Self {
        let (ids, classes, lines) = Default::default();
        Self {
            logits,
            labels: None,
            notes,
            own_labels,
            ids,
            classes,
            lines,
            are_probabilities: None,
        }
    }

    fn of_table(bytes: &[u8], hints: &Hints) -> Result<Self> {
        let mut table = Table::read(bytes, hints)?;
        // With a file of labels, --label-column names one of its columns.
        let own =
            Hints { label: hints.label.clone().filter(|_| !hints.has_labels), ..hints.clone() };
        let mut columns = table.columns_for(&own)?;
        let label = labels::column(&columns, hints);
        columns.retain(|it| label.is_none_or(|label| label.place != it.place));
        let (ids, others): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .partition(|&it| !it.is_among(&hints.values) && labels::is_id(&table, it, hints));
        let mut columns = classes::choose(&table, others, hints)?;
        require!(
            !columns.is_empty(),
            "it has no column of numbers that could be logits\n  Name them with --columns."
        );
        classes::sort(&mut columns);
        columns.iter().try_for_each(|it| it.check_numbers())?;
        let classes: Vec<String> = columns.iter().map(|it| it.name.into()).collect();
        let (label, mut notes) = (label.filter(|_| !hints.has_labels), table.notes.clone());
        let own_labels = label.map(|it| labels::numbers(&table, it, &classes)).transpose()?;
        notes.push(format!("columns of classes: {}", titles(columns.iter().copied())));
        notes.extend(label.map(|it| format!("the labels are in column {}", it.title())));
        notes.extend(unused(&table, &[&columns[..], label.as_slice()].concat()));
        let says = |list| columns.len() == 1 && is_called(columns[0], list);
        let are_probabilities =
            says(LOGITS).then_some(false).or(says(PROBABILITIES).then_some(true));
        require!(
            are_probabilities != Some(true)
                || !columns[0].name.ends_with('0')
                || !hints.values.is_empty(),
            "its one column, {}, could be the chance of class 0 or of class 1\n  \
             If it is that of class 1, name it with --columns; else add a column for that class.",
            columns[0].title()
        );
        let ids = Ids::of(&table, ids.into_iter());
        let places: Vec<usize> = columns.iter().map(|it| it.place).collect();
        let logits = Numbers::decoded(places.len(), table.take(&places));
        let file = Self::of(logits, own_labels, notes);
        Ok(Self { ids, classes, lines: table.lines, are_probabilities, ..file })
    }

    /// Checks every value, and turns probabilities into logits.
    fn take_logarithms(&mut self, hints: &Hints) -> Result<()> {
        let (logits, classes) = (&self.logits, self.logits.columns());
        let (mut least, mut most, mut least_positive) =
            (f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
        let mut sum_to = [true; 2];
        for rows in logits.stretches((1usize << 14).div_ceil(classes)) {
            for (row, values) in rows.clone().zip(logits.rows(rows).chunks_exact(classes)) {
                let line =
                    || self.lines.get(row).map(|it| format!(" (line {it})")).unwrap_or_default();
                if let Some(column) = values.iter().position(|it| it.is_nan() || *it > LARGEST) {
                    let what = if values[column].is_nan() {
                        "NaN or missing"
                    } else {
                        "+inf, or too large"
                    };
                    return Err(Error::Invalid(format!(
                        "row {row}, column {column}{} is {what}\n  Rows and columns count from 0. Only -inf is allowed, for a masked class.",
                        line()
                    )));
                }
                require!(
                    values.iter().any(|&it| it > -LARGEST),
                    "row {row}{} is -inf throughout, so it predicts no class",
                    line()
                );
                // One value below 0 shows that they are logits.
                if least >= 0.0 {
                    for &value in values {
                        (least, most) = (least.min(value), most.max(value));
                        least_positive =
                            if value > 0.0 { least_positive.min(value) } else { least_positive };
                    }
                    let sum: f64 = values.iter().sum();
                    require!(
                        sum != 0.0 || least < 0.0 || hints.probabilities != Some(true),
                        "row {row}{} gives no class a chance",
                        line()
                    );
                    sum_to = [
                        sum_to[0] && (sum - 1.0).abs() < 0.02,
                        sum_to[1] && (sum - 100.0).abs() < 2.0,
                    ];
                }
            }
        }
        let told = hints.probabilities.or(self.are_probabilities);
        if !told.unwrap_or(least >= 0.0 && sum_to.contains(&true)) {
            require!(
                told.is_some() || least < 0.0 || most > 1.0 || most == 0.0 || logits.count() < 40,
                "all its values lie from 0 to 1, as probabilities do, but its rows do not sum to 1\n  \
                 Say which they are with --probabilities yes or --probabilities no."
            );
            return Ok(());
        }
        require!(least >= 0.0, "it holds {least}, which is no probability");
        require!(
            least > 0.0 || least_positive < UNDERFLOW || hints.probabilities.is_some(),
            "it holds probabilities, and rounding has made some of them 0, so their logits are lost\n  \
             Save the logits, or every digit. If those classes really have no chance, say --probabilities yes."
        );
        self.logits =
            std::mem::replace(&mut self.logits, Numbers::decoded(1, Vec::new())).logarithms();
        self.notes.push("its values are probabilities, so their logarithms are the logits".into());
        Ok(())
    }

    fn set_labels(&mut self, labels: &[f64]) -> Result<()> {
        let (rows, classes) = (self.logits.row_count(), self.logits.columns());
        self.labels = Some(labels::to_classes(labels, rows, classes, &mut self.notes)?);
        Ok(())
    }

    /// Takes its labels from another file: by id if both have ids, else by position.
    pub fn read_labels(&mut self, bytes: &[u8], hints: &Hints) -> Result<()> {
        let rows = self.logits.row_count();
        if let Some(found) = bundle::array(bytes, &Hints::default(), LABELS, 1)? {
            let (array, shape) = (&found.array, found.array.shape());
            require!(
                array.count() == rows,
                "it has shape {shape:?}, but these logits need {rows} labels"
            );
            return self.set_labels(&array.rows(0..array.row_count()));
        }
        let read = |header| {
            let table = Table::read(bytes, &Hints { header, ..Hints::default() })?;
            let (labels, how) = labels::read(&table, rows, &self.ids, &self.classes, hints)?;
            require!(
                labels.len() == rows,
                "there are {} labels for {rows} rows of logits",
                labels.len()
            );
            Ok::<_, Error>((labels, how))
        };
        // The number of rows is known, so here a wrong guess cannot pass.
        let (labels, how) = read(None).or_else(|error| read(Some(false)).map_err(|_| error))?;
        self.notes.push(how);
        self.set_labels(&labels)
    }
}

/// Reads the draws for `logits`, already scaled by ε: trials × rows × classes.
pub fn read_noise<'a>(bytes: &'a [u8], logits: &Numbers<'_>) -> Result<Numbers<'a>> {
    let noise = match bundle::array(bytes, &Hints::default(), "sigma", 3)? {
        Some(found) => found.array,
        None => {
            LogitsFile::of_table(bytes, &Hints { values: vec!["*".into()], ..Hints::default() })?
                .logits
        }
    };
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
