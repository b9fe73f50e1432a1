//! A model that answers at once, with replies that were made beforehand.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::text;

/// The first and the last word of every reply.
pub const BEGINNING: &str = "Certainly";
pub const END: &str = "FINIS";

pub struct Model {
    replies: Vec<Bytes>,
}

impl Model {
    pub fn new(tokens: usize) -> Self {
        let event = |text: String| {
            let choice = format!(r#"{{"index":0,"delta":{{"content":{}}},"finish_reason":null}}"#, Value::from(text));
            format!(r#"data: {{"id":"c","object":"chat.completion.chunk","model":"m","choices":[{choice}]}}"#) + "\n\n"
        };
        let usage = json!({"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": tokens}});
        let reply = |_| {
            let tokens = [vec![format!("{BEGINNING}.\n\n")], text::tokens(tokens), vec![format!(" {END}")]].concat();
            (tokens.into_iter().map(event).collect::<String>() + &format!("data: {usage}\n\ndata: [DONE]\n\n")).into()
        };
        Self { replies: (0..(40_000 / tokens).clamp(2, 100)).map(reply).collect() }
    }

    /// As a stream of events.
    pub fn reply(&self) -> Bytes {
        fastrand::choice(&self.replies).unwrap().clone()
    }
}

/// A message that makes the model call a tool.
pub fn use_tool(name: &str, arguments: Value) -> String {
    // The gateway would fetch a link that it saw in the message.
    format!("use {name} {arguments}").replace('/', r"\/")
}

/// The call that a request's last message asks for. Other requests are not parsed, so their size costs next to nothing.
pub fn tool_call(request: &[u8]) -> Option<Value> {
    #[derive(Deserialize)]
    struct Request<'a> {
        #[serde(borrow)]
        messages: Vec<&'a RawValue>,
    }
    memchr::memmem::find(request, br"]\nuse ")?;
    let last: Value = serde_json::from_slice::<Request>(request).ok()?.messages.last()?.get().parse().ok()?;
    let (name, arguments) = last["content"].as_str()?.split_once("]\nuse ")?.1.split_once(' ')?;
    let call = json!({"id": "c", "function": {"name": name, "arguments": arguments}});
    Some(json!({"choices": [{"message": {"tool_calls": [call]}}]}))
}

pub fn embeddings(texts: &Value) -> Value {
    let vector = || (0..384).map(|_| fastrand::i8(..)).collect::<Value>();
    json!({"data": texts.as_array().unwrap().iter().map(|_| json!({"embedding": vector()})).collect::<Value>()})
}
