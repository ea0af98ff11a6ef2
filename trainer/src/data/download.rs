//! Fetches CIFAR into the user's cache. Only a file with the right checksum is ever moved into place.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indicatif::HumanBytes;
use md5::{Digest, Md5};
use ureq::http::{StatusCode, header};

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
        let _turn = lock::take_turn(path.parent().expect("the archive is in a folder"))?;
        if self.is_intact(path) {
            return Ok(());
        }
        console::note(format!("fetching {url} into {}", path.display()));
        let partial = path.with_added_extension("partial");
        self.complete(&partial, url).and_then(|()| Ok(fs::rename(&partial, path)?)).map_err(|cause| {
            let kept = match length(&partial) {
                0 => String::new(),
                bytes => format!(", which resumes after the first {}", HumanBytes(bytes)),
            };
            anyhow!(
                "cannot fetch {url}: {cause:#}\n  Try again with `flatlab data fetch {}`{kept}, or get the \
                 file another way and give its path to --data.",
                self.name
            )
        })
    }

    fn is_intact(&self, path: &Path) -> bool {
        md5(path).is_ok_and(|found| found == self.md5)
    }

    /// Makes `partial` the whole archive. It tries again for as long as each attempt gets further.
    fn complete(&self, partial: &Path, url: &str) -> Result<()> {
        let (mut furthest, mut has_restarted) = (length(partial), false);
        loop {
            let kept = match download_rest(url, partial) {
                Ok(kept) => kept,
                Err(cause) if length(partial) > furthest => {
                    console::note(format!("{cause:#}; resuming"));
                    furthest = length(partial);
                    continue;
                }
                Err(cause) => return Err(cause),
            };
            let found = md5(partial)?;
            if found == self.md5 {
                return Ok(());
            }
            fs::remove_file(partial)?;
            if kept == 0 || has_restarted {
                bail!("its MD5 checksum is {found}, but should be {}", self.md5);
            }
            console::note("the part that was kept is not this archive's; starting again");
            (furthest, has_restarted) = (0, true);
        }
    }
}

fn length(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |about| about.len())
}

fn md5(path: &Path) -> Result<String> {
    let mut hash = Md5::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(hex::encode(hash.finalize()))
}

/// Adds to `partial` what it lacks, and returns how many of its bytes were kept.
fn download_rest(url: &str, partial: &Path) -> Result<u64> {
    let (had, minute) = (length(partial), Some(Duration::from_secs(60)));
    // A range counts the bytes as they are sent, so they must not be compressed on the way.
    let mut request = ureq::get(url).header(header::ACCEPT_ENCODING, "identity");
    if had > 0 {
        request = request.header(header::RANGE, format!("bytes={had}-"));
    }
    let response =
        match request.config().timeout_connect(minute).timeout_per_read(minute).build().call() {
            Err(ureq::Error::StatusCode(status))
                if status == StatusCode::RANGE_NOT_SATISFIABLE && had > 0 =>
            {
                return Ok(had);
            }
            response => response?,
        };
    // A server that ignores ranges sends the whole file. The checksum shows up a wrong range.
    let kept = if response.status() == StatusCode::PARTIAL_CONTENT { had } else { 0 };
    let mut file = File::options().create(true).write(true).truncate(kept == 0).open(partial)?;
    file.seek(SeekFrom::Start(kept))?;
    let (body, room) = (response.into_body(), MAX_BYTES.saturating_sub(kept));
    let total = kept + body.content_length().unwrap_or(room).min(room);
    let mut progress = Progress::new("downloading", kept, total);
    let (mut reader, mut buffer) = (body.into_reader().take(room), vec![0; 1 << 16]);
    loop {
        let count = reader.read(&mut buffer).context("the download was cut off")?;
        if count == 0 {
            file.sync_all()?;
            return Ok(kept);
        }
        file.write_all(&buffer[..count])?;
        progress.advance(count as u64);
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;
    use std::sync::mpsc::{self, Receiver};
    use std::thread;

    use super::*;

    const ALPHABET: &str = "abcdefghijklmnopqrstuvwxyz";
    /// With the checksum that RFC 1321 gives for it.
    const REMOTE: Remote =
        Remote { name: "abc", file: "abc", md5: "c3fcd3d76192e4007dfb496cca67e13b" };

    /// A server on loopback.
    #[derive(Clone, Copy)]
    struct Mirror {
        file: &'static str,
        takes_ranges: bool,
        /// Each answer breaks off after this many bytes.
        most: usize,
    }

    const SOUND: Mirror = Mirror { file: ALPHABET, takes_ranges: true, most: usize::MAX };

    impl Mirror {
        /// The file's address, and the byte from which each request asks for it.
        fn start(self) -> (String, Receiver<usize>) {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}/abc", listener.local_addr().unwrap());
            let (sender, asked) = mpsc::channel();
            thread::spawn(move || {
                for mut socket in listener.incoming().map(Result::unwrap) {
                    let lines = BufReader::new(&socket).lines().map(Result::unwrap);
                    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                    let from = head.iter().find_map(|line| {
                        line.to_lowercase()
                            .strip_prefix("range: bytes=")?
                            .strip_suffix('-')?
                            .parse()
                            .ok()
                    });
                    let _ = sender.send(from.unwrap_or(0));
                    socket.write_all(self.answer(from).as_bytes()).unwrap();
                }
            });
            (url, asked)
        }

        fn answer(self, from: Option<usize>) -> String {
            let size = self.file.len();
            let (status, body) = match from.filter(|_| self.takes_ranges) {
                _ if size == 0 => ("404 Not Found".into(), ""),
                None => ("200 OK".into(), self.file),
                Some(from) if from >= size => ("416 Range Not Satisfiable".into(), ""),
                Some(from) => (
                    format!(
                        "206 Partial Content\r\nContent-Range: bytes {from}-{}/{size}",
                        size - 1
                    ),
                    &self.file[from..],
                ),
            };
            let (length, sent) = (body.len(), &body[..body.len().min(self.most)]);
            format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{sent}"
            )
        }
    }

    /// The files of `cache`, each with its text.
    fn contents(cache: &Path) -> Vec<String> {
        let entries = fs::read_dir(cache).unwrap().map(Result::unwrap);
        let text = |entry: fs::DirEntry| {
            format!(
                "{}: {}",
                entry.file_name().display(),
                fs::read_to_string(entry.path()).unwrap()
            )
        };
        entries.map(text).collect()
    }

    #[test]
    fn a_download_is_kept_and_a_damaged_copy_is_replaced() {
        let (cache, (url, asked)) = (tempfile::tempdir().unwrap(), SOUND.start());
        let path = cache.path().join("data/abc");
        for _ in 0..2 {
            REMOTE.fetch_to(&path, &url).unwrap();
        }
        assert_eq!(asked.try_iter().count(), 1);
        fs::write(&path, "ab").unwrap();
        REMOTE.fetch_to(&path, &url).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), ALPHABET);
    }

    #[test]
    fn a_download_asks_only_for_what_it_lacks_and_ends_whole() {
        for (partial, mirror, expected) in [
            ("", Mirror { most: 10, ..SOUND }, &[0, 10, 20][..]),
            ("abcde", SOUND, &[5]),
            ("abcde", Mirror { takes_ranges: false, ..SOUND }, &[5]),
            (ALPHABET, SOUND, &[26]),
            ("<html>", SOUND, &[6, 0]),
            ("abcdefghijklmnopqrstuvwxyz and more", SOUND, &[35, 0]),
        ] {
            let (cache, (url, asked)) = (tempfile::tempdir().unwrap(), mirror.start());
            fs::write(cache.path().join("abc.partial"), partial).unwrap();
            REMOTE.fetch_to(&cache.path().join("abc"), &url).unwrap();
            assert_eq!(asked.try_iter().collect::<Vec<_>>(), expected, "{partial}");
            assert_eq!(contents(cache.path()), [format!("abc: {ALPHABET}")]);
        }
    }

    #[test]
    fn a_failed_download_keeps_only_what_can_be_resumed() {
        for (mirror, expected, left) in [
            (
                Mirror { takes_ranges: false, most: 3, ..SOUND },
                "cut off",
                &["abc.partial: abc"][..],
            ),
            (Mirror { file: "wrong", ..SOUND }, "checksum", &[]),
            (Mirror { file: "wrong", most: 2, ..SOUND }, "checksum", &[]),
            (Mirror { file: "", ..SOUND }, "404", &[]),
        ] {
            let cache = tempfile::tempdir().unwrap();
            let error = REMOTE.fetch_to(&cache.path().join("abc"), &mirror.start().0).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
            assert_eq!(contents(cache.path()), left);
        }
    }
}
