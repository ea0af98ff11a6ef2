//! A web server for this computer alone. It never turns a request's path into a path on disk.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flatlab_results::refusal::OrRefuse;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HOST};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

/// What the root stands for.
pub const INDEX: &str = "index.html";
/// Connections leave room for this many more open files, so that results can be read.
const SPARE_FILES: usize = 12;

/// Asks for a path's content, which comes back by the sender that goes with it.
type Finder = mpsc::UnboundedSender<(String, oneshot::Sender<Option<Vec<u8>>>)>;

/// Listens on the loopback address alone.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
}

impl Server {
    /// Port 0 takes any that is free.
    pub fn bind(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .or_refuse(|| format!("cannot listen on port {port}; choose another with --port"))?;
        Ok(Self { address: listener.local_addr()?, listener })
    }

    /// The address of its root.
    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Answers until the process ends. `find` is given a path without its first slash.
    pub fn run(&self, mut find: impl FnMut(&str) -> Option<Vec<u8>>) -> Result<Infallible> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (finder, mut questions) = mpsc::unbounded_channel();
        let accepting = runtime.spawn(accept(self.listener.try_clone()?, finder));
        runtime.block_on(async {
            while let Some((path, reply)) = questions.recv().await {
                // A reader that has left is no fault.
                let _ = reply.send(find(&path));
            }
            accepting.await?.context("the server stopped")
        })
    }
}

/// Keeps every connection while the process may open enough files, and past that closes the idlest.
async fn accept(socket: TcpListener, finder: Finder) -> Result<Infallible> {
    socket.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(socket.try_clone()?)?;
    let has_room =
        || (0..SPARE_FILES).map(|_| socket.try_clone()).collect::<Result<Vec<_>, _>>().is_ok();
    let mut open: Vec<Connection> = Vec::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => open.push(Connection::serve(stream, finder.clone())),
            // The client has left, or the system is short of something for the moment.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
        tokio::task::yield_now().await;
        open.retain(|connection| !connection.task.is_finished());
        while open.len() > 1 && !has_room() {
            let idlest = (0..open.len()).min_by_key(|&index| open[index].last_used());
            let Connection { task, .. } = open.swap_remove(idlest.expect("some are open"));
            task.abort();
            let _ = task.await;
        }
    }
}

struct Connection {
    task: JoinHandle<hyper::Result<()>>,
    last_used: Arc<Mutex<Instant>>,
}

impl Connection {
    fn serve(stream: TcpStream, finder: Finder) -> Self {
        let last_used = Arc::new(Mutex::new(Instant::now()));
        let used = last_used.clone();
        let service = service_fn(move |request| {
            *used.lock().expect("no holder panics") = Instant::now();
            answer(request, finder.clone())
        });
        let serving =
            http1::Builder::new().half_close(true).serve_connection(TokioIo::new(stream), service);
        Self { task: tokio::spawn(serving), last_used }
    }

    fn last_used(&self) -> Instant {
        *self.last_used.lock().expect("no holder panics")
    }
}

async fn answer(request: Request<Incoming>, finder: Finder) -> Result<Response<Full<Bytes>>> {
    let path = Some(request.uri().path().trim_start_matches('/')).filter(|it| !it.is_empty());
    let path = path.unwrap_or(INDEX);
    let refusal = |status: u16, text: &str| (status, "text/plain", text.into());
    let (status, kind, body) = if !is_for_loopback(&request) {
        refusal(403, "flatlab answers only at localhost")
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        refusal(405, "flatlab only gives out pages")
    } else {
        let (reply, found) = oneshot::channel();
        finder.send((path.into(), reply))?;
        let kind = mime_guess::from_path(path).first_raw().unwrap_or("text/plain");
        found.await?.map_or_else(|| refusal(404, "no such page"), |body| (200, kind, body))
    };
    let response = Response::builder().status(status).header(CONTENT_TYPE, kind);
    Ok(response.header(CACHE_CONTROL, "no-cache").body(body.into())?)
}

/// Another site could point its own name at this address, and then read what is served.
fn is_for_loopback(request: &Request<Incoming>) -> bool {
    let host = request.headers().get(HOST).and_then(|value| value.to_str().ok());
    let name = host.and_then(|host| host.split(':').next());
    name.is_some_and(|it| it == "127.0.0.1" || it.eq_ignore_ascii_case("localhost"))
}
