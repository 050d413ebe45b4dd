//! A gateway's process, and what it and PostgreSQL use. The figures are zero where there is no `/proc`.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::http::between;

/// Stopped when it is dropped.
pub struct Process(Child);

impl Process {
    /// Returns once `ready` gives something.
    pub async fn start<T>(command: &mut Command, ready: impl Fn() -> Option<T>) -> Result<(Self, T)> {
        let spawned = command.stdout(Stdio::null()).spawn();
        let mut process = Self(spawned.with_context(|| format!("cannot run {:?}", command.get_program()))?);
        loop {
            ensure!(process.0.try_wait()?.is_none(), "the gateway did not start");
            match ready() {
                Some(found) => return Ok((process, found)),
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }

    pub fn resident_megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap_or_default();
        let kibibytes = between(&status, "VmRSS:", 'k').next().and_then(|text| text.trim().parse().ok());
        kibibytes.unwrap_or(0u64) * 1024 / 1_000_000
    }

    pub fn cpu_time(&self) -> Duration {
        cpu_time(|id, _| id == self.0.id().to_string(), 11..13)
    }

    pub fn stop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            _ = kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
            _ = self.0.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// With that of its children, whether they are running or have ended.
pub fn family_cpu_time(head: &str) -> Duration {
    cpu_time(|id, parent| id == head || parent == head, 11..15)
}

/// Sums these fields of `stat`, counted from the state, over the processes chosen by their id and parent.
fn cpu_time(chosen: impl Fn(&str, &str) -> bool, columns: std::ops::Range<usize>) -> Duration {
    let ticks = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let sum =
            || fields[columns.clone()].iter().filter_map(|field| field.parse::<u64>().ok()).sum::<u64>();
        chosen(entry.file_name().to_str()?, fields[1]).then(sum)
    };
    Duration::from_millis(
        10 * std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(ticks).sum::<u64>(),
    )
}
