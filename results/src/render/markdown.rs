//! A comparison as Markdown, in which no name becomes markup.

use super::block::{Block, one_line};
use super::paper::PaperTable;
use crate::comparison::Comparison;

/// What a caption opens with, as Pandoc reads it.
pub(crate) const CAPTION: &str = "Table: ";

fn escaped(text: &str) -> String {
    let escape = |letter: char| {
        if "\\`*_[]<>|&~$#".contains(letter) { format!("\\{letter}") } else { letter.into() }
    };
    one_line(text.trim_end()).chars().map(escape).collect()
}

fn line(cells: &[String]) -> String {
    format!("| {} |", cells.iter().map(|it| escaped(it)).collect::<Vec<_>>().join(" | "))
}

fn grid(header: &[String], text_columns: usize, lines: impl Iterator<Item = String>) -> String {
    let rule = "|---".repeat(text_columns) + &"|--:".repeat(header.len() - text_columns) + "|";
    [line(header), rule].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}

fn list(notes: &[String]) -> String {
    notes.iter().map(|it| format!("- {}", escaped(it))).collect::<Vec<_>>().join("\n")
}

/// One table with its caption.
pub fn table(comparison: &Comparison) -> String {
    let PaperTable { caption, header, text_columns, sections, notes } = PaperTable::of(comparison);
    let lines = sections.iter().flat_map(|(name, rows)| {
        let heading = format!("| **{}** |{}", escaped(name), " |".repeat(header.len() - 1));
        (!name.is_empty()).then_some(heading).into_iter().chain(rows.iter().map(|row| line(row)))
    });
    let grid = grid(&header, text_columns, lines);
    format!("{grid}\n\n{CAPTION}{}\n\n{}", escaped(&caption), list(&notes))
}

pub(super) fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => Some(format!("## {}", escaped(text))),
        Block::Table { title, header, text_columns, rows } => {
            let grid = grid(header, *text_columns, rows.iter().map(|row| line(row)));
            Some(format!("### {}\n\n{grid}", escaped(title)))
        }
        Block::Dots { .. } => None,
        Block::Notes(notes) => Some(list(notes)),
    };
    blocks.iter().filter_map(set).collect::<Vec<_>>().join("\n\n")
}
