//! `POST /v1/chat/completions`. It keeps nothing: the client's messages are the history.

use actix_web::{HttpRequest, HttpResponse, web};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    ApiError, Call, State, Wording,
    input::{self, Common, Conversation, text_of},
};
use crate::{actors::api::Finished, agent::Wishes, message, store::ToolCall};

#[derive(Deserialize)]
struct Body {
    #[serde(flatten)]
    common: Common,
    messages: Vec<Value>,
    max_completion_tokens: Option<u32>,
    max_tokens: Option<u32>,
    n: Option<u32>,
    functions: Option<Vec<Value>>,
    audio: Option<Value>,
    web_search_options: Option<Value>,
    #[serde(default)]
    stop: Value,
    #[serde(default)]
    stream_options: Value,
    #[serde(default)]
    response_format: Value,
    #[serde(default)]
    reasoning_effort: Value,
}

pub async fn create(
    request: HttpRequest,
    body: web::Payload,
    state: web::Data<State>,
) -> Result<HttpResponse, ApiError> {
    let (body, principal): (Body, _) = super::read(&request, body, &state).await?;
    input::refuse([
        ("n", body.n.is_some_and(|choices| choices != 1), "there is only ever one choice"),
        ("functions", body.functions.as_ref().is_some_and(|all| !all.is_empty()), "give them as `tools`"),
        ("audio", body.audio.is_some(), "an answer is text"),
        ("web_search_options", body.web_search_options.is_some(), "the agent searches with its own tools"),
    ])?;
    let mut conversation = Conversation::new("messages");
    for message in &body.messages {
        match text_of(&message["role"]) {
            "tool" => conversation.result(&message["tool_call_id"], &message["content"])?,
            role => conversation.message(role, &message["content"])?,
        }
        message["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .try_for_each(|call| conversation.call(&call["id"], &call["function"]))?;
    }
    if conversation.lines.is_empty() {
        return Err(conversation.invalid("there is no message from the user"));
    }
    let stop =
        body.stop.as_array().map_or(std::slice::from_ref(&body.stop), Vec::as_slice).iter().filter_map(Value::as_str);
    let wishes = Wishes {
        format: input::format("response_format", &body.response_format)?,
        max_output_tokens: body.max_completion_tokens.or(body.max_tokens),
        stop: Some(stop.map(String::from).collect::<Vec<_>>()).filter(|stop| !stop.is_empty()),
        ..Wishes::default()
    };
    let (id, thinking) = (super::new_id("chatcmpl-"), input::thinking("reasoning_effort", &body.reasoning_effort)?);
    let head = json!({"id": id, "created": message::now() / 1000, "model": body.common.model});
    let Conversation { instructions, lines, attachments, .. } = conversation;
    let client = body.common.client(instructions, wishes)?;
    let call =
        Call { id: &id, principal: &principal, common: &body.common, client, thinking, lines, attachments, keep: None };
    call.answer(&state, Completion { head, sends_usage: body.stream_options["include_usage"] == true }).await
}

struct Completion {
    head: Value,
    sends_usage: bool,
}

fn tool_call(call: &ToolCall) -> Value {
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
}

fn finish_reason(finished: &Finished) -> &'static str {
    match finished {
        Finished { is_cut_off: true, .. } => "length",
        Finished { calls, .. } if !calls.is_empty() => "tool_calls",
        _ => "stop",
    }
}

fn usage(Finished { usage, .. }: &Finished) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    })
}

impl Completion {
    fn object(&self, kind: &str, choices: Value, usage: Option<Value>) -> Value {
        let mut object = self.head.clone();
        (object["object"], object["choices"]) = (kind.into(), choices);
        usage.into_iter().for_each(|usage| object["usage"] = usage);
        object
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> String {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        format!("data: {}\n\n", self.object("chat.completion.chunk", choices, self.sends_usage.then_some(Value::Null)))
    }
}

impl Wording for Completion {
    fn whole(&self, finished: &Finished) -> Value {
        let content = Some(&finished.text).filter(|text| !text.is_empty() || finished.calls.is_empty());
        let mut message = json!({"role": "assistant", "content": content, "refusal": null});
        if !finished.calls.is_empty() {
            message["tool_calls"] = finished.calls.iter().map(tool_call).collect();
        }
        let choices =
            json!([{"index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason(finished)}]);
        self.object("chat.completion", choices, Some(usage(finished)))
    }

    fn begin(&mut self) -> String {
        self.chunk(json!({"role": "assistant", "content": ""}), None)
    }

    fn text(&mut self, text: &str) -> String {
        self.chunk(json!({"content": text}), None)
    }

    fn end(&mut self, result: Result<&Finished, &ApiError>) -> String {
        let finished = match result {
            Ok(finished) => finished,
            Err(error) => return format!("data: {}\n\n", json!({"error": error.object()})),
        };
        let mut events = String::new();
        for (index, mut call) in finished.calls.iter().map(tool_call).enumerate() {
            call["index"] = index.into();
            events += &self.chunk(json!({"tool_calls": [call]}), None);
        }
        events += &self.chunk(json!({}), Some(finish_reason(finished)));
        if self.sends_usage {
            events += &format!("data: {}\n\n", self.object("chat.completion.chunk", json!([]), Some(usage(finished))));
        }
        events
    }
}
