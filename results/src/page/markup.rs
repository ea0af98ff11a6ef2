//! Text and tables as HTML. Text becomes HTML in [`text`] alone, and none of a user's stands in an attribute.

use crate::render::Block;

/// `content` as text, within an element whose tag may have attributes.
pub(super) fn text(tag: &str, content: &str) -> String {
    element(tag, &html_escape::encode_text(content))
}

pub(super) fn element(tag: &str, html: &str) -> String {
    format!("<{tag}>{html}</{}>", tag.split(' ').next().unwrap_or(tag))
}

pub(super) fn list(tag: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items.into_iter().map(|it| text("li", &it)).collect();
    if items.is_empty() { items } else { element(tag, &items) }
}

pub(super) fn block(block: &Block) -> String {
    match block {
        Block::Heading(heading) => text("h3", heading),
        Block::Notes(notes) => list("ul class=\"soft\"", notes.iter().cloned()),
        Block::Dots { .. } => String::new(),
        Block::Table { title, header, text_columns, rows } => {
            let row = |cells: &[String], first: &str, other: &str| {
                let cell = |(column, cell): (usize, &String)| match column {
                    0 => text(first, cell),
                    _ if column < *text_columns => text(&format!("{other} class=\"words\""), cell),
                    _ => text(other, cell),
                };
                element("tr", &cells.iter().enumerate().map(cell).collect::<String>())
            };
            let head = row(header, "th scope=\"col\"", "th scope=\"col\"");
            let body: String = rows.iter().map(|it| row(it, "th scope=\"row\"", "td")).collect();
            let parts =
                text("caption", title) + &element("thead", &head) + &element("tbody", &body);
            element("div class=\"scroll\" tabindex=\"0\"", &element("table", &parts))
        }
    }
}
