//! Files that a page hands to its visitor.

use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Blob, BlobPropertyBag, HtmlAnchorElement, Url};

/// Time enough for the browser to ask where the file should go.
const KEPT: Duration = Duration::from_secs(300);

/// Saves `text` under `name`, as the browser saves any download.
pub fn save(name: &str, media_type: &str, text: &str) {
    let attempt = || -> Result<(), JsValue> {
        let options = BlobPropertyBag::new();
        options.set_type(media_type);
        let parts = js_sys::Array::of1(&text.into());
        let blob = Blob::new_with_str_sequence_and_options(&parts, &options)?;
        let address = Url::create_object_url_with_blob(&blob)?;
        let link: HtmlAnchorElement = document().create_element("a")?.unchecked_into();
        link.set_href(&address);
        link.set_download(name);
        link.click();
        set_timeout(move || _ = Url::revoke_object_url(&address), KEPT);
        Ok(())
    };
    attempt().unwrap_or_else(|cause| web_sys::console::error_1(&cause));
}
