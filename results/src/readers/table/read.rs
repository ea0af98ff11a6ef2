//! Fills a table from a file's bytes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::{Result, require};

use super::{Heading, Table, listed, summaries};
use crate::readers::delimited::Delimited;
use crate::readers::hints::Hints;
use crate::readers::layout::Layout;
use crate::readers::names::{Role, heading, is_summary, is_void};
use crate::readers::npy;

impl Table {
    pub(in crate::readers) fn read(bytes: &[u8], hints: &Hints) -> Result<Self> {
        let headed = |(name, role): (&str, Role)| Heading {
            name: name.into(),
            role,
            texts: BTreeMap::new(),
        };
        if bytes.starts_with(npy::MAGIC) {
            let array = npy::read(Cow::Borrowed(bytes))?;
            let shape = array.shape();
            require!(shape.len() <= 2, "its array has shape {shape:?}, not rows × columns");
            hints.admit(shape.iter().map(|&it| it as u64))?;
            let headings =
                (0..array.count() / shape[0]).map(|_| headed(("", Role::Unknown))).collect();
            let (values, lines) =
                (array.rows(0..array.row_count()), (1..=shape[0] as u64).collect());
            return Ok(Self { headings, values, lines, notes: Vec::new() });
        }
        let source = Delimited::read(bytes, hints.sheet.as_deref())?;
        let layout = Layout::of(&source, hints.header)?;
        let headings = layout.names.iter().map(|it| headed(heading(it))).collect();
        let (mut table, width) = (Self { headings, ..Self::default() }, layout.names.len());
        let (mut left_out, mut remark) = (BTreeSet::new(), None);
        for (place, (line, cells)) in source.records().enumerate() {
            if layout.header.as_ref().is_some_and(|it| it.1 == cells) {
                continue;
            }
            let is_aside = place < layout.start || layout.is_comment(&source, &cells);
            if is_aside || layout.is_remark(&source, &cells) {
                remark = remark.or((!is_aside && !is_summary(&cells[0])).then_some(line));
                left_out.insert(line);
                continue;
            }
            require!(
                remark.is_none() || cells.iter().any(is_summary),
                "line {} has text among the rows\n  If it heads another table, join the two, with a column that tells them apart.",
                remark.unwrap_or_default()
            );
            require!(
                cells.len() <= width,
                "line {line} has {} cells, but the table has {width} columns\n  \
                 Name every column, and quote a cell that holds the separator, as a decimal comma may.",
                cells.len()
            );
            for (heading, cell) in
                table.headings.iter_mut().zip(cells.iter().chain(std::iter::repeat("")))
            {
                let number =
                    if cell.is_empty() { None } else { source.number(cell) }.unwrap_or(f64::NAN);
                // A long id would lose digits as a number.
                let is_long = cell.len() > 15 && cell.bytes().all(|it| it.is_ascii_digit());
                if !cell.is_empty() && (number.is_nan() || is_long || cell.ends_with('%')) {
                    heading.texts.insert(line, (cell.into(), number.is_nan() && !is_void(cell)));
                }
                table.values.push(number);
            }
            table.lines.push(line);
            hints.admit([table.values.len() as u64])?;
            require!(
                table.values.len() / 4 < source.size().max(1 << 18),
                "its rows are almost empty"
            );
        }
        let summaries = summaries::lines(&table, hints);
        table.remove(&summaries);
        require!(!table.lines.is_empty(), "it has no rows of numbers");
        left_out.extend(summaries);
        let lines = listed(left_out.iter().map(u64::to_string));
        table.notes.extend(
            (!lines.is_empty())
                .then(|| format!("lines left out as titles, totals or remarks: {lines}")),
        );
        Ok(table)
    }

    fn remove(&mut self, lines: &BTreeSet<u64>) {
        let width = self.headings.len();
        let mut kept =
            self.lines.iter().flat_map(|it| std::iter::repeat_n(!lines.contains(it), width));
        self.values.retain(|_| kept.next() == Some(true));
        self.lines.retain(|it| !lines.contains(it));
        self.headings.iter_mut().for_each(|it| it.texts.retain(|line, _| !lines.contains(line)));
    }
}
