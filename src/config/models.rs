//! What is known of the models: their providers, their other names, their limits and what may be spent on them.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroUsize,
};

use serde::Deserialize;

use super::{AgentSettings, ConfigError, Provider, node::Node, providers, settings::at_least_one};

/// The built-in model that answers until a real one is connected.
pub const ECHO: &str = "echo";

/// Each counts only where its provider is configured.
const ALIASES: &[(&str, &str)] = &[
    ("opus", "anthropic/claude-opus-5-6"),
    ("sonnet", "anthropic/claude-sonnet-5-6"),
    ("haiku", "anthropic/claude-haiku-5-5"),
    ("gpt", "openai/gpt-5.4"),
    ("gpt-mini", "openai/gpt-5.4-mini"),
    ("gemini-pro", "gemini/gemini-pro-latest"),
    ("gemini-flash", "gemini/gemini-flash-latest"),
];

#[derive(Debug, Default)]
pub struct Models {
    pub providers: BTreeMap<String, Provider>,
    pub aliases: BTreeMap<String, String>,
    /// By `provider/model`.
    pub described: BTreeMap<String, ModelSettings>,
    pub embedding: Option<String>,
    pub budgets: Budgets,
}

#[derive(Debug, Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    pub context_tokens: Option<NonZeroUsize>,
    pub max_output_tokens: Option<u32>,
    pub tools: bool,
    /// Whether pictures are offered to it. One that it refuses is put into words anyway.
    pub vision: bool,
    pub picture_side: NonZeroUsize,
    /// Whether a call that the model writes as text is carried out.
    pub text_tool_calls: bool,
    pub price: Option<Price>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            context_tokens: None,
            max_output_tokens: None,
            tools: true,
            vision: true,
            picture_side: at_least_one(1568),
            text_tool_calls: false,
            price: None,
        }
    }
}

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, Deserialize, schemars::JsonSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Budgets {
    pub gateway: Budget,
    pub person: Budget,
}

/// What may be spent in a day.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, schemars::JsonSchema, serde::Serialize)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub dollars: Option<f64>,
}

#[derive(Deserialize, schemars::JsonSchema)]
pub(super) struct Memory {
    embedding_model: Option<String>,
}

impl Models {
    pub(super) fn read([providers, aliases, described, mut memory, budgets]: [Node; 5]) -> Result<Self, ConfigError> {
        let mut models = Self { providers: providers::read(&providers)?, budgets: budgets.read()?, ..Self::default() };
        let usable = ALIASES.iter().filter(|(_, model)| models.provider_of(model).is_some());
        models.aliases = usable.map(|&(alias, model)| (alias.into(), model.into())).collect();
        for (alias, node) in aliases.entries()? {
            let model = models.full_name(&node.read::<String>()?).map_err(|error| node.locate(error))?;
            models.aliases.insert(alias.to_lowercase(), model);
        }
        for (reference, node) in described.entries()? {
            models.described.insert(models.full_name(&reference).map_err(|error| node.locate(error))?, node.read()?);
        }
        let embedding = memory.read::<Memory>()?.embedding_model.map(|model| models.resolve(&model));
        models.embedding = embedding.transpose().map_err(|error| memory.take("embedding_model").locate(error))?;
        Ok(models)
    }

    /// The `provider/model` that a reference stands for, if it can be used.
    pub fn resolve(&self, reference: &str) -> Result<String, ConfigError> {
        let model = self.full_name(reference)?;
        let counts_dollars = self.budgets.gateway.dollars.or(self.budgets.person.dollars).is_some();
        if counts_dollars && model != ECHO && self.settings(&model).price.is_none() {
            return Err(ConfigError::new(format!(
                "a budget is set in dollars, so `{model}` needs a `price` under `models`"
            )));
        }
        Ok(model)
    }

    /// A reference may also be an alias, or a provider's name alone.
    pub(super) fn full_name(&self, reference: &str) -> Result<String, ConfigError> {
        let reference = self.aliases.get(&reference.trim().to_lowercase()).map_or(reference.trim(), String::as_str);
        if reference == ECHO {
            return Ok(ECHO.into());
        }
        let (name, model) = reference.split_once('/').unwrap_or((reference, ""));
        let Some(provider) = self.providers.get(name) else {
            if let Some((alias, model)) = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(reference)) {
                return Err(ConfigError::new(format!("`{alias}` stands for {model}, whose provider is not set up")));
            }
            let known: Vec<_> =
                self.providers.keys().chain(self.aliases.keys()).map(String::as_str).chain([ECHO]).collect();
            let unknown = ConfigError::unknown("provider", name, &known);
            return Err(ConfigError::new(format!("{unknown}; a model is written `provider/model`")));
        };
        match Some(model).filter(|model| !model.is_empty()).or(provider.default_model.as_deref()) {
            Some(model) => Ok(format!("{name}/{model}")),
            None => Err(ConfigError::new(format!("`{name}` has no default model; name one, as in `{name}/MODEL`"))),
        }
    }

    /// A resolved model's provider, and its own name there. `None` for the built-in one.
    pub fn provider_of<'a>(&self, model: &'a str) -> Option<(&Provider, &'a str)> {
        let (provider, name) = model.split_once('/')?;
        Some((self.providers.get(provider)?, name))
    }

    /// The chat models that the configuration names, for an agent.
    pub fn named_by(&self, agent: &AgentSettings) -> BTreeSet<String> {
        let defaults = self.providers.keys().filter_map(|provider| self.resolve(provider).ok());
        let named = [&agent.model]
            .into_iter()
            .chain(&agent.fallbacks)
            .chain(self.aliases.values())
            .chain(self.described.keys());
        named.cloned().chain(defaults).filter(|model| Some(model) != self.embedding.as_ref()).collect()
    }

    pub fn settings(&self, model: &str) -> ModelSettings {
        self.described.get(model).copied().unwrap_or_default()
    }

    /// What answers when `agent.model` is left out.
    pub(super) fn preferred(&self) -> &str {
        providers::preferred(&self.providers).unwrap_or(ECHO)
    }
}
