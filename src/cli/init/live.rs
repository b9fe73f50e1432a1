//! The gateway in which a channel is tried: the one that runs on the home, or else one for that channel alone.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    cli::{Client, Setup},
    gateway::{self, Gateway},
    message::Millis,
};

pub const LOOK_EVERY: Duration = Duration::from_millis(200);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Live<'a> {
    setup: &'a Setup,
    own: Option<Gateway>,
}

impl<'a> Live<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, own: None }
    }

    /// A client of the gateway that somebody else has started, and whether that one follows the file.
    async fn other(&self) -> anyhow::Result<Option<(Client, bool)>> {
        if self.own.is_some() || self.setup.home.running_gateway().is_none() {
            return Ok(None);
        }
        let mut client = Client::of_running(self.setup).await?;
        let status: Value = client.call("gateway.status", json!({})).await?;
        Ok(Some((client, !status["config"].is_null())))
    }

    pub async fn ensure_it_runs_channels(&self) -> anyhow::Result<()> {
        let can = self.other().await?.is_none_or(|(_, follows_file)| follows_file);
        ensure!(can, "`clawpost chat` or another `clawpost init` is using this home; leave it, and try again");
        Ok(())
    }

    /// Has a running gateway take up what was saved.
    pub async fn reload(&self) -> anyhow::Result<()> {
        if let Some((mut client, true)) = self.other().await? {
            let reloading = client.call::<Value>("config.reload", json!({}));
            reloading.await.context("the running gateway did not take the settings")?;
        }
        Ok(())
    }

    /// Waits for a channel that was saved after `since`. The inner error is why it did not connect.
    pub async fn connect(&mut self, name: &str, since: Millis) -> anyhow::Result<anyhow::Result<()>> {
        self.reload().await?;
        if self.setup.home.running_gateway().is_none() {
            let mut config = self.setup.config()?;
            config.channels.retain(|channel| channel.name == name);
            self.own = Some(gateway::start(&self.setup.home, config, None).await?);
        }
        let mut client = Client::of_running(self.setup).await?;
        let (deadline, mut may_restart) = (Instant::now() + CONNECT_TIMEOUT, true);
        loop {
            let health = client.call::<Value>("gateway.status", json!({})).await?["channels"][name].take();
            let state =
                health["state"].as_str().context("the running gateway reads another file; name it with --config")?;
            let has_failed = state != "starting" && health["lastErrorAt"].as_i64() >= Some(since);
            if state == "connected" {
                return Ok(Ok(()));
            } else if has_failed || Instant::now() > deadline {
                return Ok(Err(anyhow!("{}", health["lastError"].as_str().unwrap_or("it did not connect in time"))));
            } else if state == "stopped" && std::mem::take(&mut may_restart) {
                // It gave up earlier, and the cause may have been mended on the platform.
                client.call::<Value>("channels.restart", json!([name])).await?;
            }
            sleep(LOOK_EVERY).await;
        }
    }

    pub async fn close(&mut self) {
        if let Some(gateway) = self.own.take() {
            gateway.close("the set-up ended", false).await;
        }
    }
}
