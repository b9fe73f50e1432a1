//! OpenAI's chat completions, as the many servers that speak it really do.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};
use url::Url;

use super::{
    Body, Endpoint, Item, Prompt, Protocol, Reading, Str, ToolSpec, count_of, effort, envelope::Envelope, list_of,
    object, text_of,
};
use crate::{agent::ModelError, net, store::Usage};

/// The reasons for which a reply ends early.
const CUT_OFF: [&str; 5] = ["length", "model_length", "model_context_window_exceeded", "content_filter", "sensitive"];

#[derive(Default)]
pub struct Chat {
    /// The `index` that each call's deltas carry.
    indexes: Vec<Option<u64>>,
    /// Fields of the assistant's message to send back as they came.
    fields: Map<String, Value>,
    /// Each call's `extra_content`, likewise.
    extras: Vec<Value>,
    /// The last event, if it added nothing but text.
    envelope: Envelope,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: &'a ToolSpec,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    message: Option<Box<Delta<'a>>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    reasoning_content: Option<Value>,
    reasoning: Option<Value>,
    reasoning_details: Option<Value>,
    tool_calls: Option<Vec<Value>>,
}

impl<'a> Delta<'a> {
    fn thoughts(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        let fields = [
            ("reasoning_content", &self.reasoning_content),
            ("reasoning", &self.reasoning),
            ("reasoning_details", &self.reasoning_details),
        ];
        fields.into_iter().filter_map(|(name, more)| Some((name, more.as_ref()?)))
    }

    /// Its content, unless it adds anything else.
    fn content_alone(&self) -> Option<&'a RawValue> {
        let is_alone = self.refusal.is_none()
            && self.tool_calls.as_ref().is_none_or(Vec::is_empty)
            && self.thoughts().all(|(_, more)| is_blank(more));
        self.content.filter(|_| is_alone)
    }
}

fn is_blank(thought: &Value) -> bool {
    text_of(thought).is_empty() && list_of(thought).is_empty()
}

fn messages(item: &Item<'_>, model: &str) -> Vec<Value> {
    match item {
        Item::User { text, images } if images.is_empty() => vec![json!({"role": "user", "content": text})],
        Item::User { text, images } => {
            let images =
                images.iter().map(|image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
            let content = images.chain([json!({"type": "text", "text": text})]).collect();
            vec![object([("role", "user".into()), ("content", content)])]
        }
        Item::Assistant { text, calls, opaque } => {
            let opaque = opaque.unwrap_or(&Value::Null);
            let mut message = opaque["fields"].as_object().cloned().unwrap_or_default();
            // DeepSeek refuses a call that comes without this field, as another model's does.
            if model.starts_with("deepseek") && !calls.is_empty() {
                message.entry("reasoning_content").or_insert("".into());
            }
            let calls = calls.iter().enumerate().map(|(index, call)| {
                let function = json!({"name": call.name, "arguments": call.arguments});
                let extra = opaque["extras"][index].clone();
                object([
                    ("id", json!(call.id)),
                    ("type", "function".into()),
                    ("function", function),
                    ("extra_content", extra),
                ])
            });
            message.extend((calls.len() > 0).then(|| ("tool_calls".into(), calls.collect())));
            message.extend([("role".into(), "assistant".into()), ("content".into(), json!(text))]);
            vec![message.into()]
        }
        Item::Results(results) => results
            .iter()
            .map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.text}))
            .collect(),
    }
}

fn format(format: &super::OutputFormat) -> Value {
    format
        .named_schema()
        .map_or_else(|| json!({"type": "json_object"}), |schema| json!({"type": "json_schema", "json_schema": schema}))
}

impl Protocol for Chat {
    fn url(endpoint: &Endpoint<'_>) -> Url {
        net::join(&endpoint.provider.base_url, ["chat", "completions"])
    }

    fn body(Endpoint { provider, model, .. }: &Endpoint<'_>, prompt: &Prompt<'_>) -> impl Serialize {
        let asks_usage = provider.stream && provider.stream_usage && prompt.cache_key.is_some();
        // These servers cache by prefix unasked, except for Anthropic's models behind a router.
        let asks_cache = model.starts_with("anthropic/") && prompt.cache_key.is_some();
        let is_openai = provider.base_url.host_str() == Some("api.openai.com");
        let settings = object([
            ("model", json!(model)),
            ("stream", provider.stream.into()),
            ("stream_options", asks_usage.then(|| json!({"include_usage": true})).into()),
            ("cache_control", asks_cache.then(|| json!({"type": "ephemeral"})).into()),
            ("temperature", prompt.wishes.temperature.into()),
            ("top_p", prompt.wishes.top_p.into()),
            ("stop", prompt.wishes.stop.clone().into()),
            ("tool_choice", prompt.wishes.must_call.then_some("required").into()),
            ("response_format", prompt.wishes.format.as_ref().map(format).into()),
            ("reasoning_effort", effort(prompt.thinking).into()),
            (if is_openai { "max_completion_tokens" } else { "max_tokens" }, prompt.wishes.max_output_tokens.into()),
        ]);
        let system = (!prompt.system.is_empty()).then(|| json!({"role": "system", "content": prompt.system}));
        let conversation = object([(
            "messages",
            system.into_iter().chain(prompt.items.iter().flat_map(|item| messages(item, model))).collect(),
        )]);
        Body { tools: prompt.tools.iter().map(|function| Tool { function }).collect(), settings, conversation }
    }

    fn read(&mut self, json: &str, reading: &mut Reading<'_>) -> Result<(), ModelError> {
        if let Some(text) = self.envelope.open(json) {
            reading.write(&text);
            return Ok(());
        }
        self.envelope.clear();
        let chunk: Chunk<'_> = serde_json::from_str(json)?;
        if let Some(error) = chunk.error {
            return Err(ModelError::in_stream(&error));
        }
        if let Some(usage) = chunk.usage {
            let (details, input_tokens) = (&usage["prompt_tokens_details"], count_of(&usage["prompt_tokens"]));
            reading.sink.count(Usage {
                input_tokens,
                // xAI counts reasoning only in the total.
                output_tokens: count_of(&usage["completion_tokens"])
                    .max(count_of(&usage["total_tokens"]) - input_tokens),
                cached_tokens: count_of(&details["cached_tokens"]).max(count_of(&usage["prompt_cache_hit_tokens"])),
                cache_write_tokens: count_of(&details["cache_write_tokens"]),
            });
        }
        let Some(choice) = chunk.choices.iter().flatten().next() else { return Ok(()) };
        reading.finished |= choice.delta.is_none() && choice.message.is_some();
        if let Some(delta) = choice.delta.as_ref().or(choice.message.as_deref()) {
            self.read_delta(delta, reading)?;
            delta.content_alone().and_then(|text| self.envelope.copy(json, text));
        }
        match choice.finish_reason.as_deref() {
            None | Some("") => {}
            Some(reason @ ("error" | "network_error" | "insufficient_system_resource")) => {
                return Err(ModelError::passing(format!("the provider ended the reply with `{reason}`")));
            }
            Some(reason) => reading.finish(CUT_OFF.contains(&reason)),
        }
        Ok(())
    }

    fn opaque(self) -> Option<Value> {
        let has_any = !self.fields.is_empty() || self.extras.iter().any(|extra| !extra.is_null());
        has_any.then(|| object([("fields", self.fields.into()), ("extras", self.extras.into())]))
    }
}

impl Chat {
    fn read_delta(&mut self, delta: &Delta<'_>, reading: &mut Reading<'_>) -> Result<(), ModelError> {
        match delta.content.map(RawValue::get) {
            Some(text) if text.starts_with('"') => reading.write(&serde_json::from_str::<Str<'_>>(text)?.0),
            // Some servers send a list of parts, among which reasoning has a type of its own.
            Some(parts) => {
                for part in list_of(&serde_json::from_str(parts)?) {
                    reading.progressed = true;
                    reading.write(if part["type"] == "text" { text_of(&part["text"]) } else { "" });
                }
            }
            None => {}
        }
        delta.refusal.iter().for_each(|refusal| reading.write(refusal));
        for (name, more) in delta.thoughts() {
            reading.progressed |= !is_blank(more);
            match (self.fields.get_mut(name), more) {
                (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
                (Some(Value::Array(details)), Value::Array(more)) => {
                    more.iter().for_each(|more| add_detail(details, more))
                }
                _ => _ = self.fields.insert(name.into(), more.clone()),
            }
        }
        delta.tool_calls.iter().flatten().for_each(|call| self.read_call(call, reading));
        Ok(())
    }

    /// Servers leave out the index or the id, or repeat either, so a delta continues a call unless it cannot.
    fn read_call(&mut self, delta: &Value, reading: &mut Reading<'_>) {
        let (index, id, name) = (delta["index"].as_u64(), text_of(&delta["id"]), text_of(&delta["function"]["name"]));
        let arguments = match &delta["function"]["arguments"] {
            whole @ Value::Object(_) => whole.to_string(),
            piece => text_of(piece).into(),
        };
        let calls = &mut reading.completion.calls;
        let same_id = |place: usize| id.is_empty() || calls[place].id.is_empty() || calls[place].id == id;
        let continued =
            (0..calls.len()).rfind(|&place| (index.is_none() || self.indexes[place] == index) && same_id(place));
        let is_next_call = |place: usize| {
            let call = &calls[place];
            // A server may repeat the name with each piece, and long arguments must not be parsed for each.
            let is_whole = || {
                call.arguments.trim_end().ends_with('}')
                    && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
            };
            !name.is_empty()
                && !call.name.is_empty()
                && (name != call.name || ((id.is_empty() || !arguments.is_empty()) && is_whole()))
        };
        let Some(place) = continued.filter(|place| !is_next_call(*place)) else {
            self.indexes.push(index);
            self.extras.push(delta["extra_content"].clone());
            return reading.call(id, name, arguments);
        };
        let call = &mut calls[place];
        for (field, late) in
            [(&mut call.id, id), (&mut call.name, name)].into_iter().filter(|(field, _)| field.is_empty())
        {
            field.push_str(late);
        }
        call.arguments += &arguments;
        reading.progressed |= !arguments.is_empty();
    }
}

/// Routers stream one block of reasoning as many details, and want it back as one.
fn add_detail(details: &mut Vec<Value>, more: &Value) {
    let continues = |last: &&mut Value| {
        more["type"] == "reasoning.text" && ["type", "index"].iter().all(|key| last[key] == more[key])
    };
    let Some(Value::Object(last)) = details.last_mut().filter(continues) else { return details.push(more.clone()) };
    for (key, value) in more.as_object().into_iter().flatten().filter(|(_, value)| !text_of(value).is_empty()) {
        match last.get_mut(key) {
            Some(Value::String(text)) if key == "text" => text.push_str(text_of(value)),
            _ => _ = last.insert(key.clone(), value.clone()),
        }
    }
}
