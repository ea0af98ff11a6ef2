//! A report into the viewer's template, and out of a page again.

use flatlab_shared::{Error, Result, require};
use html_escape::encode_text;

use super::html::{self, Focus};
use super::report::{MAX_BYTES, Report};

/// The site's file that holds the viewer, its styles, and the places below.
pub const TEMPLATE: &str = "viewer.html";
const PLACES: [&str; 3] = ["<!--title-->", "<!--text-->", "<!--data-->"];
/// Stored pages are read by these, so they never change.
const DATA_OPENS: &str = r#"<script id="flatlab-report" type="application/json""#;
const DATA_CLOSES: &str = "</script>";

/// Whether a file that starts with `bytes` is HTML or JSON, and so neither a table nor logits.
pub fn is_page_or_json(bytes: &[u8]) -> bool {
    let opening = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(256)]).0;
    let opening = opening.trim_start().to_lowercase();
    !opening.contains('\0') && ["{", "<!", "<html"].iter().any(|it| opening.starts_with(it))
}

/// Whether `bytes` are a page that flatlab wrote.
pub fn is_page(bytes: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(DATA_OPENS)
}

/// The JSON that `text` is, or that it holds.
fn data_in(text: &str) -> Result<&str> {
    if !text.trim_start().starts_with('<') {
        return Ok(text);
    }
    let Some((_, element)) = text.split_once(DATA_OPENS) else {
        return Err(Error::Invalid("it is not a page that flatlab wrote".into()));
    };
    let data = element.split_once('>').and_then(|(_, rest)| rest.split_once(DATA_CLOSES));
    data.map(|it| it.0).ok_or(Error::Invalid("it is cut off within its results".into()))
}

impl Report {
    /// Reads a page, or the JSON that one exports.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        Self::from_json(data_in(&encoding_rs::UTF_8.decode(bytes).0)?)
    }

    /// The whole page. If it has a `feed`, the viewer keeps asking that address for newer results.
    pub fn to_page(&self, template: &str, feed: Option<&str>) -> Result<String> {
        self.check()?;
        let comparison = self.compare(None)?;
        let text = format!(
            "{}<section id=\"answer\">{}</section><section id=\"dynamics\">{}</section>\
             <p class=\"soft unprinted\" id=\"waiting\">The other charts need a browser that runs scripts.</p>{}{}",
            html::heading(self),
            html::answer(&comparison, &Focus::default()),
            html::dynamics(self),
            html::MEANS.around(&html::means(&comparison, &Focus::default())),
            html::PROVENANCE.around(&html::provenance(self))
        );
        let feed = feed.map(html_escape::encode_double_quoted_attribute);
        let feed = feed.map(|it| format!(" data-feed=\"{it}\"")).unwrap_or_default();
        // In JSON, `<` can only stand within a string, where this escape means the same.
        let json = self.to_json().replace('<', "\\u003c");
        let data = format!("{DATA_OPENS}{feed}>{json}{DATA_CLOSES}");

        let (mut page, mut rest) = (String::new(), template);
        let title = encode_text(&self.title()).into_owned();
        for (place, filling) in PLACES.into_iter().zip([title, text, data]) {
            let missing = || Error::Invalid(format!("the viewer's template has no {place}"));
            let (before, after) = rest.split_once(place).ok_or_else(missing)?;
            page.extend([before, &filling]);
            rest = after;
        }
        page += rest;
        require!(
            page.len() as u64 <= MAX_BYTES,
            "the page would be past the limit of {} MiB\n  Report fewer runs at a time.",
            MAX_BYTES >> 20
        );
        Ok(page)
    }
}
