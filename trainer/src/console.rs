//! What the library tells the user while it works. Results are returned, never printed.

use std::fmt::Display;
use std::io::{self, Write};

/// A line on stderr. Unlike `eprintln!`, it does not end a run whose log has filled up or closed.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
