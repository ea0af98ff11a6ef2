//! The lessons' engine, for `start-worker.js` to run off the page's own thread.

use flatlab_web::engine::Engine;
use flatlab_web::lessons::Request;
use js_sys::Uint8Array;
use wasm_bindgen::prelude::*;

/// The engine, speaking in postcard's bytes.
#[wasm_bindgen]
pub struct WorkerEngine(Engine);

#[wasm_bindgen]
impl WorkerEngine {
    /// One with nothing trained yet.
    #[wasm_bindgen(constructor)]
    pub fn start() -> Self {
        Self(Engine::on_cpu())
    }

    /// See [`Engine::continues`].
    pub fn continues(&self, request: &[u8]) -> Result<bool, JsError> {
        Ok(self.0.continues(&decode(request)?))
    }

    /// A `Result` of a picture or a message for the visitor.
    pub async fn answer(
        &mut self,
        request: Vec<u8>,
        files: Vec<Uint8Array>,
    ) -> Result<Vec<u8>, JsError> {
        let files: Vec<Vec<u8>> = files.iter().map(Uint8Array::to_vec).collect();
        let reply = self.0.answer(&decode(&request)?, &files).await;
        Ok(postcard::to_allocvec(&reply.map_err(|cause| cause.to_string()))?)
    }
}

fn decode(request: &[u8]) -> Result<Request, JsError> {
    Ok(postcard::from_bytes(request)?)
}

fn main() {
    console_error_panic_hook::set_once();
}
