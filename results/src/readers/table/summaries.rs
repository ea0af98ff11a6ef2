//! Which rows of a table sum up the others. `mean` may also name a method, a setting or an example.

use std::collections::{BTreeMap, BTreeSet};

use super::{Column, Table};
use crate::readers::hints::Hints;
use crate::readers::names::{Role, STATISTICS, TOTALS, has_word, is_summary};
use crate::spelling::{is_among, plain_name};

/// The other words in names such as `Mean of all runs`.
const FILLERS: &str = "all of over across the grand runs seeds methods models rows";

pub(super) fn lines(table: &Table, hints: &Hints) -> BTreeSet<u64> {
    let is_method =
        |it: &Column<'_>| hints.method.as_ref().map_or(it.role == Role::Method, |name| it.is(name));
    let (method, seed) =
        (table.columns().find(is_method), table.columns().find(|it| it.role == Role::Seed));
    let lacks = |column: Option<Column<'_>>, row| column.is_some_and(|it| it.text(row).is_empty());
    let first = table.columns().find(|it| it.words().next().is_some()).map(|it| it.place);
    let mut lines = BTreeSet::new();
    for column in table.columns() {
        let mut counts = BTreeMap::<&str, usize>::new();
        column.words().for_each(|it| *counts.entry(it.1).or_default() += 1);
        let names_rows = is_method(&column) || method.is_none() && first == Some(column.place);
        // Such as a spreadsheet's own `sgd Average`.
        let is_subtotal =
            |(name, word): (&str, &str)| counts.contains_key(name) && is_summary(word);
        // Where other names come up again and again, one that stands alone needs less of a sign.
        let repeated = counts.iter().filter(|it| names_rows && *it.1 > 1);
        let repeated: BTreeSet<String> = repeated.map(|it| plain_name(it.0)).collect();
        let is_odd = |row, text: &str| {
            let is_last = row + 1 == table.rows();
            // `Mean Teacher` is a method, and so is `sam_avg` if it has a seed.
            let is_bare = plain_name(text).split('_').all(|word| {
                [TOTALS, STATISTICS, FILLERS].iter().any(|it| is_among(word, it))
                    || seed.is_none() && repeated.contains(word)
            });
            [TOTALS, STATISTICS, "all"].iter().any(|it| has_word(text, it))
                && (is_bare || lacks(seed, row))
                || is_last && is_sum(table, row)
        };
        let (found, names): (Vec<_>, Vec<_>) = column.words().partition(|&(row, text)| {
            is_summary(text)
                || text.rsplit_once(' ').is_some_and(is_subtotal)
                || !repeated.is_empty() && counts[text] == 1 && is_odd(row, text)
        });
        let is_numeric = names.is_empty() && !found.is_empty() && column.has_numbers();
        for (row, text) in found {
            let is_closing = counts[text] == 1 && names.last().is_none_or(|it| it.0 < row);
            let mut beside =
                [row.wrapping_sub(1), row + 1].into_iter().filter(|&it| it < table.rows());
            let is_alone = seed.is_none()
                && is_method(&column)
                && is_summary(text)
                && beside.all(|it| column.text(it) != text);
            let is_subtotal = text.rsplit_once(' ').is_some_and(is_subtotal) && counts[text] == 1;
            let is_marked =
                has_word(text, TOTALS) || lacks(seed, row) || is_closing || is_alone || is_subtotal;
            if is_numeric || lacks(method, row) || names_rows && is_marked {
                lines.insert(table.lines[row]);
            }
        }
    }
    lines
}

/// Whether the `last` row has the sum of the three or more above it, in every column of decimals.
fn is_sum(table: &Table, last: usize) -> bool {
    let mut decimals =
        table.columns().filter(|it| !it.is_whole() && it.number(last).is_finite()).peekable();
    let is_sum = |it: Column<'_>| (it.numbers().sum::<f64>() / it.number(last) - 2.0).abs() < 1e-3;
    last >= 3 && decimals.peek().is_some() && decimals.all(is_sum)
}
