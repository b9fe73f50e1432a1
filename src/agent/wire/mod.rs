//! The providers' protocols behind one interface. A protocol only words a request and reads events; sending,
//! deadlines and errors are shared.

mod anthropic;
mod embeddings;
mod envelope;
mod exchange;
#[cfg(test)]
mod fuzz;
mod gemini;
mod media;
mod openai;
pub mod probe;
mod responses;
mod sse;

use std::{borrow::Cow, sync::Arc, time::Duration};

pub use embeddings::embed;
pub use media::{Sound, describe, speak, transcribe};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use url::Url;

use super::ModelError;
use crate::{
    config::{Api, Provider, Secret, Thinking},
    store::{ToolCall, Usage},
};

/// Of one reply.
pub const MAX_CALLS: usize = 64;

/// One model, and the way to it.
pub struct Endpoint<'a> {
    pub provider: &'a Provider,
    pub key: Option<&'a Secret>,
    pub model: &'a str,
    /// The longest wait for content. Keep-alives are not content.
    pub idle: Duration,
}

pub struct Prompt<'a> {
    pub system: &'a str,
    /// Opens with the user. Each call has exactly one result, in the item after it and in the same order.
    pub items: Vec<Item<'a>>,
    pub tools: &'a [Arc<ToolSpec>],
    pub thinking: Thinking,
    pub wishes: Wishes,
    /// The same for requests that begin the same. `None` asks for nothing optional, caching included.
    pub cache_key: Option<&'a str>,
}

impl<'a> Prompt<'a> {
    /// One question, outside any conversation.
    fn single(system: &'a str, text: &str, images: Vec<&'a Image>) -> Self {
        let items = vec![Item::User { text: text.into(), images }];
        Self { system, items, tools: &[], thinking: Thinking::Default, wishes: Wishes::default(), cache_key: None }
    }
}

#[derive(Debug, PartialEq)]
pub enum Item<'a> {
    User {
        text: String,
        images: Vec<&'a Image>,
    },
    /// `opaque` is what this same model returned in [`Completion::opaque`].
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        opaque: Option<&'a Value>,
    },
    Results(Vec<ToolResult<'a>>),
}

#[derive(Debug, PartialEq)]
pub struct Image {
    pub mime_type: &'static str,
    pub base64: String,
}

impl Image {
    fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.base64)
    }
}

#[derive(Debug, PartialEq)]
pub struct ToolResult<'a> {
    pub id: String,
    pub name: &'a str,
    pub text: Cow<'a, str>,
    pub is_error: bool,
}

/// What an API client can ask of a model beyond what a chat does.
#[derive(Debug, Clone, Default)]
pub struct Wishes {
    pub must_call: bool,
    pub format: Option<OutputFormat>,
    pub max_output_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub stop: Option<Vec<String>>,
}

/// The answer is to be JSON, of this schema if there is one.
#[derive(Debug, Clone, Deserialize)]
pub struct OutputFormat {
    pub name: Option<String>,
    pub schema: Option<Value>,
    pub strict: Option<bool>,
}

impl OutputFormat {
    /// The fields that both of OpenAI's protocols take for a schema.
    fn named_schema(&self) -> Option<Value> {
        let name = self.name.as_deref().unwrap_or("answer");
        Some(object([("name", name.into()), ("schema", self.schema.clone()?), ("strict", self.strict.into())]))
    }
}

#[derive(Debug, Serialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema, serialised once.
    pub parameters: Box<RawValue>,
}

impl ToolSpec {
    /// Roughly the bytes that it adds to a request.
    pub fn size(&self) -> usize {
        80 + self.description.len() + self.parameters.get().len()
    }
}

/// Takes what must not wait for the end of a reply.
pub trait Sink {
    fn write(&mut self, text: &str);

    /// Called once for each read from the network. Says whether there is room for more.
    fn flush(&mut self) -> bool;

    /// The call's totals so far.
    fn count(&mut self, usage: Usage);
}

/// The rest of a reply.
#[derive(Debug, Default, PartialEq)]
pub struct Completion {
    /// As the model wrote them: an id may be missing, and arguments may not be JSON.
    pub calls: Vec<ToolCall>,
    /// Reasoning and signatures that the model wants back with its calls.
    pub opaque: Option<Value>,
    pub is_cut_off: bool,
}

pub async fn complete(
    endpoint: &Endpoint<'_>,
    prompt: &Prompt<'_>,
    sink: &mut dyn Sink,
) -> Result<Completion, ModelError> {
    match endpoint.provider.api {
        Api::Openai => exchange::run::<openai::Chat>(endpoint, prompt, sink).await,
        Api::OpenaiResponses => exchange::run::<responses::Responses>(endpoint, prompt, sink).await,
        Api::Anthropic => exchange::run::<anthropic::Messages>(endpoint, prompt, sink).await,
        Api::Gemini => exchange::run::<gemini::Gemini>(endpoint, prompt, sink).await,
    }
}

/// A value of the type holds what has been read of one reply.
trait Protocol: Default {
    fn url(endpoint: &Endpoint<'_>) -> Url;

    fn body(endpoint: &Endpoint<'_>, prompt: &Prompt<'_>) -> impl Serialize;

    /// Reads one event of a stream, or the whole of an answer that was not streamed.
    fn read(&mut self, json: &str, reading: &mut Reading<'_>) -> Result<(), ModelError>;

    fn opaque(self) -> Option<Value>;
}

/// What a protocol reports as it reads.
struct Reading<'a> {
    sink: &'a mut dyn Sink,
    completion: Completion,
    /// Content of any kind has come since this was last cleared.
    progressed: bool,
    finished: bool,
}

impl Reading<'_> {
    fn write(&mut self, text: &str) {
        self.progressed |= !text.is_empty();
        self.sink.write(text);
    }

    fn call(&mut self, id: &str, name: &str, arguments: String) {
        self.progressed = true;
        self.completion.calls.push(ToolCall { id: id.into(), name: name.into(), arguments });
    }

    fn finish(&mut self, is_cut_off: bool) {
        (self.finished, self.completion.is_cut_off) = (true, is_cut_off);
    }
}

/// A request's body, with what stays the same from turn to turn first.
#[derive(Serialize)]
struct Body<T> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<T>,
    #[serde(flatten)]
    settings: Value,
    #[serde(flatten)]
    conversation: Value,
}

/// An object with those of `fields` that are not null. Unlike `json!`, it takes its values without copying them.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// Messages with their parts under `field`, those of neighbours with the same role joined.
fn by_role(messages: impl Iterator<Item = (&'static str, Vec<Value>)>, field: &str) -> Value {
    let mut joined: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, parts) in messages {
        match joined.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined.into_iter().map(|(role, parts)| object([("role", role.into()), (field, parts.into())])).collect()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count_of(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0).clamp(0, u32::MAX.into())
}

/// The usage of a route that reports none.
fn estimate(bytes: usize) -> Usage {
    Usage { input_tokens: bytes.div_ceil(super::BYTES_PER_TOKEN) as i64, ..Usage::default() }
}

/// A string that is borrowed from the network's buffer unless it has escapes.
#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

/// OpenAI's name for a reasoning level.
fn effort(thinking: Thinking) -> Option<String> {
    match thinking {
        Thinking::Default => None,
        Thinking::Off => Some("none".into()),
        level => Some(crate::message::name_of(level)),
    }
}

/// The tokens to allow a model that takes a budget rather than a level.
fn thinking_budget(thinking: Thinking) -> Option<u32> {
    match thinking {
        Thinking::Default | Thinking::Off => None,
        Thinking::Minimal => Some(1024),
        Thinking::Low => Some(2048),
        Thinking::Medium => Some(8192),
        Thinking::High => Some(16_000),
    }
}
