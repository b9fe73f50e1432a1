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
        Call { http: self.calls.recv_timeout(PATIENCE).expect("a call to the model"), has_begun: false }
    }

    /// Answers the next call, and returns what was said to the model.
    #[track_caller]
    pub fn answer(&self, text: &str) -> Vec<String> {
        let call = self.call();
        let said = call.said();
        call.answer(text);
        said
    }

    #[track_caller]
    pub fn assert_not_called(&self) {
        assert!(self.calls.try_recv().is_err(), "the model was called");
    }
}

/// Strict chat templates take only a conversation that the user opens and in which the speakers alternate.
fn complaint(request: &Value) -> Option<&'static str> {
    let mut turns = request["messages"].as_array()?.iter().skip_while(|message| message["role"] == "system");
    let alternates =
        turns.clone().zip(["user", "assistant"].iter().cycle()).all(|(message, role)| message["role"] == *role);
    (!alternates || turns.any(|message| message["content"] == "")).then_some("roles must alternate, with content")
}

pub fn event(choice: Value) -> String {
    format!("data: {}\n\n", json!({"object": "chat.completion.chunk", "choices": [choice]}))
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
