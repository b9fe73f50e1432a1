//! Applies a changed configuration to the running gateway, as a whole or not at all.

use std::sync::Arc;

use anyhow::ensure;
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::{
    actors::Pipeline,
    channels::{self, Adapter},
    config::{self, Config, Env, Home, ReloadPlan, Secret, Source, Watch},
    http::{Gate, Reload, ReloadStatus, Rewrite},
};

pub struct Reloader {
    home: Home,
    env: Env,
    pipeline: Pipeline,
    gate: Arc<Gate>,
    /// What the process started with, which is what the settings that need a restart still are.
    first: Arc<Config>,
    status: Mutex<ReloadStatus>,
    one_at_a_time: tokio::sync::Mutex<()>,
}

/// A configuration with every secret fetched and every setting checked.
struct Prepared {
    config: Config,
    adapters: Vec<Arc<dyn Adapter>>,
    secret: Option<Secret>,
}

impl Reloader {
    pub fn new(home: Home, env: Env, pipeline: Pipeline, gate: Arc<Gate>, first: Arc<Config>) -> Self {
        Self { home, env, pipeline, gate, first, status: Mutex::default(), one_at_a_time: Default::default() }
    }

    pub async fn watch(self: Arc<Self>) {
        let mut files = Watch::new([self.first.file.clone(), self.home.env_file()]);
        loop {
            files.changed().await;
            crate::process::descriptors::wait_for_some().await;
            let _ = self.apply(None).await;
        }
    }

    async fn save(&self, yaml: String) -> anyhow::Result<()> {
        let file = self.first.file.clone();
        tokio::task::spawn_blocking(move || config::replace_file(&file, yaml.as_bytes())).await?
    }

    async fn prepare(&self, yaml: String) -> anyhow::Result<(Prepared, ReloadPlan)> {
        let (home, env, first) = (self.home.clone(), self.env.clone(), self.first.clone());
        let prepare = move || {
            let config = channels::load(Source::parse(&yaml, &first.file, &home, env)?)?;
            // Under another mode the secret waits for the restart too.
            let secret = (config.gateway.auth.mode == first.gateway.auth.mode)
                .then(|| super::main_secret(&home, &config))
                .transpose()?;
            anyhow::Ok(Prepared { adapters: channels::build(&config.channels)?, secret, config })
        };
        let (prepared, running) =
            (tokio::task::spawn_blocking(prepare).await??, self.pipeline.services().config.clone());
        let is_emptied = prepared.config.is_blank && !running.is_blank;
        ensure!(!is_emptied, "{}: it has no settings; restart to go back to the defaults", running.file.display());
        let plan = ReloadPlan::new(&self.first, &running, &prepared.config);
        Ok((prepared, plan))
    }
}

#[async_trait(?Send)]
impl Reload for Reloader {
    async fn text(&self) -> anyhow::Result<String> {
        let file = self.first.file.clone();
        Ok(tokio::task::spawn_blocking(move || config::read_text(&file)).await??.unwrap_or_default())
    }

    async fn plan(&self, rewrite: Option<Rewrite>) -> anyhow::Result<ReloadPlan> {
        let mut yaml = self.text().await?;
        if let Some(rewrite) = rewrite {
            yaml = rewrite(&yaml)?;
        }
        Ok(self.prepare(yaml).await?.1)
    }

    fn schema(&self) -> serde_json::Value {
        config::schema::<channels::AdapterSettings>()
    }

    async fn apply(&self, rewrite: Option<Rewrite>) -> anyhow::Result<ReloadPlan> {
        let _alone = self.one_at_a_time.lock().await;
        let status = || self.status.lock();
        let (Prepared { config, adapters, secret }, plan) = match rewrite {
            Some(rewrite) => {
                let yaml = rewrite(&self.text().await?)?;
                let prepared = self.prepare(yaml.clone()).await?;
                self.save(yaml).await.map(|()| prepared)?
            }
            None => async { self.prepare(self.text().await?).await }.await.inspect_err(|error| {
                tracing::error!("the configuration stays as it was: {error:#}");
                status().error = Some(format!("{error:#}"));
            })?,
        };
        self.gate.configure(secret.as_ref(), &config.gateway.allowed_origins);
        if !plan.changed.is_empty() {
            self.pipeline.reconfigure(Arc::new(config), adapters, &plan).await;
            tracing::info!(changed = plan.changed.join(", "), "the configuration was reloaded");
        }
        plan.needs_restart.iter().for_each(|reason| tracing::warn!("this takes a restart: {reason}"));
        *status() = ReloadStatus { error: None, needs_restart: plan.needs_restart.clone() };
        Ok(plan)
    }

    fn status(&self) -> ReloadStatus {
        self.status.lock().clone()
    }
}
