//! Files on their way from the server to the page, and from the page to the visitor.

use std::time::Duration;

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Blob, BlobPropertyBag, HtmlAnchorElement, Response, Url};

/// Time enough for the browser to ask where the file should go.
const KEPT: Duration = Duration::from_secs(300);

/// The text at `address`.
pub async fn fetch(address: &str) -> Result<String, JsValue> {
    let response: Response = JsFuture::from(window().fetch_with_str(address)).await?.dyn_into()?;
    let text = JsFuture::from(response.text()?).await?;
    text.as_string().filter(|_| response.ok()).ok_or(JsValue::NULL)
}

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
