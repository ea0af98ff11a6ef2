//! Blocks as Markdown, in which no name becomes markup.

use super::block::{Block, one_line};

fn escaped(text: &str) -> String {
    let escape = |letter: char| {
        if "\\`*_[]<>|&~$#".contains(letter) { format!("\\{letter}") } else { letter.into() }
    };
    one_line(text).chars().map(escape).collect()
}

pub(super) fn text(blocks: &[Block]) -> String {
    let line = |cells: &Vec<String>| {
        format!("| {} |", cells.iter().map(|it| escaped(it)).collect::<Vec<_>>().join(" | "))
    };
    let set = |block: &Block| match block {
        Block::Heading(text) => Some(format!("## {}", escaped(text))),
        Block::Table { title, header, text_columns, rows } => {
            let rule =
                "|---".repeat(*text_columns) + &"|--:".repeat(header.len() - text_columns) + "|";
            let rows = rows.iter().map(line).collect::<Vec<_>>().join("\n");
            Some(format!("### {}\n\n{}\n{rule}\n{rows}", escaped(title), line(header)))
        }
        Block::Dots { .. } => None,
        Block::Notes(notes) => {
            Some(notes.iter().map(|it| format!("- {}", escaped(it))).collect::<Vec<_>>().join("\n"))
        }
    };
    blocks.iter().filter_map(set).collect::<Vec<_>>().join("\n\n")
}
