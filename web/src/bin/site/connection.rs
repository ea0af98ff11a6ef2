//! Requests to a worker, and its replies.

use flatlab_web::lessons::{Picture, Request};
use js_sys::{Array, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{Event, MessageEvent, Worker};

#[wasm_bindgen]
extern "C" {
    /// In `workers.js`.
    #[wasm_bindgen(catch, js_name = startWorker)]
    fn start_worker() -> Result<Worker, JsValue>;
}

/// A picture, or a message for the visitor.
pub type Reply = Result<Picture, String>;

/// What the visitor is told of a worker that has failed.
pub fn stopped(cause: String) -> String {
    format!("The computation stopped: {cause}.")
}

/// A worker, which stops when this is dropped.
pub struct Connection {
    worker: Worker,
    _listener: Closure<dyn Fn(Event)>,
}

impl Connection {
    /// `receive` is given each reply, or why the worker failed.
    pub fn open(receive: impl Fn(Result<Reply, String>) + 'static) -> Option<Self> {
        let listener = Closure::<dyn Fn(Event)>::new(move |event: Event| {
            let data = event.dyn_ref().map(MessageEvent::data).unwrap_or_default();
            receive(match data.dyn_ref::<Uint8Array>() {
                Some(bytes) => postcard::from_bytes(&bytes.to_vec())
                    .map_err(|_| "this page is older than the site; reload it".into()),
                None => {
                    Err(data.as_string().unwrap_or("it did not load, or ran out of memory".into()))
                }
            });
        });
        let worker = start_worker().ok()?;
        worker.set_onmessage(Some(listener.as_ref().unchecked_ref()));
        worker.set_onerror(Some(listener.as_ref().unchecked_ref()));
        Some(Self { worker, _listener: listener })
    }

    /// `files` are addresses or `File` objects, for `start-worker.js` to read.
    pub fn send(
        opened: &Option<Self>,
        request: &Request,
        files: impl IntoIterator<Item = JsValue>,
    ) -> Result<(), String> {
        let post = |it: &Self| {
            let bytes = Uint8Array::from(&postcard::to_allocvec(request).ok()?[..]);
            let message: Array = [bytes.into()].into_iter().chain(files).collect();
            it.worker.post_message(&message).ok()
        };
        opened.as_ref().and_then(post).ok_or("this browser would not start a worker".into())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.worker.set_onmessage(None);
        self.worker.set_onerror(None);
        self.worker.terminate();
    }
}
