//! A chat-completions server whose every answer the test writes.

use std::sync::mpsc::{self, Receiver};

use super::{
    PATIENCE, Value,
    http::{self, Exchange},
    json,
};

pub const KEY: &str = "sk-canary-key";

pub struct Model {
    pub url: String,
    calls: Receiver<Exchange>,
}

pub struct Call {
    pub http: Exchange,
    has_begun: bool,
}

impl Model {
    pub fn start() -> Self {
        let (sender, calls) = mpsc::channel();
        let address = http::serve(move |exchange| match complaint(&exchange.body) {
            Some(why) => exchange.answer(400, "", json!({"error": {"message": why}})),
            None => drop(sender.send(exchange)),
        });
        Self { url: format!("http://{address}/v1"), calls }
    }

    #[track_caller]
    pub fn call(&self) -> Call {
        self.calls.recv_timeout(PATIENCE).expect("a call to the model").into()
    }

    /// Answers the next call, and returns what was said to the model.
    #[track_caller]
    pub fn answer(&self, text: &str) -> Vec<String> {
        let call = self.call();
        let said = call.said();
        call.answer(text);
        said
    }

    /// Has the next call use one tool, and returns the call after it, which holds the result.
    #[track_caller]
    pub fn use_tool(&self, name: &str, arguments: Value) -> Call {
        self.call().use_tools(&[(name, arguments)]);
        self.call()
    }

    #[track_caller]
    pub fn assert_not_called(&self) {
        assert!(self.calls.try_recv().is_err(), "the model was called");
    }
}

/// What strict servers refuse: a conversation that the user does not open, speakers who do not take turns, and a
/// call without exactly one result.
fn complaint(request: &Value) -> Option<&'static str> {
    let (mut last, mut open_calls) = ("assistant", Vec::new());
    for message in request["messages"]
        .as_array()?
        .iter()
        .filter(|message| message["role"] != "system" && request["max_tokens"].is_null())
    {
        let (role, calls) =
            (message["role"].as_str()?, message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice));
        let is_in_order = match role {
            "tool" => !open_calls.is_empty() && open_calls.remove(0) == &message["tool_call_id"],
            _ => {
                open_calls.is_empty()
                    && role != last
                    && (last, role) != ("tool", "user")
                    && (message["content"] != "" || !calls.is_empty())
            }
        };
        let has_json =
            |call: &Value| serde_json::from_str::<Value>(call["function"]["arguments"].as_str().unwrap()).is_ok();
        if !is_in_order || !calls.iter().all(has_json) {
            return Some("the messages are out of order or malformed");
        }
        open_calls.extend(calls.iter().map(|call| &call["id"]));
        last = role;
    }
    (!open_calls.is_empty()).then_some("a call has no result")
}

pub fn event(choice: Value) -> String {
    format!("data: {}\n\n", json!({"object": "chat.completion.chunk", "choices": [choice]}))
}

impl From<Exchange> for Call {
    fn from(http: Exchange) -> Self {
        Self { http, has_begun: false }
    }
}

impl Call {
    /// The conversation, without the system prompt and the times.
    pub fn said(&self) -> Vec<String> {
        let time = regex::Regex::new(r"\[sent [^\]]*\]\n").unwrap();
        let messages =
            self.http.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] != "system");
        messages.map(|message| time.replace_all(message["content"].as_str().unwrap(), "").into()).collect()
    }

    pub fn last_said(&self) -> String {
        self.said().pop().unwrap()
    }

    pub fn system(&self) -> &str {
        self.http.body["messages"][0]["content"].as_str().unwrap()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.http.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    pub fn use_tools(mut self, calls: &[(&str, Value)]) {
        for (index, (name, arguments)) in calls.iter().enumerate() {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            self.write(event(
                json!({"delta": {"tool_calls": [{"index": index, "id": format!("c{index}"), "function": function}]}}),
            ));
        }
        self.finish();
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.http.begin(200, "content-type: text/event-stream\r\n");
        }
        self.http.write(bytes);
    }

    pub fn say(&mut self, text: &str) {
        self.write(event(json!({"delta": {"content": text}})));
    }

    pub fn finish(mut self) {
        self.write(event(json!({"delta": {}, "finish_reason": "stop"})));
        self.write(
            "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":11,\"completion_tokens\":7}}\n\ndata: [DONE]\n\n",
        );
    }

    pub fn answer(mut self, text: &str) {
        self.say(text);
        self.finish();
    }

    pub fn refuse(self, status: u16, headers: &str, message: &str) {
        self.http.answer(status, headers, json!({"error": {"message": message}}));
    }
}
