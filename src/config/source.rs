//! From the files and the environment to a checked `Config`.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
    time::Duration,
};

use config::{Environment, FileFormat};
use jiff::tz::TimeZone;

use super::{
    AgentSettings, ChannelSettings, Config, ConfigError, Env, GatewaySettings, Home, Identity, IgnoreRule,
    StoreSettings, node::Node, providers,
};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// Platforms deliver a message again for up to a day, and it must still be recognised.
const MIN_RETENTION: Duration = Duration::from_secs(24 * 3600);

/// The configuration as written: the file, with `CLAWPOST__` variables laid over it.
#[derive(Debug)]
pub struct Source(Node);

impl Source {
    /// Reads `file`, or else the home's `config.yaml` if there is one.
    pub fn read(home: &Home, file: Option<&Path>, mut env: Env) -> Result<Self, ConfigError> {
        if let Some(text) = read_text(&home.env_file())? {
            env.add_file(&text).map_err(|error| error.in_file(home.env_file().display()))?;
        }
        let path = file.map_or_else(|| home.config_file(), Path::to_owned);
        let text = read_text(&path)?;
        if text.is_none() && file.is_some() {
            return Err(ConfigError::new("there is no such file").in_file(path.display()));
        }
        Self::parse(&text.unwrap_or_default(), &path.display().to_string(), env)
    }

    pub fn parse(yaml: &str, file: &str, env: Env) -> Result<Self, ConfigError> {
        let overrides = Environment::with_prefix("CLAWPOST").separator("__").ignore_empty(true);
        let merged = config::Config::builder()
            .add_source(config::File::from_str(yaml, FileFormat::Yaml))
            .add_source(overrides.source(Some(env.0.clone())))
            .build();
        let fix = r#"indent with spaces, and put quotes around "*" and around a "${NAME}" inside [ ] or { }"#;
        let merged =
            merged.map_err(|error| ConfigError::new(format!("not valid YAML: {error} ({fix})")).in_file(file))?;
        Ok(Self(Node::root(merged.cache, file, env)))
    }

    /// The `gateway` section alone, so that a client needs none of the other secrets.
    pub fn gateway(mut self) -> Result<GatewaySettings, ConfigError> {
        self.0.take("gateway").read()
    }

    /// Leaves out the channels and what refers to them.
    pub fn without_channels(mut self) -> Self {
        for key in ["channels", "owners", "ignore"] {
            self.0.take(key);
        }
        self
    }

    pub fn load(self) -> Result<Config, ConfigError> {
        let Self(mut root) = self;
        let keys = [
            "gateway",
            "log",
            "timezone",
            "providers",
            "agent",
            "owners",
            "ignore",
            "queue",
            "streaming",
            "delivery",
            "store",
            "channels",
        ];
        let [gateway, log, timezone, providers, agent, owners, ignore, queue, streaming, delivery, store, channels] =
            keys.map(|key| root.take(key));
        if let Some((key, stray)) = root.entries()?.first() {
            return Err(stray.locate(ConfigError::unknown("key", key, &keys)));
        }

        let providers = providers::read(&providers)?;
        let channels = channels.entries()?.into_iter().map(read_channel).collect::<Result<Vec<_>, _>>()?;
        let names: Vec<_> = channels.iter().map(|channel| channel.name.as_str()).collect();
        Ok(Config {
            gateway: gateway.read()?,
            log: log.read::<Option<_>>()?.unwrap_or_default(),
            timezone: read_timezone(&timezone)?,
            agent: read_agent(agent, &providers)?,
            owners: read_owners(&owners, &names)?,
            ignore: read_ignore(&ignore, &names)?,
            queue: queue.read()?,
            streaming: streaming.read()?,
            delivery: delivery.read()?,
            store: read_store(store)?,
            providers,
            channels,
        })
    }
}

impl Config {
    /// The full `provider/model` for a reference, or why there is none.
    pub fn resolve_model(&self, reference: &str) -> Result<String, ConfigError> {
        providers::resolve(&self.providers, reference)
    }
}

fn read_timezone(node: &Node) -> Result<Option<TimeZone>, ConfigError> {
    let unknown = |_| node.mistake("unknown time zone; use a name such as Europe/Berlin or Asia/Shanghai");
    node.read::<Option<String>>()?.map(|name| TimeZone::get(name.trim()).map_err(unknown)).transpose()
}

fn read_agent(
    mut node: Node,
    providers: &std::collections::BTreeMap<String, super::Provider>,
) -> Result<AgentSettings, ConfigError> {
    let agent: AgentSettings = node.read()?;
    let written = Some(agent.model.trim()).filter(|model| !model.is_empty());
    let model = providers::resolve(providers, written.unwrap_or_else(|| providers::preferred(providers)));
    Ok(AgentSettings { model: model.map_err(|error| node.take("model").locate(error))?, ..agent })
}

fn read_owners(node: &Node, channels: &[&str]) -> Result<Vec<Identity>, ConfigError> {
    let owners: Vec<Identity> = node.read()?;
    owners.iter().try_for_each(|owner| check_channel(node, &owner.channel, channels))?;
    Ok(owners)
}

fn read_ignore(node: &Node, channels: &[&str]) -> Result<Vec<IgnoreRule>, ConfigError> {
    let rules: Vec<IgnoreRule> = node.read()?;
    for rule in &rules {
        if let IgnoreRule { channel: None, sender: None, chat: None, kind: None, pattern: None } = rule {
            return Err(node.mistake("an empty rule would ignore everything; give it a sender, chat, type or pattern"));
        }
        rule.channel.iter().try_for_each(|channel| check_channel(node, channel, channels))?;
    }
    Ok(rules)
}

fn check_channel(node: &Node, name: &str, channels: &[&str]) -> Result<(), ConfigError> {
    if channels.contains(&name) { Ok(()) } else { Err(node.locate(ConfigError::unknown("channel", name, channels))) }
}

fn read_store(mut node: Node) -> Result<StoreSettings, ConfigError> {
    let store: StoreSettings = node.read()?;
    if store.retention.0 < MIN_RETENTION {
        return Err(node.take("retention").mistake("use 1d or more, or a message delivered again is answered again"));
    }
    Ok(store)
}

fn read_channel((name, mut node): (String, Node)) -> Result<ChannelSettings, ConfigError> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        return Err(node.mistake("a channel's name is made of letters, digits, `_` and `-`"));
    }
    Ok(ChannelSettings {
        kind: node.take("type").read::<Option<String>>()?.unwrap_or_else(|| name.clone()).trim().to_lowercase(),
        allow_from: node.take("allow_from").read()?,
        groups: node.take("groups").read()?,
        rate_limit: node.take("rate_limit").read::<Option<_>>()?.unwrap_or(true),
        streaming: node.take("streaming").read::<Option<_>>()?.unwrap_or(true),
        name,
        rest: node,
    })
}

/// A small text file, or `None` if it does not exist.
pub(super) fn read_text(path: &Path) -> Result<Option<String>, ConfigError> {
    let mistake = |problem: &dyn std::fmt::Display| Err(ConfigError::new(problem).in_file(path.display()));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => mistake(&error),
        Ok(length) if length as u64 > MAX_FILE_BYTES => mistake(&"the file is larger than 1 MiB"),
        Ok(_) => match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => Ok(Some(text.into_owned())),
            (_, _, true) => mistake(&"the file is not UTF-8; save it again as UTF-8"),
        },
    }
}
