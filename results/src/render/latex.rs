//! A comparison as LaTeX, in which no name becomes a command.

use super::block::{Block, one_line};
use super::paper::PaperTable;
use super::summary::STAR;
use crate::comparison::Comparison;

/// A LaTeX table cannot break across pages.
const ROWS_ON_A_PAGE: usize = 36;
/// The first line of all that is written here.
pub(crate) const PREAMBLE: &str = "% Needs \\usepackage{booktabs,graphicx}.";
/// What pdfLaTeX can set only as mathematics: each character, and then its command.
const SYMBOLS: &str = "±pm ×times ·cdot ≤leq ≥geq ≠neq ≈approx ∞infty →rightarrow ←leftarrow \
    ↑uparrow ↓downarrow ∇nabla ∂partial ℓell ∆Delta αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon \
    ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho σsigma τtau υupsilon φvarphi ϕphi \
    χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega";

fn escaped(text: &str) -> String {
    let mut last = ' ';
    let escape = |letter: char| match (std::mem::replace(&mut last, letter), letter) {
        (_, '&' | '%' | '$' | '#' | '_' | '{' | '}') => format!("\\{letter}"),
        // After a row's closing \\, the first two would be read as its options. The rest form ligatures.
        (_, '[' | '*' | '`') | ('-' | '–', '-') => format!("{{{letter}}}"),
        (_, '\\') => r"\textbackslash{}".into(),
        (_, '~') => r"\textasciitilde{}".into(),
        (_, '^') => r"\textasciicircum{}".into(),
        (_, '<') => r"\textless{}".into(),
        (_, '>') => r"\textgreater{}".into(),
        (_, '|') => r"\textbar{}".into(),
        (_, '"') => r"\texttt{\char34}".into(),
        (_, '–') => "--".into(),
        (_, '−') => "$-$".into(),
        _ if letter.is_ascii() => letter.into(),
        _ => {
            let command = SYMBOLS.split(' ').find_map(|it| it.strip_prefix(letter));
            command.map_or(letter.into(), |it| format!("$\\{it}$"))
        }
    };
    one_line(text).chars().map(escape).collect::<String>().replace(r"R\_flat", r"$R_\mathrm{flat}$")
}

/// A number's hyphen as a minus sign, and its star outside the column.
fn escaped_number(text: &str) -> String {
    let star = if text.ends_with(STAR) { r"\rlap{$^*$}" } else { "" };
    escaped(&text.trim_end_matches([STAR, ' ']).replace('-', "−")) + star
}

fn line(cells: &[String], text_columns: usize) -> String {
    let cell = |(column, it): (usize, &String)| {
        if column < text_columns { escaped(it) } else { escaped_number(it) }
    };
    cells.iter().enumerate().map(cell).collect::<Vec<_>>().join(" & ") + " \\\\\n"
}

/// `lines` under `header`, made smaller if they are wider than the text.
fn tabular(header: &[String], text_columns: usize, lines: &[String]) -> String {
    let columns = "l".repeat(text_columns) + &"r".repeat(header.len() - text_columns);
    format!(
        "\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n\
         \\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}}}",
        line(header, header.len()),
        lines.concat()
    )
}

/// One table with its caption, for a paper. Rows that do not fit on a page go on in another.
pub fn table(comparison: &Comparison) -> String {
    let PaperTable { caption, header, text_columns, sections, notes } = PaperTable::of(comparison);
    let mut lines = Vec::new();
    for (name, rows) in &sections {
        let rule = if lines.is_empty() { "" } else { "\\midrule\n" };
        let (columns, name) = (header.len(), escaped(name));
        let heading = format!("{rule}\\multicolumn{{{columns}}}{{l}}{{\\emph{{{name}}}}} \\\\\n");
        lines.extend((!name.is_empty()).then_some(heading));
        lines.extend(rows.iter().map(|row| line(row, text_columns)));
    }
    let float = |(page, lines): (usize, &[String])| {
        let (opening, caption) = match page {
            0 => ("", escaped(&caption).replace("{*} marks", "$^*$ marks")),
            _ => ("\\clearpage\n", "Continued.".into()),
        };
        format!(
            "{opening}\\begin{{table}}[htbp]\n\\centering\n\\caption{{{}}}\n\\smallskip\n\
             \\providecommand{{\\resizebox}}[3]{{#3}}\n{}\n\\end{{table}}\n",
            caption.replace(r"p \textless{} 0.05", "$p < 0.05$"),
            tabular(&header, text_columns, lines)
        )
    };
    let notes: String = notes.iter().map(|it| format!("% {}\n", escaped(it))).collect();
    let floats: String = lines.chunks(ROWS_ON_A_PAGE).enumerate().map(float).collect();
    format!("{PREAMBLE}\n{notes}{floats}")
}

pub(super) fn text(blocks: &[Block]) -> String {
    let set = |block: &Block| match block {
        Block::Heading(text) => Some(format!("\\subsection*{{{}}}", escaped(text))),
        Block::Table { title, header, text_columns, rows } => {
            let lines = Vec::from_iter(rows.iter().map(|row| line(row, *text_columns)));
            let page = |lines| format!("\\noindent{}", tabular(header, *text_columns, lines));
            let pages: Vec<String> = lines.chunks(ROWS_ON_A_PAGE).map(page).collect();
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
    let blocks = [PREAMBLE.to_owned()].into_iter().chain(blocks.iter().filter_map(set));
    blocks.collect::<Vec<_>>().join("\n\n")
}
