//! A claim: a file whose name says which process made it, and whose content changes while that lives.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// The file `.flatlab-PURPOSE.MACHINE.PROCESS.TIME.NONCE`. No name is ever used twice, so removing a
/// dead claim cannot remove one that has taken its place.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim(pub(super) PathBuf);

pub(super) fn random() -> u64 {
    RandomState::new().hash_one(())
}

fn prefix(purpose: &str) -> String {
    format!(".flatlab-{purpose}.")
}

/// Equal where process numbers mean the same. Containers may share a host name, or a kernel.
fn machine() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
    let namespace = fs::read_link("/proc/self/ns/pid").ok();
    hex::encode(&Sha256::digest(format!("{:?}", (System::host_name(), boot, namespace)))[..8])
}

impl Claim {
    /// A new one of this process's.
    pub(super) fn make(folder: &Path, purpose: &str) -> io::Result<Self> {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let (machine, process) = (machine(), std::process::id());
        let name = format!("{}{machine}.{process}.{time}.{:x}", prefix(purpose), random());
        let claim = Self(folder.join(name));
        File::create_new(&claim.0)?;
        claim.renew().inspect_err(|_| claim.remove())?;
        Ok(claim)
    }

    pub(super) fn all_in(folder: &Path, purpose: &str) -> io::Result<Vec<Self>> {
        let (mut entries, prefix) =
            (fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?, prefix(purpose));
        entries.retain(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
        Ok(entries.iter().map(|entry| Self(entry.path())).collect())
    }

    /// Shows that its process lives. It fails if the claim has been removed. NFS passes a change on
    /// when a file is closed and looks for one when it is opened, so none stays open.
    pub(super) fn renew(&self) -> io::Result<()> {
        let host = System::host_name().unwrap_or_default();
        let text = format!("process {} on {host}\n{:016x}\n", std::process::id(), random());
        File::options().write(true).open(&self.0)?.write_all(text.as_bytes())
    }

    /// Its first line names the process, for people.
    pub(super) fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap_or_default()
    }

    /// Whether its process lives, if this machine can tell.
    pub(super) fn is_alive(&self) -> Option<bool> {
        let name = self.0.file_name()?.to_str()?;
        let [_, _, place, process, time, _] = name.split('.').collect::<Vec<_>>()[..] else {
            return None;
        };
        if place != machine() {
            return None;
        }
        let (pid, time): (Pid, u64) = (process.parse().ok()?, time.parse().ok()?);
        let (mut system, nothing) = (System::new(), ProcessRefreshKind::nothing().without_tasks());
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, nothing);
        match system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie) {
            None => Some(false),
            // One that started later has been given the same number, unless the clock was set.
            Some(process) => (process.start_time() <= time + 1).then_some(true),
        }
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }
}
