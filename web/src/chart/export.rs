//! A chart as a file for a paper: black on white whatever the theme, with text as text, and with
//! no style sheet, script or font of its own.

use html_escape::encode_text;

use super::Plot;
use super::layout::{Label, Layout, Path};
use crate::download;

/// In pixels: at 96 to the inch, the width of a paper's text, where labels come to 9 points.
const WIDTH: f64 = 600.0;
const MAX_FILE_NAME: usize = 60;

/// XML has no way to write most control characters.
fn text(text: &str) -> String {
    let is_barred = |it: char| it.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&it);
    encode_text(&text.replace(is_barred, " ")).into()
}

fn svg(title: &str, plot: &Plot, height: f64) -> String {
    let Layout { size: [width, height], paths, labels, .. } = Layout::of(plot, WIDTH, height);
    let path = |Path { outline, stroke, fill, width, opacity, dashes }| {
        let (stroke, dashes) = (stroke.replace("currentColor", "#000"), dashes.unwrap_or("none"));
        format!(
            "<path d=\"{outline}\" stroke=\"{stroke}\" fill=\"{fill}\" stroke-width=\"{width}\" \
             opacity=\"{opacity}\" stroke-dasharray=\"{dashes}\"/>\n"
        )
    };
    let label = |Label { text: words, transform, anchor }| {
        format!(
            "<text transform=\"{transform}\" text-anchor=\"{anchor}\">{}</text>\n",
            text(&words)
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\" \
         stroke-linecap=\"round\" stroke-linejoin=\"round\">\n<title>{}</title>\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}{}</svg>\n",
        text(title),
        paths.into_iter().filter(|it| !it.outline.is_empty()).map(path).collect::<String>(),
        labels.into_iter().map(label).collect::<String>()
    )
}

pub(super) fn save(title: &str, plot: &Plot, height: f64) {
    let words = title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_lowercase();
    name.truncate(MAX_FILE_NAME);
    download::save(&format!("{name}.svg"), "image/svg+xml", &svg(title, plot, height));
}
