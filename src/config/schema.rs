//! The configuration file's JSON Schema, for editors.

use std::collections::BTreeMap;

use schemars::{
    JsonSchema, Schema,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde_json::{Map, Value};

use super::{agents::Route, models, providers, schedule, *};
use crate::words::Choice;

#[derive(JsonSchema)]
#[schemars(title = "Clawpost's settings")]
#[expect(dead_code, reason = "only its shape is used; the sections are read one by one")]
struct File<Channel> {
    gateway: Option<GatewaySettings>,
    log: Option<LogLevel>,
    log_format: Option<LogFormat>,
    timezone: Option<String>,
    language: Option<Choice>,
    providers: Option<BTreeMap<String, Option<providers::Written>>>,
    aliases: Option<BTreeMap<String, String>>,
    models: Option<BTreeMap<String, ModelSettings>>,
    agent: Option<AgentSettings>,
    agents: Option<BTreeMap<String, Option<AgentSettings>>>,
    routes: Option<Vec<Route>>,
    tools: Option<ToolSettings>,
    mcp: Option<BTreeMap<String, McpServer>>,
    extensions: Option<BTreeMap<String, Option<super::extensions::ExtensionSettings>>>,
    media: Option<MediaSettings>,
    memory: Option<models::Memory>,
    budgets: Option<models::Budgets>,
    cron: Option<BTreeMap<String, schedule::WrittenJob>>,
    heartbeat: Option<schedule::WrittenHeartbeat>,
    owners: Option<Vec<Identity>>,
    ignore: Option<Vec<IgnoreRule>>,
    queue: Option<QueueSettings>,
    streaming: Option<StreamingSettings>,
    delivery: Option<DeliverySettings>,
    store: Option<StoreSettings>,
    channels: Option<BTreeMap<String, Channel>>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its shape is used")]
struct Channel<Adapters> {
    /// Defaults to the channel's name.
    r#type: Option<String>,
    allow_from: Option<Vec<Id>>,
    groups: Option<BTreeMap<String, Option<GroupSettings>>>,
    other_groups: Option<bool>,
    rate_limit: Option<bool>,
    streaming: Option<bool>,
    context_messages: Option<usize>,
    language: Option<Choice>,
    proxy: Option<ProxyUrl>,
    #[serde(flatten)]
    adapter: Adapters,
}

/// The definition of each adapter's settings, by its name. `Adapters` is any one adapter's own settings.
pub fn adapter_schemas<Adapters: JsonSchema>() -> Map<String, Value> {
    let mut any = schemars::schema_for!(Adapters).to_value();
    let choices = any["anyOf"].take();
    let names =
        choices.as_array().into_iter().flatten().filter_map(|choice| choice["$ref"].as_str()?.rsplit('/').next());
    names.map(|name| (name.into(), any["$defs"][name].take())).collect()
}

pub fn schema<Adapters: JsonSchema>() -> Value {
    let mut plain = RecursiveTransform(|schema: &mut Schema| {
        // These comments are written for the code's readers; the example file has those for users.
        schema.remove("description");
    });
    let no_defaults = RecursiveTransform(|schema: &mut Schema| drop(schema.remove("default")));
    let generator = SchemaSettings::draft07().with_transform(no_defaults).into_generator();
    let mut schema = generator.into_root_schema_for::<File<Channel<Adapters>>>().to_value();
    // A channel's keys are spread over its own definition and its adapter's, so neither can refuse the rest.
    // An adapter keeps its descriptions, for the console's form.
    let adapters = adapter_schemas::<Adapters>();
    for (name, section) in schema["definitions"].as_object_mut().into_iter().flatten() {
        if adapters.contains_key(name) {
            continue;
        }
        <&mut Schema>::try_from(&mut *section).into_iter().for_each(|section| plain.transform(section));
        if section.get("properties").is_some() && name != "Channel" {
            section["additionalProperties"] = false.into();
        }
    }
    schema["additionalProperties"] = false.into();
    schema
}
