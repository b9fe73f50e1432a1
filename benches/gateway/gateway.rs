//! The gateway's process, and what `/proc` says of it.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

/// The binary, with nothing of the caller's environment but `PATH`.
pub fn command(home: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CLAWPOST_BIN").unwrap_or(env!("CARGO_BIN_EXE_clawpost").into()));
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("CLAWPOST_HOME", home);
    command
}

pub struct Gateway {
    child: Child,
    pub address: String,
}

impl Gateway {
    /// Returns once it listens.
    pub fn start(home: &Path) -> Self {
        let mut child = command(home).stdout(Stdio::piped()).spawn().unwrap();
        let banner = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("a banner").unwrap();
        Self { child, address: banner.split_once("http://").unwrap().1.into() }
    }

    pub fn stop(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success());
    }

    fn proc(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.child.id())
    }

    /// With that of the children that have ended.
    pub fn cpu(&self) -> Duration {
        cpu(&self.proc("stat"), OWN_CPU) + cpu(&self.proc("stat"), CHILDRENS_CPU)
    }

    pub fn resident_mb(&self) -> f64 {
        megabytes(&self.proc("status"), "VmRSS:").unwrap()
    }

    /// The part of the resident memory that is the program itself.
    pub fn code_mb(&self) -> f64 {
        megabytes(&self.proc("status"), "RssFile:").unwrap()
    }

    pub fn peak_mb(&self) -> f64 {
        megabytes(&self.proc("status"), "VmHWM:").unwrap()
    }

    pub fn forget_peak(&self) {
        fs::write(self.proc("clear_refs"), "5").unwrap();
    }

    /// The peaks of the parsers that are running now.
    pub fn parsers_mb(&self) -> f64 {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let threads = fs::read_dir(self.proc("task")).unwrap().flatten();
        let children: String = threads.map(|thread| read(thread.path().join("children"))).collect();
        // Until it has run its program, a child shows the gateway's memory.
        let parsers = children.split(' ').filter(|id| read(format!("/proc/{id}/cmdline").into()).contains("convert"));
        parsers.filter_map(|id| megabytes(&format!("/proc/{id}/status"), "VmHWM:")).sum()
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(self.proc("fd")).unwrap().count()
    }

    pub fn threads(&self) -> usize {
        fs::read_dir(self.proc("task")).unwrap().count()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// That of the commands that the benchmark has run to their end.
pub fn commands_cpu() -> Duration {
    cpu("/proc/self/stat", CHILDRENS_CPU)
}

/// Where in `stat` a user time stands, with its system time after it.
const OWN_CPU: usize = 13;
const CHILDRENS_CPU: usize = 15;

fn cpu(stat: &str, field: usize) -> Duration {
    let stat = fs::read_to_string(stat).unwrap();
    Duration::from_millis(stat.split(' ').skip(field).take(2).map(|ticks| ticks.parse::<u64>().unwrap() * 10).sum())
}

fn megabytes(status: &str, name: &str) -> Option<f64> {
    let status = fs::read_to_string(status).ok()?;
    Some(status.split_once(name)?.1.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}
