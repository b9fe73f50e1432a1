//! The `tailscale` program: what it says of the machine, and a `serve` or `funnel` that lasts as long as it runs.

use std::{io::ErrorKind, net::SocketAddr, process::Stdio, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader, Lines, Take},
    net::unix::pipe,
    process::Command,
    time::timeout,
};
use url::Url;

use crate::{
    config::{TailscaleSettings, from_tilde},
    message::{name_of, text::one_line},
    process::{self, Group},
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;
const MAX_SAID_CHARS: usize = 600;

fn command(settings: &TailscaleSettings) -> Command {
    let mut command = process::command(from_tilde(&settings.program), &[]);
    command.args(settings.socket.iter().map(|socket| format!("--socket={socket}")));
    // Without this, the macOS app opens its window when it finds no terminal.
    command.env("TAILSCALE_BE_CLI", "1");
    command
}

/// Where Tailscale would serve the gateway. An error says what to do.
pub async fn address(settings: &TailscaleSettings) -> anyhow::Result<Url> {
    let (mut status, program) = (command(settings), settings.program.display());
    status.args(["status", "--json", "--peers=false"]);
    let output = timeout(ANSWER_TIMEOUT, process::run_aside(status, &[])).await;
    let output = match output.map_err(|_| anyhow!("`{program} status` did not answer; restart tailscaled"))? {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "there is no program {program}; install Tailscale from https://tailscale.com/download, or write its full \
             path in gateway.tailscale.program"
        ),
        output => output.with_context(|| format!("cannot run {program}"))?,
    };
    let complaint = one_line(&String::from_utf8_lossy(&output.stderr), MAX_SAID_CHARS);
    ensure!(output.status.success(), "`{program} status` failed: {complaint}");
    let status: Value =
        serde_json::from_slice(&output.stdout).with_context(|| format!("`{program} status` printed no JSON"))?;
    match status["BackendState"].as_str().unwrap_or("unknown") {
        "Running" => {}
        "NeedsLogin" => bail!("this machine is logged out; run `tailscale up`"),
        "Stopped" => bail!("it is turned off; run `tailscale up`"),
        "NeedsMachineAuth" => bail!("this machine waits for approval in Tailscale's admin console"),
        state => bail!("it is not running yet; its state is {state}"),
    }
    let name = status["Self"]["DNSName"].as_str().unwrap_or_default().trim_end_matches('.');
    let url = Url::parse(&format!("https://{name}:{}", settings.port)).ok();
    url.context("this machine has no name; turn on MagicDNS in Tailscale's admin console")
}

/// The program in the foreground. Tailscale's daemon drops what it set up when it ends, and never lets it replace
/// what someone else has set up.
pub struct Session {
    group: Group,
    /// Its output and its errors, in the order in which it wrote them.
    lines: Lines<BufReader<Take<pipe::Receiver>>>,
    /// `tailscale serve` or `tailscale funnel`.
    name: String,
    said: String,
}

impl Session {
    pub async fn start(settings: &TailscaleSettings, target: SocketAddr) -> anyhow::Result<Self> {
        let (mut serve, mode) = (command(settings), name_of(settings.mode));
        serve.args([&mode, &format!("--https={}", settings.port), &format!("http://{target}")]);
        let (writer, output) = pipe::pipe()?;
        let writer = writer.into_blocking_fd()?;
        serve.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let started = process::start(serve, || Ok(None)).await;
        let group = started.with_context(|| format!("cannot run {}", settings.program.display()))?;
        let (lines, name) = (BufReader::new(output.take(MAX_OUTPUT_BYTES)).lines(), format!("tailscale {mode}"));
        Ok(Self { group, lines, name, said: String::new() })
    }

    /// The exit code is no guide: it is 0 also when the tailnet does not allow the feature. A link to where that is
    /// changed may be followed by a long wait, so `tell` hears of it at once.
    pub async fn ready(&mut self, tell: impl Fn(&str)) -> anyhow::Result<()> {
        while let Some(line) = self.next_line().await {
            if line.starts_with("Available ") {
                return Ok(());
            } else if line.trim_start().starts_with("https://") {
                tell(&self.waiting());
            }
        }
        Err(self.obituary())
    }

    pub fn waiting(&self) -> String {
        format!("`{}` is waiting: {}", self.name, self.said)
    }

    pub async fn ended(&mut self) -> anyhow::Error {
        while self.next_line().await.is_some() {}
        self.obituary()
    }

    pub async fn close(self) {
        let _ = timeout(EXIT_TIMEOUT, self.group.close()).await;
    }

    async fn next_line(&mut self) -> Option<String> {
        let line = self.lines.next_line().await.ok()??;
        // This ends its account of a good start, which would hide a later complaint.
        let is_all_well = line.starts_with("Press Ctrl+C");
        self.said =
            if is_all_well { String::new() } else { one_line(&format!("{} {line}", self.said), MAX_SAID_CHARS) };
        Some(line)
    }

    fn obituary(&self) -> anyhow::Error {
        anyhow!("`{}` ended{}{}", self.name, if self.said.is_empty() { "" } else { ": " }, self.said)
    }
}
