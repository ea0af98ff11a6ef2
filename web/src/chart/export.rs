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

/// The picture at a `data:` address, between the axes.
fn image(address: &str, [[left, bottom], [right, top]]: [[f64; 2]; 2]) -> String {
    format!(
        "<image xmlns:xlink=\"http://www.w3.org/1999/xlink\" x=\"{left:.1}\" y=\"{top:.1}\" width=\"{:.1}\" \
         height=\"{:.1}\" preserveAspectRatio=\"none\" xlink:href=\"{address}\"/>\n",
        right - left,
        bottom - top
    )
}

fn svg(title: &str, plot: &Plot, height: f64, backdrop: Option<String>) -> String {
    let Layout { size: [width, height], corners, paths, labels, .. } =
        Layout::of(plot, WIDTH, height);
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
         <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{}{}{}</svg>\n",
        text(title),
        backdrop.map(|it| image(&it, corners)).unwrap_or_default(),
        paths.into_iter().filter(|it| !it.outline.is_empty()).map(path).collect::<String>(),
        labels.into_iter().map(label).collect::<String>()
    )
}

pub(super) fn save(title: &str, plot: &Plot, height: f64, backdrop: Option<String>) {
    let words = title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_lowercase();
    name.truncate(MAX_FILE_NAME);
    download::save(&format!("{name}.svg"), "image/svg+xml", &svg(title, plot, height, backdrop));
}
