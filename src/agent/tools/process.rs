//! Child processes: with none of the gateway's secrets, and dying with all their own children.

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, Command};

const HARMLESS: [&str; 8] = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "SSL_CERT_FILE"];

/// A command that leads a process group, with only the harmless variables and those named in `more`.
pub fn command(program: &str, more: &[String]) -> Command {
    let names = HARMLESS.into_iter().chain(more.iter().map(String::as_str));
    let mut command = Command::new(program);
    command.env_clear().envs(names.filter_map(|name| Some((name, std::env::var_os(name)?)))).process_group(0);
    command
}

/// Kills a child's whole group when it is dropped.
pub struct Group {
    pub child: Child,
    id: Option<Pid>,
}

impl Group {
    pub fn new(child: Child) -> Self {
        Self { id: child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)), child }
    }

    pub fn kill(&mut self) {
        self.id.take().map(|id| kill_process_group(id, Signal::KILL));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}
