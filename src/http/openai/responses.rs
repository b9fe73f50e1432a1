//! `POST /v1/responses`, by the OpenResponses specification.

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ApiError, Call, State, Wording,
    input::{self, Common, Conversation, text_of},
};
use crate::{
    actors::api::{Failure, Finished},
    agent::Wishes,
    message,
    store::{KeptResponse, ToolCall},
};

#[derive(Deserialize)]
struct Body {
    #[serde(flatten)]
    common: Common,
    instructions: Option<String>,
    previous_response_id: Option<String>,
    store: Option<bool>,
    background: Option<bool>,
    conversation: Option<Value>,
    prompt: Option<Value>,
    max_output_tokens: Option<u32>,
    metadata: Option<Value>,
    #[serde(default)]
    input: Value,
    #[serde(default)]
    text: Value,
    #[serde(default)]
    reasoning: Value,
}

pub async fn create(
    request: HttpRequest,
    body: web::Payload,
    state: web::Data<State>,
) -> Result<HttpResponse, ApiError> {
    let ((body, principal), services): ((Body, _), _) =
        (super::read(&request, body, &state).await?, &state.pipeline.services());
    input::refuse([
        ("background", body.background == Some(true), "a response is made only while its client waits"),
        ("conversation", body.conversation.is_some(), "continue with `previous_response_id`"),
        ("prompt", body.prompt.is_some(), "there are no stored prompts; send `instructions`"),
    ])?;
    let mut conversation = Conversation::new("input");
    conversation.instructions.extend(body.instructions.clone());
    if let Some(previous) = &body.previous_response_id {
        let earlier = services
            .store
            .conversation_of(previous.clone(), principal.name.clone())
            .await
            .map_err(|error| Failure::Turn(error.into()))?;
        let unknown = || {
            ApiError::new(StatusCode::NOT_FOUND, "previous_response_not_found", "no response with that id is stored")
        };
        conversation.lines = earlier.ok_or_else(unknown)?;
    }
    let known = conversation.lines.len();
    read_input(&body.input, &mut conversation)?;
    if conversation.lines.is_empty() {
        return Err(conversation.invalid("there is no message from the user"));
    }
    let (id, thinking) = (super::new_id("resp_"), input::thinking("reasoning.effort", &body.reasoning["effort"])?);
    let wishes = Wishes {
        format: input::format("text.format", &body.text["format"])?,
        max_output_tokens: body.max_output_tokens,
        ..Wishes::default()
    };
    let Conversation { instructions, lines, attachments, .. } = conversation;
    let (client, previous) = (body.common.client(instructions, wishes)?, body.previous_response_id.clone());
    let kept = KeptResponse { id: id.clone(), credential: principal.name.clone(), previous, lines: Vec::new() };
    let keep = (body.store != Some(false)).then_some((kept, known));
    let response =
        Response { unfinished: unfinished(&id, &body), message_id: super::new_id("msg_"), text: None, events: 0 };
    Call { id: &id, principal: &principal, common: &body.common, client, thinking, lines, attachments, keep }
        .answer(&state, response)
        .await
}

fn read_input(input: &Value, conversation: &mut Conversation) -> Result<(), ApiError> {
    let items = match input {
        Value::Null => return Ok(()),
        Value::Array(items) => items,
        text => return conversation.message("user", text),
    };
    for item in items {
        match item["type"].as_str() {
            None | Some("message") => conversation.message(text_of(&item["role"]), &item["content"])?,
            Some("function_call") => conversation.call(&item["call_id"], item)?,
            Some("function_call_output") => conversation.result(&item["call_id"], &item["output"])?,
            // It can only be another server's, since this one sends none.
            Some("reasoning") => {}
            Some(_) => {
                return Err(conversation.invalid("an item is a message, a function_call or a function_call_output"));
            }
        }
    }
    Ok(())
}

/// The response object as it is before any output. The specification requires every field.
fn unfinished(id: &str, body: &Body) -> Value {
    let common = &body.common;
    let tool = |tool: &Value| json!({"type": "function", "name": tool["name"], "description": tool["description"], "parameters": tool["parameters"], "strict": tool["strict"]});
    json!({
        "id": id, "object": "response", "created_at": message::now() / 1000, "completed_at": null, "status": "in_progress",
        "model": common.model, "output": [], "usage": null, "error": null, "incomplete_details": null,
        "instructions": body.instructions, "previous_response_id": body.previous_response_id, "store": body.store != Some(false),
        "tools": common.tools.iter().flatten().map(tool).collect::<Value>(),
        "tool_choice": common.tool_choice.as_ref().unwrap_or(&json!("auto")),
        "parallel_tool_calls": common.parallel_tool_calls != Some(false), "max_tool_calls": null,
        "text": {"format": body.text.get("format").unwrap_or(&json!({"type": "text"}))},
        "reasoning": {"effort": body.reasoning["effort"], "summary": null}, "max_output_tokens": body.max_output_tokens,
        "temperature": common.temperature.unwrap_or(1.0), "top_p": common.top_p.unwrap_or(1.0),
        "presence_penalty": 0, "frequency_penalty": 0, "top_logprobs": 0, "truncation": "disabled", "background": false,
        "service_tier": "default", "metadata": body.metadata.as_ref().unwrap_or(&json!({})),
        "safety_identifier": common.safety_identifier, "prompt_cache_key": null,
    })
}

struct Response {
    unfinished: Value,
    message_id: String,
    /// What has been streamed of the message, once it has been announced.
    text: Option<String>,
    events: u64,
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

fn status(finished: &Finished) -> &'static str {
    if finished.is_cut_off { "incomplete" } else { "completed" }
}

impl Response {
    fn message(&self, status: &str, text: Option<&str>) -> Value {
        let content: Value = text.map(part).into_iter().collect();
        json!({"type": "message", "id": self.message_id, "status": status, "role": "assistant", "content": content})
    }

    fn call(&self, index: usize, call: &ToolCall, status: &str, arguments: &str) -> Value {
        let id = format!("{}{index}", self.message_id.replace("msg_", "fc_"));
        json!({"type": "function_call", "id": id, "status": status, "call_id": call.id, "name": call.name, "arguments": arguments})
    }

    fn event(&mut self, kind: &str, mut fields: Value) -> String {
        (fields["type"], fields["sequence_number"]) = (kind.into(), self.events.into());
        self.events += 1;
        format!("event: {kind}\ndata: {fields}\n\n")
    }

    /// An event about the message's one part.
    fn part_event(&mut self, kind: &str, mut fields: Value) -> String {
        (fields["item_id"], fields["output_index"], fields["content_index"]) =
            (json!(self.message_id), 0.into(), 0.into());
        self.event(kind, fields)
    }

    fn close_message(&mut self, status: &str) -> String {
        let Some(text) = self.text.clone() else { return String::new() };
        self.part_event("response.output_text.done", json!({"text": text, "logprobs": []}))
            + &self.part_event("response.content_part.done", json!({"part": part(&text)}))
            + &self.event(
                "response.output_item.done",
                json!({"output_index": 0, "item": self.message(status, Some(&text))}),
            )
    }
}

impl Wording for Response {
    fn whole(&self, finished: &Finished) -> Value {
        let (mut response, status, usage) = (self.unfinished.clone(), status(finished), finished.usage);
        let message = (!finished.text.is_empty()).then(|| self.message(status, Some(&finished.text)));
        let calls =
            finished.calls.iter().enumerate().map(|(index, call)| self.call(index, call, status, &call.arguments));
        (response["status"], response["output"]) = (status.into(), message.into_iter().chain(calls).collect());
        match finished.is_cut_off {
            true => response["incomplete_details"] = json!({"reason": "max_output_tokens"}),
            false => response["completed_at"] = (message::now() / 1000).into(),
        }
        response["usage"] = json!({
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        });
        response
    }

    fn begin(&mut self) -> String {
        ["response.created", "response.in_progress"]
            .map(|kind| self.event(kind, json!({"response": self.unfinished})))
            .concat()
    }

    fn text(&mut self, text: &str) -> String {
        let mut events = String::new();
        if self.text.is_none() {
            events += &self.event(
                "response.output_item.added",
                json!({"output_index": 0, "item": self.message("in_progress", None)}),
            );
            events += &self.part_event("response.content_part.added", json!({"part": part("")}));
        }
        self.text.get_or_insert_default().push_str(text);
        events + &self.part_event("response.output_text.delta", json!({"delta": text, "logprobs": []}))
    }

    fn end(&mut self, result: Result<&Finished, &ApiError>) -> String {
        let finished = match result {
            Ok(finished) => finished,
            Err(error) => {
                let mut response = self.unfinished.clone();
                (response["status"], response["error"]) =
                    ("failed".into(), json!({"code": error.code, "message": error.message}));
                // OpenAI has an error's fields in the event, and OpenResponses under `error`.
                let mut fields = error.object();
                fields["error"] = error.object();
                return self.event("error", fields) + &self.event("response.failed", json!({"response": response}));
            }
        };
        let (status, mut events) = (status(finished), self.close_message(status(finished)));
        for (index, call) in finished.calls.iter().enumerate() {
            let (place, done) =
                (index + usize::from(self.text.is_some()), self.call(index, call, status, &call.arguments));
            events += &self.event(
                "response.output_item.added",
                json!({"output_index": place, "item": self.call(index, call, "in_progress", "")}),
            );
            events += &self.event(
                "response.function_call_arguments.delta",
                json!({"output_index": place, "item_id": done["id"], "delta": call.arguments}),
            );
            let arguments =
                json!({"output_index": place, "item_id": done["id"], "name": call.name, "arguments": call.arguments});
            events += &self.event("response.function_call_arguments.done", arguments);
            events += &self.event("response.output_item.done", json!({"output_index": place, "item": done}));
        }
        events + &self.event(&format!("response.{status}"), json!({"response": self.whole(finished)}))
    }
}
