//! The commands that are each one call to the running gateway.

use clap::Subcommand;
use serde_json::{Value, json};

use super::{Client, print, report, table};

#[derive(Subcommand)]
pub enum Command {
    /// The model, the load and each channel's health
    Status,
    /// The newest lines of the log
    Logs {
        #[arg(short = 'n', long, default_value_t = 50)]
        lines: usize,
        /// Go on printing new lines
        #[arg(short, long)]
        follow: bool,
    },
    /// List the sessions, or show one's transcript
    Sessions { session: Option<String> },
    /// List the newest messages, or show one's journey
    Trace { seq: Option<i64> },
    /// Send a text to a chat, such as telegram:12345
    Send {
        session: String,
        #[arg(required = true, allow_negative_numbers = true)]
        text: Vec<String>,
    },
    /// List the channels
    Channels {
        /// Restart this one instead
        #[arg(long, value_name = "NAME")]
        restart: Option<String>,
        #[command(subcommand)]
        command: Option<Channels>,
    },
    /// See and mend what has not been delivered
    #[command(subcommand)]
    Outbox(Outbox),
    /// Scheduled jobs
    #[command(subcommand)]
    Cron(Cron),
    /// Read and change the configuration
    #[command(subcommand)]
    Config(Config),
    /// Named tokens, for other programs and people
    #[command(subcommand)]
    Tokens(Tokens),
    /// Tokens used, and their cost
    Usage {
        #[arg(long, default_value = "day", value_parser = ["day", "person", "session", "model"])]
        by: String,
        /// A date, such as 2027-01-31
        #[arg(long)]
        since: Option<String>,
    },
    /// Copy the database into the home folder's `backups`
    Backup,
    /// Call any JSON-RPC method
    Rpc {
        method: String,
        /// The parameters, as JSON
        #[arg(default_value = "{}", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
        params: Value,
    },
}

#[derive(Subcommand)]
pub enum Outbox {
    /// Show the entries that have not been delivered
    List,
    /// Queue again one that was given up on
    Retry { id: i64 },
    /// Delete one that was given up on
    Delete { id: i64 },
}

#[derive(Subcommand)]
pub enum Cron {
    /// Show the jobs and their next runs
    List,
    /// Add a job. Give one of --cron, --every, --at and --in, and one of --say and --ask
    Add {
        /// The chat, such as telegram:12345
        to: String,
        /// Five fields, such as "30 7 * * MON-FRI"
        #[arg(long)]
        cron: Option<String>,
        /// An interval, such as 2h
        #[arg(long)]
        every: Option<String>,
        /// Once, at a time such as "2027-03-01 18:00"
        #[arg(long)]
        at: Option<String>,
        /// Once, after a delay such as 20m
        #[arg(long = "in", value_name = "DELAY")]
        after: Option<String>,
        /// Such as Europe/Berlin; by default the gateway's
        #[arg(long)]
        timezone: Option<String>,
        /// A text to send as it is
        #[arg(long)]
        say: Option<String>,
        /// A task for the agent, whose answer is sent
        #[arg(long)]
        ask: Option<String>,
    },
    /// Remove a job that is not from the configuration
    Remove { id: i64 },
    /// Keep a job from running
    Pause { id: i64 },
    /// Let it run again
    Resume { id: i64 },
    /// Run a job now
    Run { id: i64 },
}

#[derive(Subcommand)]
pub enum Config {
    /// The settings as written, with secrets masked
    Get,
    /// Set a key such as agent.model. VALUE is JSON, or else text
    Set {
        key: String,
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Remove a key
    Unset { key: String },
    /// Check the file, and say what reloading it would change
    Plan,
    /// Read the file and its secrets again
    Reload,
}

#[derive(Subcommand)]
pub enum Tokens {
    /// Show the tokens, without their secrets
    List,
    /// Make a token, and show its secret this once
    Create {
        name: String,
        #[arg(long, value_delimiter = ',', default_value = "chat", value_parser = ["chat", "read", "write", "admin"])]
        scopes: Vec<String>,
        #[arg(long, default_value = "member", value_parser = ["guest", "member", "owner"])]
        role: String,
    },
    /// Give a token a new secret
    Rotate { name: String },
    /// Delete a token and its jobs
    Revoke { name: String },
}

#[derive(Subcommand)]
pub enum Channels {
    /// List the types of channel and what each can do. It needs no gateway
    Types,
}

impl Command {
    /// The method, its parameters, and the columns to show if it returns rows.
    fn call(&self) -> (&str, Value, &'static str) {
        let plain = |method, params| (method, params, "");
        match self {
            Self::Status => plain("gateway.status", json!({})),
            Self::Logs { lines, .. } => ("logs.tail", json!([lines]), LOG_COLUMNS),
            Self::Sessions { session: None } => ("sessions.list", json!({}), "key updatedAt inputTokens outputTokens"),
            Self::Sessions { session } => ("sessions.transcript", json!([session]), "at speaker text"),
            Self::Trace { seq: None } => ("messages.list", json!({}), "seq receivedAt session sender outcome detail"),
            Self::Trace { seq } => ("messages.trace", json!([seq]), "at event detail"),
            Self::Send { session, text } => plain("messages.send", json!([session, text.join(" ")])),
            Self::Channels { restart: None, .. } => (
                "channels.list",
                json!({}),
                "name type health/state health/undelivered health/webhookUrl health/lastError",
            ),
            Self::Channels { restart, .. } => plain("channels.restart", json!([restart])),
            Self::Outbox(Outbox::List) => ("outbox.list", json!({}), "id createdAt channel chatId state error"),
            Self::Outbox(Outbox::Retry { id }) => plain("outbox.retry", json!([id])),
            Self::Outbox(Outbox::Delete { id }) => plain("outbox.delete", json!([id])),
            Self::Cron(Cron::List) => ("cron.list", json!({}), "id name to nextLocal isPaused action"),
            Self::Cron(Cron::Add { to, cron, every, at, after, timezone, say, ask }) => plain(
                "cron.add",
                json!([to, {"cron": cron, "every": every, "at": at, "in": after, "timezone": timezone}, say, ask]),
            ),
            Self::Cron(Cron::Remove { id }) => plain("cron.remove", json!([id])),
            Self::Cron(Cron::Pause { id }) => plain("cron.pause", json!([id])),
            Self::Cron(Cron::Resume { id }) => plain("cron.resume", json!([id])),
            Self::Cron(Cron::Run { id }) => plain("cron.run", json!([id])),
            Self::Config(Config::Get) => plain("config.get", json!({})),
            Self::Config(Config::Set { key, value }) => {
                plain("config.set", json!([key, serde_json::from_str(value).unwrap_or(json!(value))]))
            }
            Self::Config(Config::Unset { key }) => plain("config.unset", json!([key])),
            Self::Config(Config::Plan) => plain("config.plan", json!({})),
            Self::Config(Config::Reload) => plain("config.reload", json!({})),
            Self::Tokens(Tokens::List) => ("tokens.list", json!({}), "name role scopes createdAt"),
            Self::Tokens(Tokens::Create { name, scopes, role }) => plain("tokens.create", json!([name, scopes, role])),
            Self::Tokens(Tokens::Rotate { name }) => plain("tokens.rotate", json!([name])),
            Self::Tokens(Tokens::Revoke { name }) => plain("tokens.revoke", json!([name])),
            Self::Usage { by, since } => {
                ("usage.report", json!([by, since]), "key calls inputTokens outputTokens cachedTokens dollars")
            }
            Self::Backup => plain("store.backup", json!({})),
            Self::Rpc { method, params } => plain(method, params.clone()),
        }
    }
}

const LOG_COLUMNS: &str = "timestamp level fields";

pub fn channel_types(as_json: bool) -> anyhow::Result<()> {
    let (types, columns) = (json!(crate::channels::catalog::all()?), "type replies length verified also");
    Ok(report(as_json, &types, || table::show(&types, columns))?)
}

pub async fn run(client: &mut Client, command: Command, as_json: bool) -> anyhow::Result<()> {
    let (method, params, columns) = command.call();
    let result: Value = client.call(method, params).await?;
    report(as_json || matches!(command, Command::Rpc { .. }), &result, || table::show(&result, columns))?;
    if let Command::Logs { follow: true, .. } = command {
        client.call::<Value>("logs.subscribe", json!({})).await?;
        loop {
            let line = client.notification().await?["params"].take();
            print(&format!(
                "{}\n",
                if as_json { line.to_string() } else { table::row(&line, LOG_COLUMNS).join("  ") }
            ))?;
        }
    }
    Ok(())
}
