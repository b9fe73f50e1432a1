//! Reads what the two routes have in common: a conversation, tools, and wishes about the answer.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ApiError;
use crate::{
    agent::{Client, OutputFormat, ToolSpec, Wishes},
    config::{FetchSettings, Thinking},
    message::named,
    net,
    store::{Detail, Image, Line, Speaker, ToolCall},
};

const MAX_TOOLS: usize = 128;
const MAX_FETCHED_IMAGES: usize = 10;
const MAX_IMAGE_BYTES: usize = 10 << 20;
const IMAGE_TIMEOUT: Duration = Duration::from_secs(15);

/// The fields that both routes have.
#[derive(Deserialize)]
pub struct Common {
    pub model: String,
    pub stream: Option<bool>,
    pub user: Option<String>,
    pub tools: Option<Vec<Value>>,
    pub tool_choice: Option<Value>,
    pub parallel_tool_calls: Option<bool>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
}

/// A conversation as it is read, message by message.
pub struct Conversation<'a> {
    /// The parameter that it came in, for errors.
    param: &'static str,
    fetching: &'a FetchSettings,
    fetched: usize,
    pub instructions: Vec<String>,
    pub lines: Vec<Line>,
}

pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Conversation<'a> {
    pub fn new(param: &'static str, fetching: &'a FetchSettings) -> Self {
        Self { param, fetching, fetched: 0, instructions: Vec::new(), lines: Vec::new() }
    }

    pub fn invalid(&self, why: impl ToString) -> ApiError {
        ApiError::invalid(self.param, why)
    }

    fn push(&mut self, speaker: Speaker, text: String, images: Vec<Arc<Image>>, detail: Option<Detail>) {
        self.lines.push(Line { at: 0, images, ..Line::new(0, speaker, text, detail) });
    }

    pub async fn message(&mut self, role: &str, content: &Value) -> Result<(), ApiError> {
        let (text, images) = self.content(content, role == "user").await?;
        match role {
            "system" | "developer" => self.instructions.push(text),
            "user" => self.push(Speaker::User, text, images, None),
            "assistant" => self.push(Speaker::Assistant, text, images, None),
            _ => return Err(self.invalid("a message's role is system, developer, user or assistant")),
        }
        Ok(())
    }

    /// Adds a call to the assistant's last message, or to a new one.
    pub fn call(&mut self, id: &Value, function: &Value) -> Result<(), ApiError> {
        let (id, name) = (text_of(id), text_of(&function["name"]));
        if id.is_empty() || !is_tool_name(name) {
            return Err(self.invalid("a tool call needs an id and a function's name"));
        }
        let earlier = self.lines.pop_if(|line| line.speaker == Speaker::Assistant);
        let (text, mut calls) = earlier.map(|line| (line.text.to_string(), line.calls().to_vec())).unwrap_or_default();
        if calls.len() >= MAX_TOOLS {
            return Err(self.invalid(format!("a message may have {MAX_TOOLS} tool calls")));
        }
        calls.push(ToolCall { id: id.into(), name: name.into(), arguments: text_of(&function["arguments"]).into() });
        self.push(
            Speaker::Assistant,
            text,
            Vec::new(),
            Some(Detail::Step { model: String::new(), calls, opaque: None }),
        );
        Ok(())
    }

    pub async fn result(&mut self, call_id: &Value, content: &Value) -> Result<(), ApiError> {
        let step = self.lines.iter().rev().take(MAX_TOOLS).find(|line| line.speaker != Speaker::Tool);
        if !step.is_some_and(|step| step.calls().iter().any(|call| call.id == *call_id)) {
            return Err(self.invalid("a tool's result must follow the call that it answers"));
        }
        let (text, _) = self.content(content, false).await?;
        self.push(
            Speaker::Tool,
            text,
            Vec::new(),
            Some(Detail::Result { call_id: text_of(call_id).into(), is_error: false }),
        );
        Ok(())
    }

    async fn content(&mut self, content: &Value, takes_images: bool) -> Result<(String, Vec<Arc<Image>>), ApiError> {
        let parts = match content {
            Value::Null | Value::String(_) => return Ok((text_of(content).into(), Vec::new())),
            Value::Array(parts) => parts,
            _ => return Err(self.invalid("content is a string or a list of parts")),
        };
        let (mut texts, mut images) = (Vec::new(), Vec::new());
        for part in parts {
            match text_of(&part["type"]) {
                "text" | "input_text" | "output_text" => texts.push(text_of(&part["text"])),
                "refusal" => texts.push(text_of(&part["refusal"])),
                "image_url" | "input_image" if takes_images => {
                    let url = part["image_url"].as_str().unwrap_or(text_of(&part["image_url"]["url"]));
                    images.push(
                        self.image(url)
                            .await
                            .map_err(|why| self.invalid(format!("an image cannot be used: {why}")))?
                            .into(),
                    );
                }
                _ => return Err(self.invalid("a part is text or, in a user's message, an image")),
            }
        }
        Ok((texts.join("\n"), images))
    }

    async fn image(&mut self, url: &str) -> Result<Image, String> {
        const KINDS: &str = "it must be a JPEG, PNG, WebP or GIF of up to 10 MiB";
        if url.starts_with("data:") {
            return Image::inline(url).ok_or(KINDS.into());
        }
        self.fetched += 1;
        if self.fetched > MAX_FETCHED_IMAGES {
            return Err(format!("a request may give {MAX_FETCHED_IMAGES} by their address"));
        }
        let fetch = async {
            let response = net::guard::get(url.parse().map_err(|_| "it has no URL")?, self.fetching).await?;
            let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
            let mime_type = Image::TYPES
                .into_iter()
                .find(|known| kind.starts_with(known) && response.status().is_success())
                .ok_or(KINDS)?;
            let bytes = net::read_body(response, MAX_IMAGE_BYTES).await.map_err(net::describe)?;
            (bytes.len() <= MAX_IMAGE_BYTES)
                .then(|| Image { mime_type: mime_type.into(), base64: BASE64_STANDARD.encode(bytes) })
                .ok_or(KINDS.to_owned())
        };
        tokio::time::timeout(IMAGE_TIMEOUT, fetch).await.map_err(|_| "its server is too slow")?
    }
}

fn is_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

/// Chat completions put a function's fields under `function`, and Responses beside its `type`.
fn function(value: &Value) -> &Value {
    value.get("function").unwrap_or(value)
}

fn tool(tool: &Value) -> Result<Arc<ToolSpec>, ApiError> {
    let (name, schema) = (text_of(&function(tool)["name"]), &function(tool)["parameters"]);
    if tool["type"] != "function" || !is_tool_name(name) {
        return Err(ApiError::invalid(
            "tools",
            "a tool is a function whose name has 1 to 64 letters, digits, `_` and `-`",
        ));
    }
    let no_arguments = json!({"type": "object", "properties": {}});
    let parameters = serde_json::value::to_raw_value(if schema.get("type").is_some() { schema } else { &no_arguments })
        .unwrap_or_default();
    Ok(Arc::new(ToolSpec {
        name: name.into(),
        description: text_of(&function(tool)["description"]).into(),
        parameters,
    }))
}

impl Common {
    pub fn client(&self, mut instructions: Vec<String>, wishes: Wishes) -> Result<Client, ApiError> {
        let mut tools = self.tools.iter().flatten().map(tool).collect::<Result<Vec<_>, _>>()?;
        if tools.len() > MAX_TOOLS {
            return Err(ApiError::invalid("tools", format!("there may be {MAX_TOOLS} tools")));
        }
        let choice = self.tool_choice.as_ref().unwrap_or(&Value::Null);
        let (chosen, mode): (Option<Vec<&Value>>, _) = match choice["type"].as_str() {
            None => (None, choice.as_str().unwrap_or("auto")),
            Some("allowed_tools") => {
                let allowed = choice.get("allowed_tools").unwrap_or(choice);
                (
                    Some(allowed["tools"].as_array().into_iter().flatten().collect()),
                    allowed["mode"].as_str().unwrap_or("auto"),
                )
            }
            Some(_) => (Some(vec![choice]), "required"),
        };
        tools.retain(|tool| {
            mode != "none"
                && chosen.as_ref().is_none_or(|chosen| chosen.iter().any(|one| function(one)["name"] == tool.name))
        });
        if !matches!(mode, "auto" | "none" | "required") || (mode == "required" && tools.is_empty()) {
            return Err(ApiError::invalid(
                "tool_choice",
                "it is auto, none, or required or one function among `tools`",
            ));
        }
        // Said in words too, for the providers that cannot enforce it.
        instructions.extend(wishes.format.as_ref().map(|format| {
            let schema = format.schema.as_ref().map(|schema| format!(" It must fit this schema: {schema}"));
            format!("Answer with JSON alone, and no code fence.{}", schema.unwrap_or_default())
        }));
        Ok(Client {
            instructions: instructions.join("\n\n"),
            tools,
            has_only_its_tools: mode != "auto" || chosen.is_some(),
            one_call_at_a_time: self.parallel_tool_calls == Some(false),
            wishes: Wishes {
                must_call: mode == "required",
                temperature: self.temperature,
                top_p: self.top_p,
                ..wishes
            },
        })
    }
}

pub fn format(param: &'static str, format: &Value) -> Result<Option<OutputFormat>, ApiError> {
    match format["type"].as_str() {
        None | Some("text") => Ok(None),
        Some("json_object" | "json_schema") => OutputFormat::deserialize(format.get("json_schema").unwrap_or(format))
            .map(Some)
            .map_err(|error| ApiError::invalid(param, error)),
        Some(_) => Err(ApiError::invalid(param, "its type is text, json_object or json_schema")),
    }
}

pub fn thinking(param: &'static str, effort: &Value) -> Result<Option<Thinking>, ApiError> {
    let level = |effort| match effort {
        "none" => Ok(Thinking::Off),
        "xhigh" | "max" => Ok(Thinking::High),
        level => named(level).map_err(|_| ApiError::invalid(param, "it is none, minimal, low, medium or high")),
    };
    effort.as_str().map(level).transpose()
}
