//! What the broker asks of the operating system: the time, memory, file descriptors and its directory.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use anyhow::{Context, bail};
use leveret_broker::Millis;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Descriptors that connections may not take, so that files can always be opened.
const SPARE_DESCRIPTORS: u64 = 128;

pub(crate) fn now() -> Millis {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_secs() * 1000 + u64::from(since.subsec_millis()))
}

/// What the machine has, or the process's cgroup.
pub(crate) fn total_memory_bytes() -> anyhow::Result<u64> {
    let pid = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    let mut system = System::new()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    refresh(&mut system, pid);
    let cgroup = system.process(pid).and_then(|process| process.cgroup_limits());
    Ok(cgroup.map_or(system.total_memory(), |cgroup| cgroup.total_memory))
}

fn refresh(system: &mut System, pid: Pid) {
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
}

/// A check that says whether the process is over `limit_bytes`.
pub(crate) fn memory_check(limit_bytes: u64) -> anyhow::Result<impl FnMut() -> bool + Send> {
    let pid = sysinfo::get_current_pid().map_err(anyhow::Error::msg)?;
    let mut system = System::new()?;
    // The allocator returns freed memory only in the course of other work, and blocked publishers make none.
    let mut is_over_after_collecting = move |force| {
        mimalloc::collect(force);
        refresh(&mut system, pid);
        system.process(pid).is_some_and(|process| process.memory() > limit_bytes)
    };
    Ok(move || is_over_after_collecting(false) && is_over_after_collecting(true))
}

/// Tells the process's resident bytes and its open files.
pub(crate) fn usage() -> anyhow::Result<impl Fn() -> (u64, u64) + Send + Sync> {
    let (pid, system) = (sysinfo::get_current_pid().map_err(anyhow::Error::msg)?, Mutex::new(System::new()?));
    Ok(move || {
        let system = &mut *system.lock().expect("a panic ends the process");
        refresh(system, pid);
        system
            .process(pid)
            .map_or((0, 0), |process| (process.memory(), process.open_files().unwrap_or(0) as u64))
    })
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub(crate) fn max_files() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Raises the limit on open files as far as it may, and returns how many connections that allows.
pub(crate) fn max_connections() -> usize {
    let limit = getrlimit(Resource::Nofile);
    // If that is refused, the lower limit stands.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let files = max_files();
    (files - SPARE_DESCRIPTORS.min(files / 2)).try_into().unwrap_or(usize::MAX)
}

/// Keeps other processes out of the directory while the result lives. It writes nothing, so a full disk is no bar.
pub(crate) fn lock(dir: &Path) -> anyhow::Result<File> {
    let file = File::open(dir).with_context(|| format!("cannot open {}", dir.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            bail!("the data directory {} is in use by another process", dir.display())
        }
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", dir.display()))
        }
    }
}
