//! CPU time and memory of a process, from Linux's `/proc`, and our own limit on open files.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Process {
    pid: u32,
}

impl Process {
    pub(crate) fn find(pid: u32) -> Result<Self> {
        let process = Self { pid };
        process.cpu_time().with_context(|| format!("cannot read /proc/{pid}/stat"))?;
        Ok(process)
    }

    pub(crate) fn own() -> Self {
        Self { pid: std::process::id() }
    }

    /// User and system time of all its threads.
    pub(crate) fn cpu_time(self) -> Option<Duration> {
        let ticks = cpu_ticks(&self.read("stat")?)?;
        Some(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
    }

    /// Anonymous resident memory. Mapped files are left out: the kernel can take those pages back.
    pub(crate) fn memory_mebibytes(self) -> Option<f64> {
        Some(anonymous_kibibytes(&self.read("status")?)? as f64 / 1024.0)
    }

    fn read(self, file: &str) -> Option<String> {
        fs::read_to_string(format!("/proc/{}/{file}", self.pid)).ok()
    }
}

fn cpu_ticks(stat: &str) -> Option<u64> {
    // The name, in parentheses, may itself hold spaces and parentheses.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(11);
    let mut next = || fields.next()?.parse::<u64>().ok();
    Some(next()? + next()?)
}

fn anonymous_kibibytes(status: &str) -> Option<u64> {
    status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?.parse().ok()
}

/// Raises the limit on open files as far as we may, and returns it.
pub(crate) fn raise_file_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let mut wanted = maximum.unwrap_or(1 << 20);
    // macOS reports no maximum but enforces one, so it has to be found by trying.
    while current.is_some_and(|current| current < wanted)
        && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_err()
    {
        wanted -= wanted.div_ceil(8);
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proc_files_are_parsed() {
        assert_eq!(cpu_ticks("7 (a) b) S 1 7 7 0 -1 4194304 90 0 0 0 120 34 5 6 20 0"), Some(154));
        assert_eq!(anonymous_kibibytes("VmRSS:\t 900 kB\nRssAnon:\t  512 kB\n"), Some(512));
    }
}
