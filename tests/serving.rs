//! `serve`, as browsers meet it.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::time::Duration;

use serde_json::Value;

use crate::harness::{BINARY, Lab};

struct Server {
    process: Child,
    address: String,
}

impl Server {
    /// Follows `mine.csv`, and may have this many `files` open.
    fn start(lab: &Lab, files: usize) -> Self {
        lab.write("mine.csv", "method,seed,test_accuracy\nsgd,0,0.5\n");
        let mut command = lab.command_of("sh", "-c");
        command.arg(format!("ulimit -n {files}; exec \"$0\" serve mine.csv --port 0 --json"));
        let (mut process, mut line) = (command.arg(BINARY).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"].take();
        let address = url.as_str().unwrap().trim_start_matches("http://").trim_end_matches('/');
        Self { process, address: address.into() }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// The head of the answer, in lower case, and its body.
fn ask(mut stream: &TcpStream, request: &str, host: &str) -> (String, String) {
    stream.write_all(format!("{request} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes()).unwrap();
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while !head.ends_with("\r\n\r\n") {
        assert!(reader.read_line(&mut head).unwrap() > 0, "the server hung up");
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let length = if request.starts_with("HEAD") { 0 } else { length.parse().unwrap() };
    reader.take(length).read_to_string(&mut body).unwrap();
    (head, body)
}

#[test]
fn only_the_site_is_given_out_and_only_to_localhost() {
    let lab = Lab::new();
    let server = Server::start(&lab, 256);
    let stream = server.connect();
    for (request, host, status, kind) in [
        ("GET /?utm=1", "localhost:1", 200, "text/html"),
        ("HEAD /site_bg.wasm", "127.0.0.1", 200, "application/wasm"),
        ("GET /mine.csv", "localhost", 404, "text/plain"),
        ("GET /", "example.test", 403, "text/plain"),
        ("DELETE /", "localhost", 405, "text/plain"),
    ] {
        let (head, _) = ask(&stream, request, host);
        assert!(head.starts_with(&format!("http/1.1 {status}")), "{request}: {head}");
        assert!(head.contains(kind) && head.contains("cache-control: no-cache"), "{head}");
    }
}

#[test]
fn idle_connections_stop_no_other_however_few_files_may_be_open() {
    for files in [1024, 48] {
        let lab = Lab::new();
        let server = Server::start(&lab, files);
        let idle: Vec<TcpStream> = (0..510).map(|_| server.connect()).collect();
        let browser: Vec<TcpStream> = (0..6).map(|_| server.connect()).collect();
        for (index, stream) in browser.iter().chain(&browser).enumerate() {
            let method = "m".repeat(index + 1);
            lab.write("mine.csv", format!("method,seed,test_accuracy\n{method},0,0.5\n"));
            let (_, body) = ask(stream, "GET /report.json", "localhost");
            assert_eq!(serde_json::from_str::<Value>(&body).unwrap()["runs"][0]["method"], method);
        }
        if files > idle.len() {
            assert!(ask(&idle[0], "GET /icon.svg", "localhost").1.contains("<svg"));
        }
    }
}
