//! This machine's processor and memory.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use flatlab_kernels::device::{Kind, Listing};
use sysinfo::{
    CpuRefreshKind, MemoryRefreshKind, Pid, Process, ProcessRefreshKind, ProcessesToUpdate,
    RefreshKind, System,
};

pub fn listing() -> Listing {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|it| !it.is_empty());
    let threads = rayon::current_num_threads();
    Listing {
        id: "cpu".into(),
        kind: Kind::Cpu,
        name: brand.unwrap_or(std::env::consts::ARCH).into(),
        details: format!(
            "{threads} thread{}, {}",
            if threads == 1 { "" } else { "s" },
            vector_instructions()
        ),
        is_integrated: false,
    }
}

/// The widest set on this processor. The matrix kernels make the same check when they run.
fn vector_instructions() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        return "AVX-512";
    } else if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return "AVX2";
    }
    if cfg!(target_arch = "aarch64") { "NEON" } else { "baseline instructions" }
}

/// The most memory that this process held while `work` ran, sampled every few milliseconds.
pub fn peak_memory<T>(work: impl FnOnce() -> T) -> (T, u64) {
    std::thread::scope(|scope| {
        let (running, ended) = mpsc::channel::<()>();
        let watcher = scope.spawn(move || {
            let (mut system, mut peak) = (System::new(), 0);
            let pids = [Pid::from_u32(std::process::id())];
            let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
            loop {
                system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), false, memory);
                peak = peak.max(system.process(pids[0]).map_or(0, Process::memory));
                if ended.recv_timeout(Duration::from_millis(5)) != Err(RecvTimeoutError::Timeout) {
                    return peak;
                }
            }
        });
        let outcome = work();
        drop(running);
        (outcome, watcher.join().unwrap_or(0))
    })
}

/// Physical memory, where the system tells.
pub fn memory_bytes() -> Option<u64> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    Some(System::new_with_specifics(memory).total_memory()).filter(|&bytes| bytes > 0)
}
