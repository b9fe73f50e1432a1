//! The two OpenAI routes.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{
    measure::{RUN_FOR, cases, measure, repeat},
    model::{BEGINNING, END},
    person::TURNS_PER_CONVERSATION,
    stage::{SECRET, Stage, send},
    text::{self, sentence},
};

#[derive(Clone, Copy)]
pub struct Route {
    path: &'static str,
    /// The field that holds the conversation.
    field: &'static str,
}

pub const COMPLETIONS: Route = Route { path: "chat/completions", field: "messages" };
pub const RESPONSES: Route = Route { path: "responses", field: "input" };

pub async fn run() {
    cases("API");
    for route in [COMPLETIONS, RESPONSES] {
        for (manner, stream) in [("whole", false), ("streamed", true)] {
            for (size, earlier, tokens) in [("small", 0, 200), ("large", 100, 5000)] {
                for clients in [1, 32] {
                    let (stage, history) = (Stage::open(tokens).await, history(earlier));
                    let client =
                        |_| repeat(RUN_FOR, async || route.ask(&stage, &history, json!({"stream": stream})).await.0);
                    let name = format!("`{}`, {manner}, {size}, {clients} at once", route.path);
                    measure(&name, &stage, async { join_all((0..clients).map(client)).await.concat() }).await;
                }
            }
        }
    }
    for clients in [1, 32] {
        let stage = Stage::open(200).await;
        let client = async |_| {
            let (mut previous, mut turns) = (None, (1..=TURNS_PER_CONVERSATION).cycle());
            let turn = async || {
                let (time, id) =
                    continue_from(&stage, previous.take().filter(|_| turns.next() != Some(TURNS_PER_CONVERSATION)))
                        .await;
                previous = Some(id);
                time
            };
            repeat(RUN_FOR, turn).await
        };
        let name = format!("`responses` with `previous_response_id`, {clients} at once");
        measure(&name, &stage, async { join_all((0..clients).map(client)).await.concat() }).await;
    }
    let stage = Stage::open(20).await;
    let gateway = format!("http://{}", stage.gateway.address);
    for (name, root) in [("from the model itself", &stage.server.root), ("through the gateway", &gateway)] {
        measure(&format!("First token {name}"), &stage, repeat(RUN_FOR, async || first_token(&stage, root).await))
            .await;
    }
}

/// Questions, and answers of 200 tokens.
pub fn history(messages: usize) -> Vec<Value> {
    let turn = |_| [question(), json!({"role": "assistant", "content": text::tokens(200).concat()})];
    (0..messages / 2).flat_map(turn).collect()
}

fn question() -> Value {
    json!({"role": "user", "content": sentence()})
}

impl Route {
    fn request(self, stage: &Stage, root: &str, history: &[Value], mut body: Value) -> RequestBuilder {
        (body["model"], body[self.field]) = ("clawpost".into(), history.iter().cloned().chain([question()]).collect());
        stage.http.post(format!("{root}/v1/{}", self.path)).bearer_auth(SECRET).json(&body)
    }

    /// Adds a question to the history, and returns the time to the end of the answer, and the answer's body.
    pub async fn ask(self, stage: &Stage, history: &[Value], options: Value) -> (Duration, String) {
        let request = self.request(stage, &format!("http://{}", stage.gateway.address), history, options);
        let asked = Instant::now();
        let (answer, time) = (send(request).await, asked.elapsed());
        assert!(answer.contains(END), "{answer}");
        (time, answer)
    }
}

/// Returns the time of a response, and its id.
pub async fn continue_from(stage: &Stage, previous: Option<Value>) -> (Duration, Value) {
    let (time, answer) = RESPONSES.ask(stage, &[], json!({"previous_response_id": previous})).await;
    (time, answer.parse::<Value>().unwrap()["id"].take())
}

async fn first_token(stage: &Stage, root: &str) -> Duration {
    let (request, asked) = (COMPLETIONS.request(stage, root, &[], json!({"stream": true})), Instant::now());
    let mut response = request.send().await.unwrap();
    while memchr::memmem::find(&response.chunk().await.unwrap().unwrap(), BEGINNING.as_bytes()).is_none() {}
    let time = asked.elapsed();
    response.bytes().await.unwrap();
    time
}
