//! Runs the binary in a scratch folder, and reads what it leaves.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_flatlab");
/// A run of a few milliseconds an epoch, on the data that [`Lab::with_data`] writes.
pub const TINY: &str = "train --device cpu --data data --model resnet8 --width 2 --batch-size 8";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

/// A scratch working folder with a cache of its own.
pub struct Lab(tempfile::TempDir);

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With 40 + 10 random images under `data`, in CIFAR-10's binary layout.
    pub fn with_data() -> Self {
        let lab = Self::new();
        lab.write("data/data_batch_1.bin", records(40, 10, 0));
        lab.write("data/test_batch.bin", records(10, 10, 1));
        lab
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Copies a folder's files, or one file, to `name`.
    pub fn copy_in(&self, from: &Path, name: &str) {
        for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
            if entry.file_type().is_file() {
                let inner = entry.path().strip_prefix(from).unwrap();
                let to: PathBuf = Path::new(name).iter().chain(inner).collect();
                self.write(to, fs::read(entry.path()).unwrap());
            }
        }
    }

    /// Every file and folder, with each file's bytes.
    pub fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = walkdir::WalkDir::new(self.0.path()).into_iter().map(Result::unwrap);
        paths.map(|it| (it.path().into(), fs::read(it.path()).ok())).collect()
    }

    /// Asserts that a command [fails](Self::fails), and leaves everything as it was.
    pub fn fails_cleanly(&self, status: i32, line: &str, expected: &[&str]) {
        let before = self.contents();
        self.fails(status, line, expected);
        let after = self.contents();
        let paths = before.keys().chain(after.keys());
        let changed: Vec<_> = paths.filter(|it| before.get(*it) != after.get(*it)).collect();
        assert!(changed.is_empty(), "`{line}` changed {changed:?}");
    }

    /// `program` with the words of `line` as its arguments.
    pub fn command_of(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(line.split_whitespace()).current_dir(self.0.path());
        // A mirror that is no URL keeps every test off the network.
        command.env("FLATLAB_CACHE", self.path("cache")).env("FLATLAB_MIRROR", "no mirror");
        command.env("NO_PROXY", "127.0.0.1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.command_of(BINARY, line)
    }

    /// The JSON of a command that must succeed.
    pub fn json(&self, line: &str) -> Value {
        json_of(self.command(line).arg("--json").output().unwrap())
    }

    /// What a command that must succeed prints for people.
    pub fn text(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        stderr_of(0, output.clone());
        String::from_utf8(output.stdout).unwrap()
    }

    /// Asserts that a command fails with `status`, and that its message has every `expected` part.
    pub fn fails(&self, status: i32, line: &str, expected: &[&str]) {
        let message = stderr_of(status, self.command(line).output().unwrap());
        assert!(expected.iter().all(|part| message.contains(part)), "`{line}` said: {message}");
    }

    pub fn refuses(&self, line: &str, expected: &[&str]) {
        self.fails(2, line, expected);
    }

    pub fn metrics(&self, run: &str) -> Vec<Value> {
        let text = String::from_utf8(self.read(&format!("{run}/metrics.jsonl"))).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn config(&self, run: &str) -> toml::Table {
        toml::from_slice(&self.read(&format!("{run}/config.toml"))).unwrap()
    }

    /// Asserts that two runs have the same model, byte for byte, and the same metrics but for time.
    pub fn assert_same_run(&self, first: &str, second: &str) {
        let [first, second] = [first, second].map(|run| {
            let mut metrics = self.metrics(run);
            metrics.iter_mut().for_each(|epoch| epoch["seconds"] = Value::Null);
            (metrics, self.read(&format!("{run}/model.safetensors")))
        });
        assert_eq!(first.0, second.0);
        assert!(first.1 == second.1, "the models differ");
    }
}

pub fn stderr_of(status: i32, output: Output) -> String {
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(status), "{message}");
    message
}

pub fn json_of(output: Output) -> Value {
    stderr_of(0, output.clone());
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Random images in the binary layout of CIFAR-10 or -100; record `i` has label `i % classes`.
pub fn records(count: usize, classes: usize, seed: u64) -> Vec<u8> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut bytes = Vec::new();
    for index in 0..count {
        bytes.extend((classes == 100).then_some(19));
        bytes.push((index % classes) as u8);
        bytes.extend((0..3072).map(|_| rng.random::<u8>()));
    }
    bytes
}

/// A safetensors file's values by name.
pub fn tensors(path: &Path) -> BTreeMap<String, Vec<f64>> {
    let bytes = fs::read(path).unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    let values = |dtype, data: &[u8]| match dtype {
        Dtype::F32 => data.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it).into()).collect(),
        Dtype::I64 => data.as_chunks().0.iter().map(|&it| i64::from_le_bytes(it) as f64).collect(),
        other => panic!("{other:?}"),
    };
    file.iter().map(|(name, view)| (name.into(), values(view.dtype(), view.data()))).collect()
}
