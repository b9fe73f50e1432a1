//! MCP servers as tools. Each is started by the first turn that may use it, and again after it has died.

mod connection;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use futures_util::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use rmcp::{ServiceError, model::CallToolRequestParams};
use serde_json::Value;
use tokio::time::timeout;

use self::connection::Connection;
use super::{Requester, conversation::portable_id, wire::ToolSpec};
use crate::{
    config::{Config, Extension, McpServer, Secret},
    message::text::{excerpt, one_line},
    net::Backoff,
};

/// A first start may have to download the server.
const START_TIMEOUT: Duration = Duration::from_secs(90);
/// A turn waits this long for a server to start, and then goes on without it.
const TURN_PATIENCE: Duration = Duration::from_secs(15);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_NAME_BYTES: usize = 64;

pub struct Servers(Vec<Arc<Server>>);

pub struct Server {
    name: String,
    config: Arc<Config>,
    state: Mutex<State>,
    starting: Arc<tokio::sync::Mutex<()>>,
}

struct State {
    connection: Option<Arc<Connection>>,
    /// As last listed. They stay on offer while the server is down, so that the prompt stays the same.
    tools: Vec<Tool>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

struct Tool {
    spec: Arc<ToolSpec>,
    /// The name that its server knows it by.
    own_name: String,
}

impl Servers {
    /// `kept` gives the servers that carry on from an earlier configuration.
    pub fn new(config: &Arc<Config>, kept: impl Fn(&str) -> Option<Arc<Server>>) -> Self {
        let server = |name: &String| {
            let state = State {
                connection: None,
                tools: Vec::new(),
                retry_at: None,
                backoff: Backoff::new(Duration::from_secs(5)),
            };
            Arc::new(Server {
                name: name.clone(),
                config: config.clone(),
                state: state.into(),
                starting: Arc::default(),
            })
        };
        Self(config.mcp.keys().map(|name| kept(name).unwrap_or_else(|| server(name))).collect())
    }

    pub fn named(&self, name: &str) -> Option<Arc<Server>> {
        self.0.iter().find(|server| server.name == name).cloned()
    }

    pub async fn tools(&self, by: &Requester, may_start: bool) -> Vec<Arc<ToolSpec>> {
        let wanted =
            || self.0.iter().filter(|server| by.agent.tools.allows_some(by.role, &format!("mcp_{}_", server.name)));
        if may_start {
            // One that has failed before is tried again in the background, and holds up nobody.
            let patience =
                |server: &Server| if server.state().retry_at.is_some() { Duration::ZERO } else { TURN_PATIENCE };
            join_all(wanted().map(|server| timeout(patience(server), server.ready()))).await;
        }
        let mut specs = Vec::new();
        for server in wanted() {
            specs.extend(
                server.state().tools.iter().map(|tool| &tool.spec).filter(|spec| by.may_use(&spec.name)).cloned(),
            );
        }
        specs
    }

    pub async fn call(&self, name: &str, arguments: &str, time: Duration) -> Result<String, String> {
        let own_name = |server: &Server| {
            server.state().tools.iter().find(|tool| tool.spec.name == name).map(|tool| tool.own_name.clone())
        };
        let (server, own_name) =
            self.0.iter().find_map(|server| Some((server, own_name(server)?))).ok_or("This tool is gone.")?;
        let arguments =
            serde_json::from_str(arguments).map_err(|error| format!("The arguments are not a JSON object: {error}"))?;
        let connection = server.ready().await.ok_or("Its server is not running, and could not be started.")?;
        let calling = connection.service.call_tool(CallToolRequestParams::new(own_name).with_arguments(arguments));
        let Ok(called) = timeout(time, calling).await else {
            actix::spawn(server.clone().drop_if_hung(connection));
            return Err("It took too long, and was stopped.".into());
        };
        let result = called.map_err(|error| match error {
            ServiceError::McpError(error) => error.message.into_owned(),
            // The server is there, and other calls may be under way.
            ServiceError::UnexpectedResponse
            | ServiceError::ResponseDecode { .. }
            | ServiceError::InputRequiredRoundsExceeded { .. } => "Its server gave no result that can be used.".into(),
            error => {
                server.disconnect(&connection);
                format!("The connection to its server failed: {}", server.describe(&error.into()))
            }
        })?;
        let blocks: Vec<_> = result.content.iter().map(|block| block_text(&serde_json::json!(block))).collect();
        let text = result
            .structured_content
            .filter(|_| blocks.is_empty())
            .map_or_else(|| blocks.join("\n"), |json| json.to_string());
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }

    /// Its next use starts it again.
    pub fn stop(&self, name: &str) {
        if let Some(server) = self.named(name) {
            let mut state = server.state();
            (state.connection, state.retry_at) = (None, None);
        }
    }

    pub fn close(&self) {
        self.0.iter().for_each(|server| server.state().connection = None);
    }
}

fn block_text(block: &Value) -> String {
    let text = [&block["text"], &block["resource"]["text"], &block["uri"]].into_iter().find_map(Value::as_str);
    text.map_or_else(
        || format!("[{} content, which cannot be shown]", block["type"].as_str().unwrap_or("binary")),
        Into::into,
    )
}

impl Server {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn live(&self) -> Option<Arc<Connection>> {
        self.state().connection.clone().filter(|connection| connection.is_open())
    }

    /// A working connection with a current list of tools, unless the server failed a moment ago.
    async fn ready(self: &Arc<Self>) -> Option<Arc<Connection>> {
        let (only_one, this) = (self.starting.clone().lock_owned().await, self.clone());
        let is_current = self.live().is_some_and(|connection| connection.is_list_current());
        if !is_current && self.state().retry_at.is_none_or(|at| at <= Instant::now()) {
            // On a task of its own, so that the start goes on when the turn that asked for it stops waiting.
            let _ = actix::spawn(async move { (this.start().await, only_one).0 }).await;
        }
        self.live()
    }

    fn disconnect(&self, connection: &Arc<Connection>) {
        self.state().connection.take_if(|current| Arc::ptr_eq(current, connection));
    }

    /// Tells a slow tool from a server that no longer answers anything.
    async fn drop_if_hung(self: Arc<Self>, connection: Arc<Connection>) {
        if timeout(PROBE_TIMEOUT, connection.service.list_tools(None)).await.is_err() {
            self.disconnect(&connection);
        }
    }

    async fn start(&self) {
        let work = async {
            let connection = match self.live() {
                Some(connection) => connection,
                None => Arc::new(
                    Connection::open(&self.name, self.config.mcp.get(&self.name).context("it is not configured")?)
                        .await?,
                ),
            };
            anyhow::Ok((connection.list_tools().await?, connection))
        };
        let started = timeout(START_TIMEOUT, work).await.context("it did not start in time").flatten();
        let mut state = self.state();
        match started {
            Ok((listed, connection)) => {
                state.tools = listed.iter().map(|tool| self.tool(tool)).collect();
                state.tools.sort_by(|a, b| a.spec.name.cmp(&b.spec.name));
                state.tools.dedup_by(|a, b| a.spec.name == b.spec.name);
                (state.connection, state.retry_at) = (Some(connection), None);
                state.backoff.reset();
            }
            Err(error) => {
                tracing::warn!(server = self.name, "an MCP server could not be started: {}", self.describe(&error));
                (state.connection, state.retry_at) = (None, Some(Instant::now() + state.backoff.pause()));
            }
        }
    }

    /// An error without the server's URL, which may hold a token.
    fn describe(&self, error: &anyhow::Error) -> String {
        let url = self.config.mcp.get(&self.name).and_then(|server| server.url.as_ref());
        one_line(
            &Secret::mask_all(
                &url.iter().fold(format!("{error:#}"), |text, url| text.replace(url.as_str(), "its URL")),
            ),
            400,
        )
    }

    fn tool(&self, tool: &rmcp::model::Tool) -> Tool {
        let mut name =
            format!("mcp_{}_{}", self.name, tool.name).replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        if name.len() > MAX_NAME_BYTES {
            name.truncate(MAX_NAME_BYTES - 9);
            name += &portable_id(0, &tool.name);
        }
        let mut schema = (*tool.input_schema).clone();
        schema.remove("$schema");
        schema.entry("type").or_insert("object".into());
        schema.entry("properties").or_insert(serde_json::json!({}));
        let description = excerpt(tool.description.as_deref().unwrap_or_default(), 1000).into();
        let parameters = serde_json::value::to_raw_value(&schema).unwrap_or_default();
        Tool { spec: Arc::new(ToolSpec { name, description, parameters }), own_name: tool.name.to_string() }
    }
}

/// Starts an extension's server, lists its tools and stops it.
pub async fn try_tools(extension: &Arc<Extension>) -> anyhow::Result<()> {
    let settings = McpServer { extension: Some(extension.clone()), ..McpServer::default() };
    let listing = async { Ok(Connection::open(&extension.name, &settings).await?.list_tools().await.map(drop)?) };
    timeout(START_TIMEOUT, listing).await.context("it did not start in time")?
}
