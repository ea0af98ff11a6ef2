//! Sets blocks of plain text for a terminal, Markdown or LaTeX. In each, text stays text.

use flatlab_results::results::tables::Block;

use super::dots;
use crate::console;

/// A LaTeX table cannot break across pages.
const ROWS_ON_A_PAGE: usize = 36;

/// Without the characters that break a line, or give a terminal an order.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn terminal(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => format!("══ {} ══", one_line(text)),
        Block::Table { title, header, text_columns, rows } => {
            let header: Vec<&str> = header.iter().map(String::as_str).collect();
            let rows = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect());
            format!("{}\n{}", one_line(title), console::table(&header, *text_columns, rows))
        }
        Block::Dots { title, series, ends } => {
            let lines = dots::draw(series, ends);
            format!("{title}\n{}", lines.lines().map(one_line).collect::<Vec<_>>().join("\n"))
        }
        Block::Notes(notes) => notes.iter().map(|it| one_line(it)).collect::<Vec<_>>().join("\n"),
    };
    blocks.iter().map(set).collect::<Vec<_>>().join("\n\n")
}

fn in_markdown(text: &str) -> String {
    let escape = |letter: char| {
        if "\\`*_[]<>|&~$#".contains(letter) { format!("\\{letter}") } else { letter.into() }
    };
    one_line(text).chars().map(escape).collect()
}

pub fn markdown(blocks: &[Block]) -> String {
    let line = |cells: &Vec<String>| {
        format!("| {} |", cells.iter().map(|it| in_markdown(it)).collect::<Vec<_>>().join(" | "))
    };
    let set = |block: &Block| match block {
        Block::Heading(text) => Some(format!("## {}", in_markdown(text))),
        Block::Table { title, header, text_columns, rows } => {
            let rule =
                "|---".repeat(*text_columns) + &"|--:".repeat(header.len() - text_columns) + "|";
            let rows = rows.iter().map(line).collect::<Vec<_>>().join("\n");
            Some(format!("### {}\n\n{}\n{rule}\n{rows}", in_markdown(title), line(header)))
        }
        Block::Dots { .. } => None,
        Block::Notes(notes) => Some(
            notes.iter().map(|it| format!("- {}", in_markdown(it))).collect::<Vec<_>>().join("\n"),
        ),
    };
    blocks.iter().filter_map(set).collect::<Vec<_>>().join("\n\n")
}

fn in_latex(text: &str) -> String {
    let escape = |letter: char| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        // After a row's closing \\, the first two would be read as its options. The rest form ligatures.
        '[' | '*' | '`' | '-' => format!("{{{letter}}}"),
        '\\' => r"\textbackslash{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        '"' => r"\texttt{\char34}".into(),
        '±' => r"$\pm$".into(),
        '×' => r"$\times$".into(),
        'λ' => r"$\lambda$".into(),
        'ε' => r"$\varepsilon$".into(),
        'ρ' => r"$\rho$".into(),
        'σ' => r"$\sigma$".into(),
        'α' => r"$\alpha$".into(),
        'β' => r"$\beta$".into(),
        'η' => r"$\eta$".into(),
        '–' => "--".into(),
        _ => letter.into(),
    };
    one_line(text).chars().map(escape).collect()
}

/// A number's hyphen as a minus sign.
fn number_in_latex(text: &str) -> String {
    in_latex(text).replace("{-}", "$-$")
}

pub fn latex(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => Some(format!("\\subsection*{{{}}}", in_latex(text))),
        Block::Table { title, header, text_columns, rows } => {
            let cell = |(column, it): (usize, &String)| {
                if column < *text_columns { in_latex(it) } else { number_in_latex(it) }
            };
            let line = |cells: &Vec<String>| {
                cells.iter().enumerate().map(cell).collect::<Vec<_>>().join(" & ") + " \\\\\n"
            };
            let columns = "l".repeat(*text_columns) + &"r".repeat(header.len() - text_columns);
            let page = |rows: &[Vec<String>]| {
                format!(
                    "\\noindent\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\
                 \\begin{{tabular}}{{{columns}}}\n\\hline\n{}\\hline\n{}\\hline\n\\end{{tabular}}}}",
                    line(header),
                    rows.iter().map(line).collect::<String>()
                )
            };
            let pages: Vec<String> = rows.chunks(ROWS_ON_A_PAGE).map(page).collect();
            Some(format!(
                "\\paragraph{{{}}}\\mbox{{}}\\par\\nobreak\n{}",
                in_latex(title),
                pages.join("\n\n\\medskip\n")
            ))
        }
        Block::Dots { .. } => None,
        Block::Notes(notes) => {
            let notes: String =
                notes.iter().map(|it| format!("\\noindent {}\\par\n", in_latex(it))).collect();
            Some(format!("\\medskip\n{}", notes.trim_end()))
        }
    };
    let preamble = "% Needs \\usepackage{graphicx}.".to_owned();
    [preamble].into_iter().chain(blocks.iter().filter_map(set)).collect::<Vec<_>>().join("\n\n")
}
