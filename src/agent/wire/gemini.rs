//! Google's Gemini API. It caches by prefix unasked.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use url::Url;

use super::{
    Body, Endpoint, Item, Prompt, Protocol, Reading, Str, by_role, count_of, list_of, object, text_of, thinking_budget,
};
use crate::{agent::ModelError, config::Thinking, message::name_of, net, store::Usage};

/// What Google asks for on a call that one of its models did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Default)]
pub struct Gemini {
    /// One for each call.
    signatures: Vec<Option<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Declaration<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Declaration<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk<'a> {
    #[serde(borrow, default)]
    candidates: Vec<Candidate<'a>>,
    usage_metadata: Option<Value>,
    prompt_feedback: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow, default)]
    parts: Vec<Part<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Option<Str<'a>>,
    #[serde(default)]
    thought: bool,
    thought_signature: Option<String>,
    function_call: Option<Value>,
}

fn parts(item: &Item<'_>) -> (&'static str, Vec<Value>) {
    let text_part = |text: &str| (!text.is_empty()).then(|| json!({"text": text}));
    match item {
        Item::User { text, images } => {
            let images =
                images.iter().map(|image| json!({"inlineData": {"mimeType": image.mime_type, "data": image.base64}}));
            ("user", images.chain(text_part(text)).collect())
        }
        Item::Assistant { text, calls, opaque } => {
            let calls = calls.iter().enumerate().map(|(index, call)| {
                let signature =
                    opaque.and_then(|signatures| signatures[index].as_str()).or((index == 0).then_some(NO_SIGNATURE));
                let call = json!({"id": call.id, "name": call.name, "args": call.input()});
                object([("functionCall", call), ("thoughtSignature", signature.into())])
            });
            ("model", text_part(text).into_iter().chain(calls).collect())
        }
        Item::Results(results) => {
            let part = |result: &super::ToolResult<'_>| {
                let response = object([(if result.is_error { "error" } else { "output" }, json!(result.text))]);
                json!({"functionResponse": {"id": result.id, "name": result.name, "response": response}})
            };
            ("user", results.iter().map(part).collect())
        }
    }
}

/// Google puts the pause that it asks for in the error's body. It names a short one for a day's quota too.
pub fn retry_delay(body: &str) -> Option<Duration> {
    let answer: Value = serde_json::from_str(body).ok().filter(|_| !body.contains("PerDay"))?;
    let delay = list_of(&answer["error"]["details"]).iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

impl Protocol for Gemini {
    fn url(Endpoint { provider, model, .. }: &Endpoint<'_>) -> Url {
        let verb = if provider.stream { "streamGenerateContent" } else { "generateContent" };
        let mut url =
            net::join(&provider.base_url, ["models", &format!("{}:{verb}", model.trim_start_matches("models/"))]);
        if provider.stream {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        url
    }

    fn body(endpoint: &Endpoint<'_>, prompt: &Prompt<'_>) -> impl Serialize {
        let level = match prompt.thinking {
            // These refuse anything less.
            Thinking::Off | Thinking::Minimal if endpoint.model.contains("-pro") => Thinking::Low,
            level => level,
        };
        let thinking = match level {
            Thinking::Default => Value::Null,
            level if endpoint.model.contains("gemini-2") => {
                json!({"thinkingBudget": thinking_budget(level).unwrap_or(0)})
            }
            Thinking::Off => json!({"thinkingLevel": "MINIMAL"}),
            level => json!({"thinkingLevel": name_of(level).to_uppercase()}),
        };
        let wishes = &prompt.wishes;
        let generation = object([
            ("thinkingConfig", thinking),
            ("maxOutputTokens", wishes.max_output_tokens.into()),
            ("temperature", wishes.temperature.into()),
            ("topP", wishes.top_p.into()),
            ("stopSequences", wishes.stop.clone().into()),
            ("responseMimeType", wishes.format.as_ref().map(|_| "application/json").into()),
            ("responseJsonSchema", wishes.format.as_ref().and_then(|format| format.schema.clone()).into()),
        ]);
        let settings = object([
            (
                "systemInstruction",
                (!prompt.system.is_empty()).then(|| json!({"parts": [{"text": prompt.system}]})).into(),
            ),
            ("generationConfig", generation),
            ("toolConfig", wishes.must_call.then(|| json!({"functionCallingConfig": {"mode": "ANY"}})).into()),
        ]);
        let declarations = prompt.tools.iter().map(|spec| Declaration {
            name: &spec.name,
            description: &spec.description,
            parameters_json_schema: &spec.parameters,
        });
        let tools = (!prompt.tools.is_empty()).then(|| Tools { function_declarations: declarations.collect() });
        let conversation = object([("contents", by_role(prompt.items.iter().map(parts), "parts"))]);
        Body { tools: tools.into_iter().collect(), settings, conversation }
    }

    fn read(&mut self, json: &str, reading: &mut Reading<'_>) -> Result<(), ModelError> {
        let chunk: Chunk<'_> = serde_json::from_str(json)?;
        if let Some(error) = chunk.error {
            return Err(ModelError::in_stream(&error));
        }
        if let Some(usage) = chunk.usage_metadata {
            reading.sink.count(Usage {
                input_tokens: count_of(&usage["promptTokenCount"]),
                output_tokens: count_of(&usage["candidatesTokenCount"]) + count_of(&usage["thoughtsTokenCount"]),
                cached_tokens: count_of(&usage["cachedContentTokenCount"]),
                cache_write_tokens: 0,
            });
        }
        if let Some(reason) = chunk.prompt_feedback.as_ref().and_then(|feedback| feedback["blockReason"].as_str()) {
            return Err(ModelError::from_provider(Some(400), None, &format!("the prompt was blocked: {reason}")));
        }
        let Some(candidate) = chunk.candidates.into_iter().next() else { return Ok(()) };
        for part in candidate.content.into_iter().flat_map(|content| content.parts) {
            reading.progressed |= part.thought;
            part.text.filter(|_| !part.thought).inspect(|Str(text)| reading.write(text));
            if let Some(call) = part.function_call {
                self.signatures.push(part.thought_signature);
                reading.call(
                    text_of(&call["id"]),
                    text_of(&call["name"]),
                    call.get("args").map(Value::to_string).unwrap_or_default(),
                );
            }
        }
        match candidate.finish_reason.as_deref() {
            None | Some("FINISH_REASON_UNSPECIFIED") => {}
            Some(reason) if reason.contains("_CALL") => {
                return Err(ModelError::passing(format!("the model stopped with {reason}")));
            }
            Some(reason) => reading.finish(reason != "STOP"),
        }
        Ok(())
    }

    fn opaque(self) -> Option<Value> {
        self.signatures.iter().any(Option::is_some).then(|| self.signatures.into())
    }
}
