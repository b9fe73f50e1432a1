use std::{convert::Infallible, pin::pin, time::Duration};

use futures_util::stream;
use reqwest::Body;
use tokio::time::sleep;
use tokio_tungstenite::tungstenite::http;

use super::{Completion, Protocol, Sink, anthropic, exchange, gemini, openai, responses};
use crate::{agent::ModelError, fuzzing, store::Usage};

const IDLE: Duration = Duration::from_secs(3600);

#[derive(Debug, Default, PartialEq)]
struct Heard {
    text: String,
    usage: Usage,
}

impl Sink for Heard {
    fn write(&mut self, text: &str) {
        self.text += text;
    }

    fn flush(&mut self) -> bool {
        true
    }

    fn count(&mut self, usage: Usage) {
        let Usage { input_tokens, output_tokens, cached_tokens, cache_write_tokens } = usage;
        assert!([input_tokens, output_tokens, cached_tokens, cache_write_tokens].iter().all(|count| *count >= 0));
        self.usage = usage;
    }
}

async fn hear<P: Protocol>(
    mut answer: &[u8],
    mut length: impl FnMut() -> usize,
) -> Result<(Completion, Heard), ModelError> {
    let mut reads = Vec::new();
    while !answer.is_empty() {
        reads.extend(answer.split_off(..length().min(answer.len())).map(|read| Ok::<_, Infallible>(read.to_vec())));
    }
    let (response, mut heard) = (http::Response::new(Body::wrap_stream(stream::iter(reads))), Heard::default());
    let completion = exchange::receive::<P>(response.into(), pin!(sleep(IDLE)), IDLE, &mut heard).await?;
    Ok((completion, heard))
}

/// The seeds are `events` with each kind of line break, and an answer that was not streamed.
fn run<P: Protocol + 'static>(events: &[&str], unstreamed: &str) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let stream = |end: &str| events.iter().map(|event| format!("data: {event}{end}")).collect::<String>();
    let seeds = [stream("\n\n"), stream("\r\n\r\n: ping\r\nevent: x\r\n"), stream("\r\r"), format!("\n{unstreamed}")];
    for seed in &seeds {
        let (completion, heard) = runtime.block_on(hear::<P>(seed.as_bytes(), || 9)).unwrap();
        assert_eq!((&*heard.text, completion.calls.len()), ("晴", 1), "{seed}");
    }
    fuzzing::run(seeds, move |input| {
        let answer = fuzzing::json(input);
        let whole = runtime.block_on(hear::<P>(answer.as_bytes(), || usize::MAX));
        let cut = runtime.block_on(hear::<P>(answer.as_bytes(), fuzzing::lengths(input, 2 << (input.len() % 7))));
        assert_eq!(cut, whole, "{answer:?}");
    });
}

#[test]
fn openai() {
    run::<openai::Chat>(
        &[
            r#"{"choices":[{"delta":{"content":"晴","reasoning_content":"a","reasoning_details":[{"index":0,"text":"a"}]}}]}"#,
            r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","function":{"name":"f","arguments":"{"}}]}}]}"#,
            r#"{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"stop"}]}"#,
            r#"{"error":null,"usage":{"prompt_tokens":3,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":1}}}"#,
            "[DONE]",
        ],
        r#"{"choices":[{"message":{"content":"晴","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}}]}"#,
    );
}

#[test]
fn responses() {
    run::<responses::Responses>(
        &[
            r#"{"type":"response.output_text.delta","delta":"晴"}"#,
            r#"{"type":"response.output_item.done","item":{"type":"reasoning","id":"r","encrypted_content":"e"}}"#,
            r#"{"type":"response.output_item.done","item":{"type":"function_call","call_id":"c","name":"f","arguments":"{}"}}"#,
            r#"{"type":"response.completed","response":{"status":"completed","error":null,"usage":{"input_tokens":3}}}"#,
        ],
        r#"{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"晴"}]},
            {"type":"function_call","call_id":"c","name":"f","arguments":"{}"}]}"#,
    );
}

#[test]
fn anthropic() {
    run::<anthropic::Messages>(
        &[
            r#"{"type":"message_start","error":null,"message":{"usage":{"input_tokens":3,"cache_read_input_tokens":1}}}"#,
            r#"{"index":0,"content_block":{"type":"thinking","thinking":""}}"#,
            r#"{"index":0,"delta":{"type":"signature_delta","thinking":"a","signature":"s"}}"#,
            r#"{"index":1,"delta":{"type":"text_delta","text":"晴"}}"#,
            r#"{"index":2,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}"#,
            r#"{"index":2,"delta":{"type":"input_json_delta","partial_json":"{}"}}"#,
            r#"{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":2}}"#,
            r#"{"type":"message_stop"}"#,
        ],
        r#"{"type":"message","stop_reason":"tool_use",
            "content":[{"type":"text","text":"晴"},{"type":"tool_use","id":"c","name":"f","input":{"a":1}}]}"#,
    );
}

#[test]
fn gemini() {
    let last = r#"{"candidates":[{"finishReason":"STOP","content":{"parts":[{"text":"晴"},{"functionCall":{"name":"f","args":{}},"thoughtSignature":"s"}]}}]}"#;
    run::<gemini::Gemini>(
        &[
            r#"{"candidates":[{"content":{"parts":[{"text":"a","thought":true}]}}],"promptFeedback":{"blockReason":null}}"#,
            r#"{"error":null,"usageMetadata":{"promptTokenCount":3,"candidatesTokenCount":2,"thoughtsTokenCount":1}}"#,
            last,
        ],
        last,
    );
}
