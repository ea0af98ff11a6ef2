//! Fetches CIFAR into the user's cache. Only a file with the right checksum is ever moved into place.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flatlab_results::atomic;
use md5::{Digest, Md5};

use crate::progress::Progress;
use crate::{cache, console, lock};

const ORIGIN: &str = "https://www.cs.toronto.edu/~kriz";
/// Both archives are under 200 MB.
const MAX_BYTES: u64 = 400_000_000;

/// An archive, with the checksum that its authors publish.
pub struct Remote {
    /// What `--data` calls it.
    pub name: &'static str,
    file: &'static str,
    md5: &'static str,
}

/// Every data set that can be downloaded.
pub const REMOTES: &[Remote] = &[
    Remote {
        name: "cifar100",
        file: "cifar-100-binary.tar.gz",
        md5: "03b5dce01913d631647c71ecec9e9cb8",
    },
    Remote {
        name: "cifar10",
        file: "cifar-10-binary.tar.gz",
        md5: "c32a1d4ab5d03f1284b67883e8d87530",
    },
];

/// The one of that `name`.
pub fn find(name: &str) -> Option<&'static Remote> {
    REMOTES.iter().find(|remote| remote.name == name)
}

impl Remote {
    /// Where the archive is, or will be.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(cache::folder()?.join("data").join(self.file))
    }

    /// The cached archive, downloaded first if it is missing or damaged.
    pub fn fetch(&self) -> Result<PathBuf> {
        let origin = std::env::var("FLATLAB_MIRROR").unwrap_or_else(|_| ORIGIN.into());
        let path = self.path()?;
        self.fetch_to(&path, &format!("{}/{}", origin.trim_end_matches('/'), self.file))?;
        Ok(path)
    }

    fn fetch_to(&self, path: &Path, url: &str) -> Result<()> {
        if self.is_intact(path) {
            return Ok(());
        }
        // Runs that start together wait here for the first one's download.
        let lock = lock::lock_file(path.parent().expect("the archive is in a folder"))?;
        if lock.try_lock().is_err() {
            console::note("waiting for another flatlab process to finish its download");
            lock.lock()?;
        }
        if self.is_intact(path) {
            return Ok(());
        }
        console::note(format!("fetching {url} into {}", path.display()));
        atomic::write_with(path, |file| self.download(url, file)).map_err(|cause| {
            anyhow::anyhow!(
                "cannot fetch {url}: {cause:#}\n  Try again with `flatlab data fetch {}`, or get the file \
                 another way and give its path to --data.",
                self.name
            )
        })
    }

    fn is_intact(&self, path: &Path) -> bool {
        let mut hash = Md5::new();
        let read = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
        read.is_ok() && hex::encode(hash.finalize()) == self.md5
    }

    fn download(&self, url: &str, file: &mut dyn Write) -> Result<()> {
        let minute = Duration::from_secs(60);
        let request = ureq::get(url).config().timeout_connect(Some(minute));
        let body = request.timeout_per_read(Some(minute)).build().call()?.into_body();
        let mut progress =
            Progress::new("downloading", 0, body.content_length().unwrap_or(MAX_BYTES));
        let mut reader = body.into_with_config().limit(MAX_BYTES).reader();
        let (mut hash, mut buffer) = (Md5::new(), vec![0; 1 << 16]);
        loop {
            let count = reader.read(&mut buffer).context("the download was cut off")?;
            if count == 0 {
                break;
            }
            hash.update(&buffer[..count]);
            file.write_all(&buffer[..count])?;
            progress.advance(count as u64);
        }
        let found = hex::encode(hash.finalize());
        ensure!(found == self.md5, "its MD5 checksum is {found}, but should be {}", self.md5);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;
    use std::{fs, thread};

    use super::*;

    /// "abc", with its checksum from RFC 1321.
    const ABC: Remote =
        Remote { name: "abc", file: "abc", md5: "900150983cd24fb0d6963f7d28e17f72" };

    /// Serves one request on loopback, promising three bytes, then closes for good.
    fn serve_once(status: &'static str, body: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/abc", listener.local_addr().unwrap());
        thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(socket, "HTTP/1.1 {status}\r\nContent-Length: 3\r\n\r\n{body}").unwrap();
        });
        url
    }

    #[test]
    fn a_download_is_kept_and_a_damaged_copy_is_replaced() {
        let cache = tempfile::tempdir().unwrap();
        let (path, url) = (cache.path().join("data/abc"), serve_once("200 OK", "abc"));
        ABC.fetch_to(&path, &url).unwrap();
        ABC.fetch_to(&path, &url).expect("the second call needs no server");
        assert_eq!(fs::read(&path).unwrap(), b"abc");

        fs::write(&path, "ab").unwrap();
        ABC.fetch_to(&path, &serve_once("200 OK", "abc")).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"abc");
    }

    #[test]
    fn a_cut_off_wrong_or_missing_download_leaves_nothing_behind() {
        for (status, body, expected) in [
            ("200 OK", "ab", "cut off"),
            ("200 OK", "abd", "checksum"),
            ("404 Not Found", "abc", "404"),
        ] {
            let cache = tempfile::tempdir().unwrap();
            let error =
                ABC.fetch_to(&cache.path().join("abc"), &serve_once(status, body)).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
            let left: Vec<_> =
                fs::read_dir(cache.path()).unwrap().map(|it| it.unwrap().file_name()).collect();
            assert_eq!(left, [".lock"]);
        }
    }
}
