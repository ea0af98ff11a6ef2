//! A web server for this computer alone. It never turns a request's path into a path on disk.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use flatlab_results::refusal::OrRefuse;
use tiny_http::{Header, Method, Request, Response};

/// What the root stands for.
pub const INDEX: &str = "index.html";

/// Listens on the loopback address alone.
pub struct Server(tiny_http::Server);

impl Server {
    /// Port 0 takes any that is free.
    pub fn bind(port: u16) -> Result<Self> {
        let server = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port));
        server
            .map(Self)
            .or_refuse(|| format!("cannot listen on port {port}; choose another with --port"))
    }

    /// The address of its root.
    pub fn url(&self) -> String {
        format!("http://{}/", self.0.server_addr())
    }

    /// Answers until the process ends. `find` is given a path without its first slash.
    pub fn run(
        &self,
        mut find: impl FnMut(&str) -> Option<Vec<u8>>,
    ) -> Result<std::convert::Infallible> {
        loop {
            let request = self.0.recv().context("the server stopped")?;
            let path = request.url().split('?').next().unwrap_or_default();
            let path = Some(path.trim_start_matches('/')).filter(|it| !it.is_empty());
            let path = path.unwrap_or(INDEX);
            let refusal = |status: u16, text: &str| (status, "text/plain", text.into());
            let (status, kind, body) = if !is_for_loopback(&request) {
                refusal(403, "flatlab answers only at localhost")
            } else if !matches!(request.method(), Method::Get | Method::Head) {
                refusal(405, "flatlab only gives out pages")
            } else {
                let kind = mime_guess::from_path(path).first_raw().unwrap_or("text/plain");
                find(path).map_or_else(|| refusal(404, "no such page"), |body| (200, kind, body))
            };
            let mut response = Response::from_data(body).with_status_code(status);
            for (name, value) in [("Content-Type", kind), ("Cache-Control", "no-cache")] {
                response.add_header(Header::from_bytes(name, value).expect("both are ASCII"));
            }
            // On a thread, so that one stalled reader holds up no other; one that has left is no fault.
            std::thread::spawn(move || request.respond(response));
        }
    }
}

/// Another site could point its own name at this address, and then read what is served.
fn is_for_loopback(request: &Request) -> bool {
    let host = request.headers().iter().find(|it| it.field.equiv("Host"));
    let name = host.and_then(|it| it.value.as_str().split(':').next());
    name.is_some_and(|it| it == "127.0.0.1" || it.eq_ignore_ascii_case("localhost"))
}
