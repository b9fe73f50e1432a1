//! The settings that every channel has. The rest of its section belongs to its adapter.

use std::{collections::HashMap, sync::Arc};

use config::FileFormat;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    ConfigError, Env, Extension, Home, Id, ProxyUrl, Spelling, extensions::Extensions, is_plain_name, node::Node,
    source::check_name,
};
use crate::words::Choice;

#[derive(Debug)]
pub struct ChannelSettings {
    pub name: String,
    pub kind: String,
    pub allow_from: Vec<Id>,
    pub groups: HashMap<Id, GroupSettings>,
    /// Whether admitted people are answered in groups that are not among `groups`.
    pub other_groups: bool,
    pub rate_limit: bool,
    pub streaming: bool,
    /// How many of the messages that were not for the bot its next turn in that chat gets to read.
    pub context_messages: usize,
    pub proxy: Option<ProxyUrl>,
    /// The enabled extension that `kind` names.
    pub extension: Option<Arc<Extension>>,
    /// The gateway is set to have an address that a platform can call.
    pub has_public_address: bool,
    pub(super) language: Option<Choice>,
    pub(super) spelling: Spelling,
    /// `kind` names an extension's folder, whether that is enabled or not.
    is_installed: bool,
    rest: Node,
}

impl ChannelSettings {
    pub(super) fn read((name, mut node): (String, Node)) -> Result<Self, ConfigError> {
        check_name(&node, &name, "a channel")?;
        Ok(Self {
            kind: node.take("type").read::<Option<String>>()?.unwrap_or_else(|| name.clone()).trim().to_lowercase(),
            allow_from: node.take("allow_from").read()?,
            groups: node.take("groups").read()?,
            other_groups: node.take("other_groups").read::<Option<_>>()?.unwrap_or(true),
            rate_limit: node.take("rate_limit").read::<Option<_>>()?.unwrap_or(true),
            streaming: node.take("streaming").read::<Option<_>>()?.unwrap_or(true),
            context_messages: node.take("context_messages").read::<Option<_>>()?.unwrap_or(30),
            proxy: node.take("proxy").read()?,
            extension: None,
            has_public_address: false,
            language: node.take("language").read()?,
            spelling: Spelling::AS_TYPED,
            is_installed: false,
            name,
            rest: node,
        })
    }

    /// From the inside of a YAML mapping, with no file or environment.
    pub fn of_type(kind: &str, settings: &str) -> Result<Self, ConfigError> {
        let yaml = config::File::from_str(&format!("{{{settings}}}"), FileFormat::Yaml);
        let tree = config::Config::builder().add_source(yaml).build().map_err(ConfigError::new)?;
        Self::read((kind.into(), Node::root(tree.cache, kind, Env::default())))
    }

    pub(super) fn find_extension(&mut self, enabled: &Extensions, home: &Home) {
        self.extension = enabled.values().find(|it| it.name.eq_ignore_ascii_case(&self.kind)).cloned();
        self.is_installed = is_plain_name(&self.kind) && home.extensions().join(&self.kind).is_dir();
    }

    pub fn adapter_settings<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        self.rest.read()
    }

    /// Places an error at one of this channel's keys.
    pub fn locate(&self, key: &'static str, error: ConfigError) -> ConfigError {
        self.rest.clone().take(key).locate(error)
    }

    /// What is wrong if its type is neither among the `known` ones nor an enabled extension.
    pub fn unknown_type(&self, known: &[&str]) -> ConfigError {
        let kind = &self.kind;
        match self.is_installed {
            true => ConfigError::new(format!(
                "the extension `{kind}` is installed but not enabled; enable it under `extensions`, or remove this channel"
            )),
            false => ConfigError::unknown("channel type", kind, known),
        }
    }
}

#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct GroupSettings {
    pub require_mention: bool,
    /// The only people who are answered there, whatever their role elsewhere.
    pub allow_from: Option<Vec<Id>>,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self { require_mention: true, allow_from: None }
    }
}

impl GroupSettings {
    pub fn admits(&self, sender_id: &str) -> bool {
        self.allow_from.as_ref().is_none_or(|ids| ids.iter().any(|id| id.0 == sender_id || id.0 == "*"))
    }
}
