//! Blocks for a terminal.

use comfy_table::{CellAlignment, Table};

use super::block::{Block, one_line};

const AXIS_WIDTH: usize = 56;

/// `blocks`, with an empty line between each two.
pub fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("══ {} ══", one_line(text)),
        Block::Table { title, header, text_columns, rows } => {
            let header: Vec<&str> = header.iter().map(String::as_str).collect();
            let rows = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect());
            format!("{}\n{}", one_line(title), table(&header, *text_columns, rows))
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
    let mut table = Table::new();
    table.load_preset(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 3));
        if index >= text_columns {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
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
