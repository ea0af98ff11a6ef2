//! Blocks as LaTeX, in which no name becomes a command.

use super::block::{Block, one_line};

/// A LaTeX table cannot break across pages.
const ROWS_ON_A_PAGE: usize = 36;

fn escaped(text: &str) -> String {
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
fn escaped_number(text: &str) -> String {
    escaped(text).replace("{-}", "$-$")
}

pub(super) fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => Some(format!("\\subsection*{{{}}}", escaped(text))),
        Block::Table { title, header, text_columns, rows } => {
            let cell = |(column, it): (usize, &String)| {
                if column < *text_columns { escaped(it) } else { escaped_number(it) }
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
                escaped(title),
                pages.join("\n\n\\medskip\n")
            ))
        }
        Block::Dots { .. } => None,
        Block::Notes(notes) => {
            let notes: String =
                notes.iter().map(|it| format!("\\noindent {}\\par\n", escaped(it))).collect();
            Some(format!("\\medskip\n{}", notes.trim_end()))
        }
    };
    let preamble = "% Needs \\usepackage{graphicx}.".to_owned();
    [preamble].into_iter().chain(blocks.iter().filter_map(set)).collect::<Vec<_>>().join("\n\n")
}
