//! Blocks for a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, Table, Width};

use super::block::{Block, one_line};
use crate::spelling::wrapped;

/// The columns of a terminal.
pub(super) const WIDTH: usize = 100;
const AXIS_WIDTH: usize = 56;
/// Between two columns.
const GAP: u16 = 3;
/// A name is wrapped to no fewer columns than this.
const LEAST_NAME: usize = 16;

/// As [`text`], within [`WIDTH`]: sentences are wrapped, and so is the first column of a table.
pub(super) fn narrow_text(blocks: &[Block]) -> String {
    let wrap = |text: &String| wrapped(&one_line(text), WIDTH);
    let set = |block: &Block| match block {
        Block::Table { title, header, text_columns, rows } => {
            let mut table = plain(header, *text_columns, rows);
            let (names, whole) = (table.column_max_content_widths()[0], width_of(&table));
            let room = usize::from(names).saturating_sub(whole.saturating_sub(WIDTH));
            let room = Width::Fixed(room.max(LEAST_NAME) as u16 + GAP);
            table.set_constraints([ColumnConstraint::UpperBoundary(room)]);
            [wrap(title), vec![table.trim_fmt()]].concat().join("\n")
        }
        Block::Notes(notes) => Vec::from_iter(notes.iter().flat_map(wrap)).join("\n"),
        other => wrap(&text(std::slice::from_ref(other))).join("\n"),
    };
    blocks.iter().map(set).collect::<Vec<_>>().join("\n\n")
}

fn plain(header: &[String], text_columns: usize, rows: &[Vec<String>]) -> Table {
    let line = |cells: &[String]| Vec::from_iter(cells.iter().map(|cell| one_line(cell)));
    styled(line(header), text_columns, rows.iter().map(|row| line(row)))
}

fn width_of(table: &Table) -> usize {
    let widths = table.column_max_content_widths().into_iter().map(usize::from);
    widths.map(|it| it + usize::from(GAP)).sum::<usize>() - usize::from(GAP)
}

/// The columns that these rows take, with nothing wrapped.
pub(super) fn table_width(header: &[String], rows: &[Vec<String>]) -> usize {
    width_of(&plain(header, 0, rows))
}

/// `blocks`, with an empty line between each two.
pub fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("══ {} ══", one_line(text)),
        Block::Table { title, header, text_columns, rows } => {
            format!("{}\n{}", one_line(title), plain(header, *text_columns, rows).trim_fmt())
        }
        Block::Dots { title, series, ends } => {
            let lines = dots(series, ends);
            format!("{title}\n{}", lines.lines().map(one_line).collect::<Vec<_>>().join("\n"))
        }
        Block::Notes(notes) => notes.iter().map(|it| one_line(it)).collect::<Vec<_>>().join("\n"),
    };
    blocks.iter().map(set).collect::<Vec<_>>().join("\n\n")
}

/// A plain table whose first `text_columns` are aligned left, and the rest, its numbers, right.
pub fn table(
    header: &[&str],
    text_columns: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    styled(header.iter().map(|&it| it.into()).collect(), text_columns, rows).trim_fmt()
}

fn styled(
    header: Vec<String>,
    text_columns: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> Table {
    let mut table = Table::new();
    table.load_preset(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, GAP));
        if index >= text_columns {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// Every run as a dot on one axis, so that the overlap between methods can be seen.
fn dots(series: &[(String, Vec<f64>)], [low, high]: &[String; 2]) -> String {
    let line = |(name, shares): &(String, Vec<f64>)| {
        let mut counts = [0; AXIS_WIDTH];
        for share in shares {
            counts[(share * (AXIS_WIDTH - 1) as f64).round() as usize] += 1;
        }
        let mark = |count: u32| match count {
            0 => '·',
            1 => '●',
            _ => char::from_digit(count, 10).unwrap_or('+'),
        };
        vec![name.clone(), counts.map(mark).iter().collect()]
    };
    let axis = format!("{low}{high:>rest$}", rest = AXIS_WIDTH.saturating_sub(low.len()));
    table(&["", &axis], 2, series.iter().map(line))
}
