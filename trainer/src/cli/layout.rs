//! The flags that say how a text file is laid out.

use clap::builder::BoolishValueParser;
use flatlab_results::readers::Hints;

/// What a text file may leave open.
#[derive(clap::Args)]
pub struct LayoutFlags {
    /// Whether a first row of numbers names the columns [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// Whether the first column numbers the rows [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    index: Option<bool>,
}

impl LayoutFlags {
    pub fn hints(&self) -> Hints {
        let mut hints = Hints::default();
        (hints.header, hints.index) = (self.header, self.index);
        hints
    }
}
