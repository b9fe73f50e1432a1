//! Sends one request and feeds its answer to a protocol, under deadlines and limits.

use std::{mem::take, time::Duration};

use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use tokio::time::{Instant, error::Elapsed, timeout_at};
use url::Url;

use super::{Completion, Endpoint, Prompt, Protocol, Reading, Sink, sse};
use crate::{agent::ModelError, config::Api, net};

/// How long to wait, once the reply is complete, for its usage and for the end that frees the connection.
const TRAILER_WAIT: Duration = Duration::from_secs(1);
const MAX_ERROR_BYTES: usize = 16 << 10;
/// Bounds whatever a protocol gathers. The longest real replies are a few hundred thousand small events.
const MAX_STREAM_BYTES: usize = 128 << 20;

pub fn silence(_: Elapsed) -> ModelError {
    ModelError::passing("the provider sent nothing within agent.idle_timeout")
}

pub async fn run<P: Protocol>(
    endpoint: &Endpoint<'_>,
    prompt: &Prompt<'_>,
    sink: &mut dyn Sink,
) -> Result<Completion, ModelError> {
    let deadline = Instant::now() + endpoint.idle;
    let sending = post(endpoint, P::url(endpoint), P::body(endpoint, prompt));
    let response = timeout_at(deadline, sending).await.map_err(silence)??;
    receive::<P>(response, deadline, endpoint.idle, sink).await
}

pub async fn receive<P: Protocol>(
    mut response: Response,
    mut deadline: Instant,
    idle: Duration,
    sink: &mut dyn Sink,
) -> Result<Completion, ModelError> {
    let mut reading = Reading { sink, completion: Completion::default(), progressed: false, finished: false };
    let (mut protocol, mut events, mut received) = (P::default(), sse::Events::default(), 0);
    // Some servers answer in plain JSON whatever they were asked, and whatever their headers say.
    let (mut is_json, mut json) = (None, Vec::new());
    loop {
        let bytes = match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(bytes))) => bytes,
            Ok(Ok(None)) => break,
            _ if reading.finished => break,
            Ok(Err(error)) => return Err(error.into()),
            Err(elapsed) => return Err(silence(elapsed)),
        };
        received += bytes.len();
        is_json = is_json.or(bytes.trim_ascii_start().first().map(|first| *first == b'{'));
        if received > if is_json == Some(true) { sse::MAX_EVENT_BYTES } else { MAX_STREAM_BYTES } {
            return Err(ModelError::passing("the provider's answer is too large"));
        }
        if is_json == Some(true) {
            json.extend_from_slice(&bytes);
            continue;
        }
        let was_finished = reading.finished;
        events.feed(&bytes, |data| read(&mut protocol, data, &mut reading))?;
        if !reading.sink.flush() {
            reading.finish(true);
            break;
        }
        if take(&mut reading.progressed) || reading.finished != was_finished {
            deadline = Instant::now() + if reading.finished { TRAILER_WAIT } else { idle };
        }
    }
    if is_json == Some(true) {
        read(&mut protocol, &json, &mut reading)?;
    } else if !reading.finished {
        // The last event may lack its blank line.
        events.feed(b"\n\n", |data| read(&mut protocol, data, &mut reading))?;
    }
    if !reading.finished {
        return Err(ModelError::passing("the answer ended before the reply did"));
    }
    Ok(Completion { opaque: protocol.opaque(), ..reading.completion })
}

fn read(protocol: &mut impl Protocol, data: &[u8], reading: &mut Reading<'_>) -> Result<(), ModelError> {
    match str::from_utf8(data.trim_ascii()) {
        Ok(json) if json.starts_with('{') => protocol.read(json, reading),
        // Anything else is a keep-alive, or the end of a stream that gave no finish reason.
        Ok(other) => {
            reading.finished |= other == "[DONE]";
            Ok(())
        }
        Err(_) => Err(ModelError::passing("the stream is not UTF-8")),
    }
}

pub async fn post(endpoint: &Endpoint<'_>, url: Url, body: impl Serialize) -> Result<Response, ModelError> {
    send(endpoint, url, move |request| request.json(&body)).await
}

pub async fn send(
    endpoint: &Endpoint<'_>,
    url: Url,
    with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Response, ModelError> {
    request(endpoint, Method::POST, url, with_body).await
}

/// Returns the response if its status is a success.
pub async fn request(
    endpoint: &Endpoint<'_>,
    method: Method,
    url: Url,
    with_body: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Response, ModelError> {
    let provider = endpoint.provider;
    let request = with_body(net::client(&url, provider.proxy.as_deref()).request(method, url));
    let request = match (provider.api, endpoint.key.map(|key| key.expose())) {
        (_, None) => request,
        (Api::Anthropic, Some(key)) => request.header("x-api-key", key),
        (Api::Gemini, Some(key)) => request.header("x-goog-api-key", key),
        (Api::Openai | Api::OpenaiResponses, Some(key)) => request.bearer_auth(key),
    };
    let version = (provider.api == Api::Anthropic).then_some("2023-06-01");
    let response =
        version.into_iter().fold(request, |request, date| request.header("anthropic-version", date)).send().await?;
    let (status, retry_after) = (response.status(), net::retry_after(response.headers()));
    if status.is_success() {
        return Ok(response);
    }
    let body = net::read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
    Err(ModelError::from_provider(Some(status.as_u16()), retry_after, &String::from_utf8_lossy(&body)))
}
