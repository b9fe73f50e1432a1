//! OpenAI's chat completions, as the many servers that speak it really do.

use std::{borrow::Cow, time::Duration};

use reqwest::Response;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::{ModelError, Observer, Sink, prompt::PromptMessage, sse};
use crate::{
    config::{Provider, Secret, Thinking},
    message::{name_of, text::one_line},
    net,
    store::{Speaker, Usage},
};

/// How long to wait, once the reply is complete, for its usage and for the end that frees the connection.
const TRAILER_WAIT: Duration = Duration::from_secs(1);
const MAX_ERROR_BYTES: usize = 16 << 10;

pub(super) struct Call<'a> {
    pub provider: &'a Provider,
    pub key: Option<&'a Secret>,
    pub model: &'a str,
    pub thinking: Thinking,
    /// The longest wait for content. Keep-alives are not content.
    pub idle: Duration,
}

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<WireMessage<'a>>,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<String>,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: &'a str,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

/// One event of a stream, or the whole of an answer that was not streamed.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<WireUsage>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    message: Option<Delta<'a>>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<String>,
    #[serde(borrow)]
    reasoning_content: Option<&'a RawValue>,
    #[serde(borrow)]
    reasoning: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Str<'a>(#[serde(borrow)] Cow<'a, str>);

/// Some servers send content as a list, in which reasoning is a part with no `text`.
#[derive(Deserialize)]
struct ContentPart {
    text: Option<String>,
    thinking: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
}

#[derive(Default)]
struct Reading {
    /// Content or reasoning has come since this was last cleared.
    progressed: bool,
    finished: bool,
    cut_off: bool,
}

impl Call<'_> {
    /// Writes the reply to `sink`, and says whether it was cut off.
    pub async fn complete(
        &self,
        messages: &[PromptMessage],
        sink: &mut Sink<'_, impl Observer>,
    ) -> Result<bool, ModelError> {
        let silent = |_| ModelError::passing("the provider sent nothing within agent.idle_timeout");
        let mut deadline = Instant::now() + self.idle;
        let mut response = timeout_at(deadline, self.request(messages)).await.map_err(silent)??;
        let (mut events, mut reading) = (sse::Events::default(), Reading::default());
        // Some servers answer in plain JSON whatever they were asked, and whatever their headers say.
        let (mut is_json, mut json) = (None, Vec::new());
        loop {
            let read = match timeout_at(deadline, response.chunk()).await {
                Ok(Ok(Some(read))) => read,
                Ok(Ok(None)) => break,
                _ if reading.finished => break,
                Ok(Err(error)) => return Err(error.into()),
                Err(elapsed) => return Err(silent(elapsed)),
            };
            is_json = is_json.or(read.trim_ascii_start().first().map(|first| *first == b'{'));
            if is_json == Some(true) {
                json.extend_from_slice(&read);
                if json.len() > sse::MAX_EVENT_BYTES {
                    return Err(ModelError::passing("the provider's answer is too large"));
                }
                continue;
            }
            let was_finished = reading.finished;
            events.feed(&read, |data| self.read_chunk(data, &mut reading, sink))?;
            sink.show();
            if sink.is_full() {
                return Ok(true);
            }
            if std::mem::take(&mut reading.progressed) || reading.finished != was_finished {
                deadline = Instant::now() + if reading.finished { TRAILER_WAIT } else { self.idle };
            }
        }
        if is_json == Some(true) {
            self.read_chunk(&json, &mut reading, sink)?;
        } else if !reading.finished {
            // The last event may lack its blank line.
            events.feed(b"\n\n", |data| self.read_chunk(data, &mut reading, sink))?;
        }
        if reading.finished {
            Ok(reading.cut_off)
        } else {
            Err(ModelError::passing("the answer ended before the reply did"))
        }
    }

    async fn request(&self, messages: &[PromptMessage]) -> Result<Response, ModelError> {
        let Provider { base_url, stream, stream_usage, .. } = self.provider;
        let role = |speaker| match speaker {
            None => "system",
            Some(Speaker::User) => "user",
            Some(Speaker::Assistant) => "assistant",
        };
        let body = Body {
            model: self.model,
            messages: messages
                .iter()
                .map(|message| WireMessage { role: role(message.speaker), content: &message.text })
                .collect(),
            stream: *stream,
            stream_options: (*stream && *stream_usage).then_some(StreamOptions { include_usage: true }),
            reasoning_effort: match self.thinking {
                Thinking::Default => None,
                Thinking::Off => Some("none".into()),
                level => Some(name_of(level)),
            },
        };
        let mut request = net::client(base_url).post(net::join(base_url, ["chat", "completions"])).json(&body);
        if let Some(key) = self.key {
            request = request.bearer_auth(key.expose());
        }
        let response = request.send().await?;
        let (status, retry_after) = (response.status(), net::retry_after(response.headers()));
        if status.is_success() {
            return Ok(response);
        }
        let body = net::read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let detail = self.excerpt(&format!("HTTP {status}: {}", String::from_utf8_lossy(&body)));
        Err(ModelError::from_provider(Some(status.as_u16()), retry_after, detail))
    }

    fn read_chunk(
        &self,
        data: &[u8],
        reading: &mut Reading,
        sink: &mut Sink<'_, impl Observer>,
    ) -> Result<(), ModelError> {
        let data = data.trim_ascii();
        if !data.starts_with(b"{") {
            // Anything else that is not an object is a keep-alive.
            reading.finished |= data == b"[DONE]";
            return Ok(());
        }
        // Skipping a broken chunk would leave a hole in the reply.
        let malformed =
            |error: serde_json::Error| ModelError::passing(format!("a malformed chunk ({:?})", error.classify()));
        let chunk: Chunk<'_> = serde_json::from_slice(data).map_err(malformed)?;
        if let Some(error) = chunk.error {
            return Err(ModelError::from_provider(None, None, self.excerpt(error.get())));
        }
        if let Some(WireUsage { prompt_tokens, completion_tokens }) = chunk.usage {
            let [input_tokens, output_tokens] =
                [prompt_tokens, completion_tokens].map(|count| count.unwrap_or(0).into());
            sink.usage = Usage { input_tokens, output_tokens };
        }
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        reading.finished |= choice.delta.is_none() && choice.message.is_some();
        if let Some(delta) = choice.delta.or(choice.message) {
            let fields = [delta.content, delta.reasoning_content, delta.reasoning];
            reading.progressed |= fields.into_iter().flatten().any(|raw| raw.get().len() > r#""""#.len());
            delta.content.map(|content| write_content(content.get(), sink)).transpose().map_err(malformed)?;
            delta.refusal.inspect(|refusal| sink.write(refusal));
        }
        match choice.finish_reason.as_deref() {
            None | Some("") => {}
            Some("error") => return Err(ModelError::passing("the provider ended the reply with an error")),
            Some(reason) => (reading.finished, reading.cut_off) = (true, matches!(reason, "length" | "content_filter")),
        }
        Ok(())
    }

    /// A provider's words, fit for a log.
    fn excerpt(&self, text: &str) -> String {
        one_line(&self.provider.api_keys.iter().fold(text.to_owned(), |text, key| key.mask(&text)), 600)
    }
}

fn write_content(json: &str, sink: &mut Sink<'_, impl Observer>) -> serde_json::Result<()> {
    if json.starts_with('"') {
        return serde_json::from_str(json).map(|Str(text)| sink.write(&text));
    }
    let parts: Vec<ContentPart> = serde_json::from_str(json)?;
    parts
        .into_iter()
        .filter(|part| part.thinking.is_none())
        .filter_map(|part| part.text)
        .for_each(|text| sink.write(&text));
    Ok(())
}
