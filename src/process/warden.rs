//! Keeps a process group, and its folder, from outlasting the gateway.

use std::{io, path::Path, process::Stdio};

use rustix::process::Pid;
use tokio::process::Child;

use super::command;

/// Its input closes when the gateway dies, even by `kill -9`. A process may still write while it is dying.
const SCRIPT: &str = r#"read -r _; kill -s KILL -- "-$0"; [ -z "$1" ] || rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#;

/// Once this is dropped or the gateway is dead, a shell kills the group and removes the folder. The shell is outside
/// the group and its sandbox, so a signal that a program sends to its own group does not end the watch.
pub struct Warden(Child);

impl Warden {
    pub fn new(group: Pid, folder: Option<&Path>) -> io::Result<Self> {
        let mut shell = command("/bin/sh", &[]);
        shell.args(["-c", SCRIPT, &group.as_raw_nonzero().to_string()]).args(folder);
        let spawned = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        spawned.map(Self).map_err(|error| io::Error::other(format!("cannot run /bin/sh: {error}")))
    }

    /// Has it done now, and waits for that.
    pub async fn clean_up(mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait().await;
    }
}
