//! The connection to one MCP server, over HTTP or to a process of its own.

use std::{
    collections::HashMap,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow};
use rmcp::{
    ClientCacheConfig, ClientHandler, Peer, RoleClient, ServiceError,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, SubscriptionFilter, Tool},
    service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::{
    config::{McpServer, Secret},
    extensions,
    net::{self, Backoff},
    process::{self, Diary, Group},
};

const MAX_MESSAGE_BYTES: usize = 16 << 20;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// What a program that did not start has written is still read for this long.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Connection {
    pub service: RunningService<RoleClient, Handler>,
    _process: Option<Group>,
    _subscription: DropGuard,
}

#[derive(Clone, Default)]
pub struct Handler {
    is_list_current: Arc<AtomicBool>,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("clawpost", env!("CARGO_PKG_VERSION")))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.is_list_current.store(false, Ordering::Relaxed);
    }
}

impl Handler {
    /// In the versions of the protocol that have no `initialize`, a server tells of changes only those who subscribe.
    async fn subscribe(self, server: Peer<RoleClient>) {
        let tells = server.peer_info().is_some_and(|info| {
            !info.protocol_version.has_initialize()
                && info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
        });
        let (wanted, mut backoff) =
            (SubscriptionFilter::builder().tools_list_changed().build(), Backoff::new(FIRST_PAUSE));
        while tells && !server.is_transport_closed() {
            match server.listen(wanted.clone()).await {
                Ok(mut changes) => {
                    while let Ok(Some(_)) = changes.next().await {
                        self.is_list_current.store(false, Ordering::Relaxed);
                    }
                }
                Err(ServiceError::McpError(_)) => return,
                Err(_) => {}
            }
            // A proxy may end a quiet stream, and a change may come before the next one begins.
            sleep(backoff.pause()).await;
            self.is_list_current.store(false, Ordering::Relaxed);
        }
    }
}

impl Connection {
    pub async fn open(name: &str, settings: &McpServer) -> anyhow::Result<Self> {
        match &settings.url {
            Some(url) => Self::dial(url, settings).await,
            None => Self::spawn(name.into(), settings).await,
        }
    }

    async fn dial(url: &Url, settings: &McpServer) -> anyhow::Result<Self> {
        let header = |(name, value): (&String, &Secret)| anyhow::Ok((name.parse()?, value.expose().parse()?));
        let headers = settings.headers.iter().map(header).collect::<anyhow::Result<HashMap<_, _>>>()?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
            .custom_headers(headers)
            .max_sse_event_size(MAX_MESSAGE_BYTES);
        Self::over(StreamableHttpClientTransport::with_client(net::private_client(url, None), config), None).await
    }

    async fn spawn(name: String, settings: &McpServer) -> anyhow::Result<Self> {
        let (group, stdin, stdout, stderr) = match &settings.extension {
            Some(it) => extensions::spawn(it.clone(), &it.manifest.tools, &it.own_settings()).await?,
            None => {
                let program = settings.command.as_deref().unwrap_or_default();
                let mut command = process::command(program, &[]);
                command.args(&settings.args).envs(settings.env.iter().map(|(name, value)| (name, &value.0)));
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
                let started = process::start(command, || Ok(None)).await;
                started.and_then(Group::with_pipes).with_context(|| format!("cannot run `{program}`"))?
            }
        };
        let last_words = actix::spawn(async move {
            let diary = Diary::of(&name);
            diary.keep(stderr).await;
            diary.last_words()
        });
        let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE_BYTES);
        match Self::over(transport, Some(group)).await {
            Ok(this) => Ok(this),
            Err(error) => {
                let last_words = timeout(LAST_WORDS, last_words).await.ok().and_then(Result::ok);
                Err(anyhow!("{error:#}{}", last_words.unwrap_or_default()))
            }
        }
    }

    async fn over<E, A>(transport: impl IntoTransport<RoleClient, E, A>, process: Option<Group>) -> anyhow::Result<Self>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let (preferred_versions, legacy_version) =
            (vec![ProtocolVersion::LATEST], Some(ProtocolVersion::LATEST_WITH_INITIALIZE));
        let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version };
        let (handler, closed) = (Handler::default(), CancellationToken::new());
        let service = handler.clone().serve_with_lifecycle(transport, lifecycle).await?;
        // A list is asked for only when it has changed, or to see whether the server still answers.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        actix::spawn(closed.clone().run_until_cancelled_owned(handler.subscribe(service.peer().clone())));
        Ok(Self { service, _process: process, _subscription: closed.drop_guard() })
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    pub fn is_list_current(&self) -> bool {
        self.service.service().is_list_current.load(Ordering::Relaxed)
    }

    pub async fn list_tools(&self) -> Result<Vec<Tool>, ServiceError> {
        self.service.service().is_list_current.store(true, Ordering::Relaxed);
        self.service.list_all_tools().await
    }
}
