use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};

use super::claim::Claim;
use super::{Lock, TakenOver, take_turn};

const NEVER: Duration = Duration::from_secs(600);

fn try_to_take(folder: &Path, lapse: Duration) -> Result<Lock> {
    Lock::take(folder, "run", lapse, &drop, |holder| bail!("held by {holder}"))
}

fn claim_of_another_machine(folder: &Path) -> Claim {
    let claim = Claim(folder.join(".flatlab-run.elsewhere.7.0.0"));
    fs::write(&claim.0, "process 7 on node2\n").unwrap();
    claim
}

#[test]
fn a_folder_has_one_holder_at_a_time_and_is_left_as_it_was_found() {
    let (root, is_held) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                for _ in 0..10 {
                    let _turn = take_turn(root.path(), &drop).unwrap();
                    assert!(!is_held.swap(true, SeqCst));
                    thread::sleep(Duration::from_millis(1));
                    is_held.store(false, SeqCst);
                }
            });
        }
    });
    drop(take_turn(&root.path().join("new/inner"), &drop).unwrap());
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

#[test]
fn a_claim_that_another_machine_renews_keeps_the_folder() {
    let (folder, is_done) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let claim = claim_of_another_machine(folder.path());
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                claim.renew().unwrap();
                thread::sleep(Duration::from_millis(1));
            }
        });
        let outcome = try_to_take(folder.path(), NEVER);
        is_done.store(true, SeqCst);
        outcome
    });
    assert!(outcome.is_err_and(|error| error.to_string().starts_with("held by process")));
}

#[test]
fn a_holder_renews_its_claim_unasked() {
    let folder = tempfile::tempdir().unwrap();
    let _lock = try_to_take(folder.path(), Duration::from_millis(12)).unwrap();
    let claim = Claim::all_in(folder.path(), "run").unwrap().remove(0);
    let first = claim.text();
    assert!((0..10_000).any(|_| {
        thread::sleep(Duration::from_millis(1));
        claim.text() != first
    }));
}

#[test]
fn the_claim_of_a_machine_that_has_fallen_silent_lapses() {
    let folder = tempfile::tempdir().unwrap();
    let claim = claim_of_another_machine(folder.path());
    try_to_take(folder.path(), Duration::from_millis(50)).unwrap();
    assert!(!claim.0.exists());
}

#[test]
fn a_holder_whose_claim_has_lapsed_may_write_no_more() {
    let folder = tempfile::tempdir().unwrap();
    let suspended = try_to_take(folder.path(), NEVER).unwrap();
    suspended.check().unwrap();
    Claim::all_in(folder.path(), "run").unwrap()[0].remove();
    let successor = try_to_take(folder.path(), NEVER).unwrap();
    assert!(suspended.check().unwrap_err().is::<TakenOver>());
    drop(suspended);
    successor.check().unwrap();
}
