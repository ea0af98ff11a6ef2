//! Delimited text as cells and numbers. The separator and the decimal mark are those under which
//! the most cells are numbers.

use std::borrow::Cow;
use std::cmp::Reverse;

use flatlab_shared::{Result, require};

use super::names::plain_name;

/// In order of preference. A space stands for any run of spaces and tabs.
const SEPARATORS: [u8; 5] = *b",\t;| ";
const MISSING: &[&str] = &["", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "–", "—"];
const ERRORS: &[&str] = &["#div/0!", "#num!", "#value!", "#ref!", "#name?", "#null!"];
/// What a spreadsheet's closing row is called.
const SUMMARIES: &str = "total totals grand_total sum mean average avg overall median min max count \
                         sd std stdev stddev std_dev standard_deviation sem";

pub(super) struct Delimited<'a> {
    text: Cow<'a, str>,
    separator: u8,
    decimal_mark: char,
}

/// A row with something in it. Its cells are trimmed, and end at the last one that is not empty.
pub(super) struct Record {
    /// Counted from 1, as editors do.
    pub(super) line: u64,
    cells: csv::StringRecord,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    /// Empty past the row's end.
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter()
    }

    fn opening(&self) -> &str {
        self.cells().find(|cell| !cell.is_empty()).unwrap_or_default()
    }

    pub(super) fn is_comment(&self) -> bool {
        let is_row_name = |rest: &str| rest.parse::<u64>().is_ok();
        self.opening().strip_prefix('#').is_some_and(|it| !is_row_name(it))
            && !is_missing(self.opening())
    }

    pub(super) fn is_summary(&self) -> bool {
        Self::names_a_summary(self.opening())
    }

    pub(super) fn names_a_summary(cell: &str) -> bool {
        let name = plain_name(cell);
        SUMMARIES.split(' ').any(|it| it == name)
    }
}

impl<'a> Delimited<'a> {
    /// Reads UTF-8, or the encoding that a byte-order mark names.
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        Self::read_with_header(bytes, |_| false)
    }

    /// The same, preferring a separator under which an early record `is_header`.
    pub(super) fn read_with_header(
        bytes: &'a [u8],
        is_header: fn(&Record) -> bool,
    ) -> Result<Self> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        require!(
            !text.contains('\0'),
            "it is not text in UTF-8, nor in any other format that is read here\n  \
             If it is compressed, unpack it; if it is a workbook, save it as CSV."
        );
        let mut source = Self { text, separator: b',', decimal_mark: '.' };
        let fits = SEPARATORS.map(|separator| {
            source.separator = separator;
            let sample = source.sample();
            let cells = sample.iter().flat_map(Record::cells).filter(|cell| !cell.is_empty());
            let is_number = |cell: &&str| parse(cell, '.').or(parse(cell, ',')).is_some();
            let numbers = cells.clone().filter(is_number).count();
            // Spaces and commas also occur within cells, so they have to find many more numbers.
            let is_rare = !b" ,".contains(&separator) && sample.iter().any(|it| it.len() > 1);
            let weight = 1 + usize::from(is_rare);
            let fit = (numbers > 0, sample.iter().any(is_header), weight * numbers);
            (Reverse(fit), cells.count() - numbers)
        });
        source.separator = SEPARATORS[flatlab_shared::metrics::argmax(fits.map(Reverse))];
        source.check_quotes()?;
        source.decimal_mark = source.find_decimal_mark()?;
        Ok(source)
    }

    /// The parser lets an open quote swallow the rest of the file.
    fn check_quotes(&self) -> Result<()> {
        let is_odd = self.text.bytes().filter(|&it| it == b'"').count() % 2 == 1;
        let last = is_odd.then(|| self.records().last()).flatten();
        match last.filter(|it| it.cell(it.len() - 1).contains(['\n', '\r'])) {
            Some(record) => Err(flatlab_shared::Error::Invalid(format!(
                "line {} opens a quote that is never closed",
                record.line
            ))),
            None => Ok(()),
        }
    }

    /// A cell such as `1,234` reads either way, so the cells that do not are counted first.
    fn find_decimal_mark(&self) -> Result<char> {
        let (mut clear, mut unclear) = ([0u32; 2], [None, None]);
        for record in self.records() {
            for cell in record.cells().filter(|cell| cell.contains(['.', ','])) {
                match ['.', ','].map(|mark| parse(cell, mark).is_some()) {
                    [true, true] => {
                        unclear[usize::from(cell.contains(','))]
                            .get_or_insert_with(|| cell.to_owned());
                    }
                    [false, false] => {}
                    [_, comma] => clear[usize::from(comma)] += 1,
                }
            }
            if clear[0].abs_diff(clear[1]) >= 100 {
                break;
            }
        }
        if let ([0, 0], [Some(point), Some(comma)]) = (clear, &unclear) {
            return Err(flatlab_shared::Error::Invalid(format!(
                "it has both `{point}` and `{comma}`, so its decimal mark is unclear\n  \
                 Save it without thousands separators."
            )));
        }
        let is_comma = clear[1] > clear[0] || (clear == [0, 0] && unclear[1].is_some());
        Ok(if is_comma { ',' } else { '.' })
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Record> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.separator);
        let mut lines = Lines { text: self.text.as_bytes(), at: 0, line: 1 };
        // Neither reading from memory nor decoding a `str` can fail.
        builder.from_reader(self.text.as_bytes()).into_records().flatten().filter_map(move |raw| {
            let mut cells = csv::StringRecord::with_capacity(raw.as_slice().len(), raw.len());
            if self.separator == b' ' {
                let parts = raw.iter().flat_map(|cell| cell.split('\t'));
                cells.extend(parts.filter(|cell| !cell.is_empty()));
            } else {
                // A space before a quote hides that quote from the parser.
                cells.extend(raw.iter().map(|cell| match cell.strip_prefix(" \"") {
                    Some(quoted) => quoted.trim_end().trim_end_matches('"'),
                    None => cell.trim(),
                }));
            }
            let last = (0..cells.len()).rfind(|&column| !cells[column].is_empty())?;
            cells.truncate(last + 1);
            Some(Record { line: lines.of(raw.position()?.byte() as usize), cells })
        })
    }

    /// The first records: enough to show the table's form, however wide it is.
    pub(super) fn sample(&self) -> Vec<Record> {
        let mut cells = 0;
        let is_wanted = |(index, record): &(usize, Record)| {
            cells += record.len();
            *index < 30 || cells < 20_000
        };
        self.records().enumerate().take_while(is_wanted).map(|(_, record)| record).collect()
    }

    /// The number in `cell`, which may be NaN or infinite. A percentage becomes a fraction.
    pub(super) fn number(&self, cell: &str) -> Option<f64> {
        parse(cell, self.decimal_mark)
    }
}

/// Counts lines, however they end. The parser's own count misses blank lines before a record.
struct Lines<'a> {
    text: &'a [u8],
    at: usize,
    line: u64,
}

impl Lines<'_> {
    /// The line of the first text at or after `byte`, which must not go back.
    fn of(&mut self, byte: usize) -> u64 {
        let start = byte + self.text[byte..].iter().take_while(|it| b"\r\n".contains(it)).count();
        let passed = &self.text[self.at..start];
        let count = |end: u8| passed.iter().filter(|&&it| it == end).count() as u64;
        self.line += count(b'\n').max(count(b'\r'));
        self.at = start;
        self.line
    }
}

/// Whether `cell` says that there is no value, as a spreadsheet's errors do too.
pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().chain(ERRORS).any(|marker| marker.eq_ignore_ascii_case(cell))
}

fn parse(cell: &str, decimal_mark: char) -> Option<f64> {
    if let (Ok(number), '.') = (cell.parse(), decimal_mark) {
        return Some(number);
    }
    if let Some(percentage) = cell.strip_suffix('%').filter(|it| !it.contains('%')) {
        return Some(parse(percentage.trim_end(), decimal_mark)? / 100.0);
    }
    let (sign, digits) = match cell.strip_prefix(['-', '−']) {
        Some(digits) => ("-", digits),
        None => ("", cell),
    };
    let (whole, fraction) = digits.split_once(decimal_mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split(['.', ',', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    if let [first, rest @ ..] = &groups[..] {
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && rest.iter().all(|it| it.len() == 3 && it.bytes().all(|it| it.is_ascii_digit()));
        if !rest.is_empty() && !is_grouped {
            return None;
        }
    }
    let point = if fraction.is_empty() && whole == digits { "" } else { "." };
    let whole = groups.concat().replace('∞', "inf");
    // `1,` is half of a list, not a number.
    (point.is_empty() || !fraction.is_empty()).then_some(())?;
    format!("{sign}{whole}{point}{fraction}").parse().ok()
}
