//! Which columns of a table hold a classifier's outputs.

use std::collections::BTreeSet;

use flatlab_shared::{Result, require};

use super::hints::Hints;
use super::names::{LABELS, Role, has_word};
use super::table::{Column, MANY_ROWS, Table, titles};
use crate::spelling::{is_among, plain_name};

pub(super) const LOGITS: &str = "logit logits";
pub(super) const PROBABILITIES: &str = "p prob probs proba probability probabilities";
/// Columns that describe an example, if their cells bear the name out: a class may be called `loss`
/// too. The first hold whole numbers, and the second none below 0.
const COUNTERS: &str = "pred y_pred y_hat predicted prediction correct seed fold batch";
const AMOUNTS: &str = "confidence conf loss nll entropy margin max_prob pred_prob sample_weight";

/// Whether a word of its name, but for any number, is in `list`.
pub(super) fn is_called(column: Column<'_>, list: &str) -> bool {
    has_word(&column.name.replace(char::is_numeric, ""), list)
}

/// Of `columns`, which are neither ids nor labels.
pub(super) fn choose<'t>(
    table: &Table,
    mut columns: Vec<Column<'t>>,
    hints: &Hints,
) -> Result<Vec<Column<'t>>> {
    if !hints.values.is_empty() {
        columns.retain(|it| it.is_among(&hints.values));
        return Ok(columns);
    }
    let is_clock = |it: &Column<'_>| it.role == Role::Clock && it.numbers().all(|it| it >= 0.0);
    let is_position = |it: &Column<'_>| it.role == Role::Position && it.is_whole();
    let is_timed = columns.iter().any(|it| is_clock(it) || is_position(it));
    let is_aside = |it: &Column<'_>| {
        let name = plain_name(it.name);
        (is_among(&name, COUNTERS) || is_among(&name, LABELS)) && it.is_whole()
            || is_among(&name, AMOUNTS) && it.numbers().all(|it| it >= 0.0)
    };
    columns.retain(|it| it.role == Role::Unknown || it.has_numbers());
    columns.retain(|it| !(it.is_text() || is_clock(it) || is_position(it) || is_aside(it)));
    let count = |list| columns.iter().filter(|&&it| is_called(it, list)).count();
    // Of the 26 letters, `p` is a class like any other.
    match (count(LOGITS), count(PROBABILITIES)) {
        (1.., _) => columns.retain(|&it| is_called(it, LOGITS)),
        (0, 2..) => columns.retain(|&it| is_called(it, PROBABILITIES)),
        _ => {
            let is_curve = columns.len() == 1 && !is_called(columns[0], PROBABILITIES) && is_timed;
            require!(
                !is_curve
                    && (columns.is_empty()
                        || columns
                            .iter()
                            .any(|it| it.role != Role::Metric || is_called(*it, "score scores"))),
                "it is a log of training, not logits\n  `flatlab compare` reads logs. If there are logits, name their columns with --columns."
            );
            let is_alone = columns.len() == 1;
            columns.retain(|&it| {
                is_alone
                    || it.name.len() == 1
                    || !is_called(it, PROBABILITIES)
                    || it.numbers().any(|it| it < 0.0)
            });
        }
    }
    let counts = |it: &Column<'_>| table.rows() >= 4 && it.counts_up() && hints.index.is_none();
    require!(
        !columns.first().is_some_and(counts),
        "its first column counts up by one, so it could be row numbers or values\n  Say which with --index yes or --index no."
    );
    // A few that differ from all the rest: labels, a clock, or a weight beside numbered classes.
    let is_long = table.rows() >= MANY_ROWS;
    let oddities: [&dyn Fn(&Column<'_>) -> bool; 3] = [
        &|it| is_long && it.is_whole() && it.numbers().any(|it| it != 0.0),
        &|it| {
            is_long && it.numbers().all(|it| it >= 0.0) && it.numbers().is_sorted_by(|a, b| a < b)
        },
        &|it| !it.name.is_empty() && !it.name.ends_with(char::is_numeric),
    ];
    for is_odd in oddities {
        let odd: Vec<_> = columns.iter().copied().filter(is_odd).collect();
        require!(
            odd.is_empty()
                || odd.len() > 2
                || columns.len() < 2 * odd.len() + 1
                || hints.index == Some(false) && odd[0].place == 0,
            "column {} is not like the others, so it may be no class\n  \
             If it holds the labels, name it with --label-column; else use --ignore, or name the classes with --columns.",
            titles(odd)
        );
    }
    // However many they are: one-hot targets, or weights, beside logits that range widely.
    let (narrow, wide): (Vec<_>, Vec<_>) =
        columns.iter().copied().partition(|it| it.numbers().all(|it| (0.0..=1.0).contains(&it)));
    let is_signed =
        |it: &Column<'_>| it.numbers().any(|it| it < 0.0) && it.numbers().any(|it| it.abs() > 2.0);
    require!(
        table.rows() < 3 * MANY_ROWS
            || wide.len() < 2
            || !wide.iter().all(is_signed)
            || narrow.iter().all(|it| it.numbers().all(|it| it == 0.0)),
        "unlike the other columns, {} stay from 0 to 1, so they may be no classes\n  \
         Use --ignore, or name the classes with --columns.",
        titles(narrow)
    );
    Ok(columns)
}

/// Puts `columns` in the order of the numbers that their names end in, if those count from 0 or 1:
/// sorted as text, `class10` stands before `class2`.
pub(super) fn sort(columns: &mut [Column<'_>]) {
    let number = |it: &Column<'_>| {
        it.name[it.name.trim_end_matches(|it: char| it.is_ascii_digit()).len()..]
            .parse::<usize>()
            .ok()
    };
    let numbers: BTreeSet<usize> = columns.iter().filter_map(number).collect();
    if numbers.len() == columns.len() && numbers.last() <= Some(&columns.len()) {
        columns.sort_by_key(number);
    }
}
