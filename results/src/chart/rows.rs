//! The table behind a chart.

/// A table's text. The first cell of a row names it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rows {
    /// The columns' names.
    pub header: Vec<String>,
    /// Row by row.
    pub body: Vec<Vec<String>>,
}

impl Rows {
    /// From rows of one length.
    pub fn new<const N: usize>(
        header: [&str; N],
        body: impl IntoIterator<Item = [String; N]>,
    ) -> Self {
        let body = body.into_iter().map(Vec::from).collect();
        Self { header: header.map(String::from).into(), body }
    }
}
