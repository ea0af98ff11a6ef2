//! Headings, tables and notes of plain text, which every format sets in its own way.

const NONE: &str = "–";

/// One piece of text.
pub enum Block {
    /// A group's name.
    Heading(String),
    /// Rows of cells.
    Table {
        /// What it shows.
        title: String,
        /// The columns' names.
        header: Vec<String>,
        /// How many columns of text come before those of numbers.
        text_columns: usize,
        /// Row by row.
        rows: Vec<Vec<String>>,
    },
    /// Values along one axis, which only a terminal draws.
    Dots {
        /// What it shows.
        title: String,
        /// Each arm's name and values, as shares of the way along.
        series: Vec<(String, Vec<f64>)>,
        /// The values at the axis's ends.
        ends: [String; 2],
    },
    /// A line each.
    Notes(Vec<String>),
}

pub(crate) fn table(
    title: &str,
    header: impl IntoIterator<Item = impl Into<String>>,
    text_columns: usize,
    rows: Vec<Vec<String>>,
) -> Block {
    Block::Table {
        title: title.into(),
        header: header.into_iter().map(Into::into).collect(),
        text_columns,
        rows,
    }
}

pub(crate) fn or_none(text: Option<String>) -> String {
    text.unwrap_or(NONE.into())
}

/// Without the characters that break a line, or give a terminal an order.
pub(super) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
