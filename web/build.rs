//! Turns the teacher's guide into HTML, so that the site needs no Markdown parser.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=guide.md");
    let (guide, mut html) = (fs::read_to_string("guide.md")?, String::new());
    pulldown_cmark::html::push_html(&mut html, pulldown_cmark::Parser::new(&guide));
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("guide.html"), html)?)
}
