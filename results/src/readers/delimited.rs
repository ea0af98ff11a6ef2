//! Delimited text as cells and numbers. The separator and the decimal mark are those under which
//! the most cells are numbers.

use std::borrow::Cow;
use std::cmp::Reverse;

use csv::StringRecord;
use flatlab_shared::metrics::argmax;
use flatlab_shared::{Error, Result, require};

use super::names::is_missing;
use super::workbook;
use crate::spelling::is_among;

/// In order of preference. A space stands for any run of spaces and tabs.
const SEPARATORS: [u8; 5] = *b",\t;| ";

pub(super) struct Delimited<'a> {
    text: Cow<'a, str>,
    separator: u8,
    decimal_mark: char,
}

/// A line's number, from 1, and its cells, which are trimmed and end at the last that is not empty.
pub(super) type Record = (u64, StringRecord);

impl<'a> Delimited<'a> {
    /// Reads a workbook's `sheet`, UTF-8, or the encoding that a byte-order mark names.
    pub(super) fn read(bytes: &'a [u8], sheet: Option<&str>) -> Result<Self> {
        let book = workbook::is_zip(bytes).then(|| workbook::read(bytes, sheet)).transpose()?;
        let is_text = book.is_none();
        let text = book.map_or_else(|| encoding_rs::UTF_8.decode(bytes).0, Cow::Owned);
        require!(
            !text.contains('\0'),
            "it is not text in UTF-8, nor in any other format that is read here\n  \
             If it is compressed, unpack it; if it is an .xls workbook, save it as .xlsx."
        );
        let mut source = Self { text, separator: b'\t', decimal_mark: '.' };
        if is_text {
            source.choose_separator();
        }
        // The parser lets an open quote swallow the rest of the file.
        let is_odd = source.text.bytes().filter(|&it| it == b'"').count() % 2 == 1;
        if let Some((line, cells)) = is_odd.then(|| source.records().last()).flatten() {
            let is_open = cells[cells.len() - 1].contains(['\n', '\r']);
            require!(!is_open, "line {line} opens a quote that is never closed");
        }
        source.decimal_mark = source.find_decimal_mark()?;
        Ok(source)
    }

    fn choose_separator(&mut self) {
        let fits = SEPARATORS.map(|separator| {
            self.separator = separator;
            let sample = self.sample();
            let cells = sample.iter().flat_map(|it| &it.1).filter(|cell| !cell.is_empty());
            let numbers = cells.clone().filter_map(|it| parse(it, '.').or(parse(it, ','))).count();
            // Spaces and commas also occur within cells, so they have to find many more numbers.
            let splits = sample.iter().any(|it| it.1.len() > 1) && separator != b' ';
            let weight = 1 + usize::from(splits && separator != b',');
            let is_header = |it: &[Record]| {
                it[0].1.len() == it[1].1.len() && it[0].1.iter().any(|it| is_among(it, "method"))
            };
            (
                splits && sample.windows(2).any(is_header),
                weight * numbers,
                numbers == 0 && splits,
                Reverse(cells.count() - numbers),
            )
        });
        self.separator = SEPARATORS[argmax(fits)];
        // A lone column with decimal commas reads as two, but has one name, or only zeros after them.
        let sample = self.sample();
        let is_lone = |it: &StringRecord| it.len() == 1 && parse(&it[0], '.').is_none();
        let rows = &sample[sample.iter().take_while(|it| is_lone(&it.1)).count()..];
        let is_split = |(_, it): &Record| {
            let joined = it.iter().collect::<Vec<_>>().join(",");
            !joined.contains('.')
                && parse(&joined, ',')
                    .is_some_and(|it| rows.len() < sample.len() || it % 1.0 == 0.0)
        };
        if self.separator == b',' && rows.iter().all(is_split) {
            self.separator = b';';
        }
    }

    /// A cell such as `1,234` reads either way, so the cells that do not are counted first.
    fn find_decimal_mark(&self) -> Result<char> {
        let (mut clear, mut unclear) = ([0u32; 2], [None, None]);
        for (_, cells) in self.records() {
            for cell in cells.iter().filter(|cell| cell.contains(['.', ','])) {
                match ['.', ','].map(|mark| parse(cell, mark).is_some()) {
                    [true, true] => {
                        unclear[usize::from(cell.contains(','))] = Some(cell.to_owned())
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
            return Err(Error::Invalid(format!(
                "it has both `{point}` and `{comma}`, so its decimal mark is unclear\n  \
                 Save it without thousands separators."
            )));
        }
        Ok(if clear[1] > clear[0] || (clear == [0, 0] && unclear[1].is_some()) { ',' } else { '.' })
    }

    /// Those with something in them.
    pub(super) fn records(&self) -> impl Iterator<Item = Record> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.separator);
        let (text, mut at, mut line) = (self.text.as_bytes(), 0, 1);
        // Neither reading from memory nor decoding a `str` can fail.
        builder.from_reader(text).into_records().flatten().filter_map(move |raw| {
            let mut cells = StringRecord::with_capacity(raw.as_slice().len(), raw.len());
            if self.separator == b' ' {
                cells.extend(raw.iter().flat_map(|it| it.split('\t')).filter(|it| !it.is_empty()));
            } else {
                // A space before a quote hides that quote from the parser.
                cells.extend(raw.iter().map(|cell| match cell.strip_prefix(" \"") {
                    Some(quoted) => quoted.trim_end().trim_end_matches('"'),
                    None => cell.trim(),
                }));
            }
            cells.truncate((0..cells.len()).rfind(|&column| !cells[column].is_empty())? + 1);
            // The parser's own count of lines misses blank ones before a record.
            let byte = raw.position()?.byte() as usize;
            let start = byte + text[byte..].iter().take_while(|it| b"\r\n".contains(it)).count();
            let count = |end: u8| text[at..start].iter().filter(|&&it| it == end).count() as u64;
            (line, at) = (line + count(b'\n').max(count(b'\r')), start);
            Some((line, cells))
        })
    }

    /// The first records: enough to show the table's form, however wide it is.
    pub(super) fn sample(&self) -> Vec<Record> {
        let (mut rows, mut cells) = (0, 0);
        let is_wanted = |record: &Record| {
            (rows, cells) = (rows + 1, cells + record.1.len());
            rows <= 30 || cells < 20_000
        };
        self.records().take_while(is_wanted).collect()
    }

    /// The bytes in the text.
    pub(super) fn size(&self) -> usize {
        self.text.len()
    }

    /// The number in `cell`, which may be NaN or infinite. A percentage becomes a fraction.
    pub(super) fn number(&self, cell: &str) -> Option<f64> {
        parse(cell, self.decimal_mark)
    }

    pub(super) fn is_word(&self, cell: &str) -> bool {
        self.number(cell).is_none() && !is_missing(cell)
    }
}

fn parse(cell: &str, decimal_mark: char) -> Option<f64> {
    if let (Ok(number), '.') = (cell.parse(), decimal_mark) {
        return Some(number);
    }
    if let Some(percentage) = cell.strip_suffix('%').filter(|it| !it.contains('%')) {
        return Some(parse(percentage.trim_end(), decimal_mark)? / 100.0);
    }
    let (sign, digits) = cell.strip_prefix(['-', '−']).map_or(("", cell), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once(decimal_mark).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split(['.', ',', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|it| it.len() == 3 && it.bytes().all(|it| it.is_ascii_digit()));
    let point = if whole == digits { "" } else { "." };
    // `1,` is half of a list, not a number.
    ((groups.len() == 1 || is_grouped) && (point.is_empty() || !fraction.is_empty()))
        .then_some(())?;
    format!("{sign}{}{point}{fraction}", groups.concat().replace('∞', "inf")).parse().ok()
}
