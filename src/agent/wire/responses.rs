//! OpenAI's Responses API, without its server-side state.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Body, Endpoint, Item, Prompt, Protocol, Reading, Str, ToolSpec, count_of, effort, list_of, object, text_of,
};
use crate::{agent::ModelError, net, store::Usage};

#[derive(Default)]
pub struct Responses {
    /// The items of reasoning, and one that holds only the message's `phase`.
    kept: Vec<Value>,
    /// The message under way has been passed on as deltas.
    has_deltas: bool,
    has_items: bool,
    has_text: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    /// Strict, which is the default, would make every parameter required.
    strict: bool,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Str<'a>>,
    #[serde(borrow)]
    delta: Option<Str<'a>>,
    item: Option<Value>,
    response: Option<Box<Response>>,
}

/// Three events repeat the whole request, tools and all, which is passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Response {
    status: Value,
    error: Value,
    usage: Value,
    output: Value,
}

fn input(item: &Item<'_>) -> Vec<Value> {
    match item {
        Item::User { text, images } => {
            let image =
                |image: &&super::Image| json!({"type": "input_image", "image_url": image.data_url(), "detail": "auto"});
            let content = images.iter().map(image).chain([json!({"type": "input_text", "text": text})]).collect();
            vec![object([("type", "message".into()), ("role", "user".into()), ("content", content)])]
        }
        Item::Assistant { text, calls, opaque } => {
            let kept = opaque.map_or(&[][..], list_of);
            let phase = kept.iter().rev().find_map(|item| item.get("phase")).cloned().unwrap_or_default();
            let message = (!text.is_empty()).then(|| {
                object([
                    ("type", "message".into()),
                    ("role", "assistant".into()),
                    ("content", json!(text)),
                    ("phase", phase),
                ])
            });
            let calls = calls.iter().map(|call| {
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
            });
            kept.iter().filter(|item| item["type"] == "reasoning").cloned().chain(message).chain(calls).collect()
        }
        Item::Results(results) => {
            let output = |result: &super::ToolResult<'_>| json!({"type": "function_call_output", "call_id": result.id, "output": result.text});
            results.iter().map(output).collect()
        }
    }
}

fn text_format(format: &super::OutputFormat) -> Value {
    let mut fields = format.named_schema().unwrap_or_default();
    fields["type"] = if fields.is_null() { "json_object" } else { "json_schema" }.into();
    json!({"format": fields})
}

impl Protocol for Responses {
    fn url(endpoint: &Endpoint<'_>) -> Url {
        net::join(&endpoint.provider.base_url, ["responses"])
    }

    fn body(endpoint: &Endpoint<'_>, prompt: &Prompt<'_>) -> impl Serialize {
        let settings = object([
            ("model", endpoint.model.into()),
            ("stream", endpoint.provider.stream.into()),
            ("store", false.into()),
            ("instructions", Some(prompt.system).filter(|system| !system.is_empty()).into()),
            ("reasoning", effort(prompt.thinking).map(|effort| json!({"effort": effort})).into()),
            ("include", prompt.cache_key.map(|_| json!(["reasoning.encrypted_content"])).into()),
            ("temperature", prompt.wishes.temperature.into()),
            ("top_p", prompt.wishes.top_p.into()),
            ("tool_choice", prompt.wishes.must_call.then_some("required").into()),
            ("text", prompt.wishes.format.as_ref().map(text_format).into()),
            ("prompt_cache_key", prompt.cache_key.into()),
            ("max_output_tokens", prompt.wishes.max_output_tokens.into()),
        ]);
        let conversation = object([("input", prompt.items.iter().flat_map(input).collect())]);
        Body { tools: prompt.tools.iter().map(|spec| Tool { spec, strict: false }).collect(), settings, conversation }
    }

    fn read(&mut self, json: &str, reading: &mut Reading<'_>) -> Result<(), ModelError> {
        let Event { kind, delta, item, response } = serde_json::from_str(json)?;
        match (kind.as_ref().map(|kind| &*kind.0), delta, item, response) {
            (Some("response.output_text.delta" | "response.refusal.delta"), Some(Str(text)), ..) => {
                self.write(&text, reading)
            }
            (_, Some(Str(other)), ..) => reading.progressed |= !other.is_empty(),
            (Some("response.output_item.added"), ..) => reading.progressed = true,
            (Some("response.output_item.done"), _, Some(item), _) => self.read_item(&item, reading),
            (Some("response.completed" | "response.incomplete" | "response.failed"), .., Some(response)) => {
                self.read_response(&response, reading)?;
            }
            (Some("error"), ..) => return Err(ModelError::in_stream(&serde_json::from_str(json)?)),
            (None, ..) => self.read_response(&serde_json::from_str(json)?, reading)?,
            _ => {}
        }
        Ok(())
    }

    fn opaque(self) -> Option<Value> {
        (!self.kept.is_empty()).then(|| self.kept.into())
    }
}

impl Responses {
    fn write(&mut self, text: &str, reading: &mut Reading<'_>) {
        if !std::mem::replace(&mut self.has_deltas, true) && std::mem::replace(&mut self.has_text, true) {
            reading.write("\n\n");
        }
        reading.write(text);
    }

    fn read_item(&mut self, item: &Value, reading: &mut Reading<'_>) {
        (self.has_items, reading.progressed) = (true, true);
        match text_of(&item["type"]) {
            "function_call" => {
                reading.call(text_of(&item["call_id"]), text_of(&item["name"]), text_of(&item["arguments"]).into())
            }
            // With nothing stored, an item that holds only its id could not be looked up again.
            "reasoning" if item["encrypted_content"].is_string() || !list_of(&item["content"]).is_empty() => {
                self.kept.push(item.clone());
            }
            "message" => {
                let unsent = if self.has_deltas { &[][..] } else { list_of(&item["content"]) };
                unsent
                    .iter()
                    .for_each(|part| self.write(part["text"].as_str().unwrap_or(text_of(&part["refusal"])), reading));
                self.has_deltas = false;
                // Without it a model takes its remark before a call for a final answer.
                self.kept.extend(item["phase"].as_str().map(|phase| json!({"phase": phase})));
            }
            _ => {}
        }
    }

    fn read_response(&mut self, response: &Response, reading: &mut Reading<'_>) -> Result<(), ModelError> {
        let (usage, details) = (&response.usage, &response.usage["input_tokens_details"]);
        reading.sink.count(Usage {
            input_tokens: count_of(&usage["input_tokens"]),
            output_tokens: count_of(&usage["output_tokens"]),
            cached_tokens: count_of(&details["cached_tokens"]),
            cache_write_tokens: count_of(&details["cache_write_tokens"]),
        });
        if !response.error.is_null() || response.status == "failed" {
            return Err(ModelError::in_stream(&response.error));
        }
        if !self.has_items {
            list_of(&response.output).iter().for_each(|item| self.read_item(item, reading));
        }
        if matches!(text_of(&response.status), "completed" | "incomplete") {
            reading.finish(response.status == "incomplete");
        }
        Ok(())
    }
}
