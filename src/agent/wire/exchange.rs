//! Sends one request and feeds its answer to a protocol, under deadlines and limits.

use std::{
    mem::take,
    pin::{Pin, pin},
    time::Duration,
};

use reqwest::{Method, RequestBuilder, Response};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, Sleep, sleep, timeout};
use url::Url;

use super::{Completion, Endpoint, MAX_CALLS, Prompt, Protocol, Reading, Sink, gemini, sse};
use crate::{agent::ModelError, config::Api, net};

/// How long to wait, once the reply is complete, for its usage and for the end that frees the connection.
const TRAILER_WAIT: Duration = Duration::from_secs(1);
const MAX_ERROR_BYTES: usize = 16 << 10;
const MAX_JSON_BYTES: usize = 16 << 20;
/// Bounds whatever a protocol gathers. The longest real replies are a few hundred thousand small events.
const MAX_STREAM_BYTES: usize = 128 << 20;

fn silence() -> ModelError {
    ModelError::passing("the provider sent nothing within agent.idle_timeout")
}

pub async fn run<P: Protocol>(
    endpoint: &Endpoint<'_>,
    prompt: &Prompt<'_>,
    sink: &mut dyn Sink,
) -> Result<Completion, ModelError> {
    // One timer serves the whole call: putting it off is much cheaper than setting another for each read.
    let mut patience = pin!(sleep(endpoint.idle));
    let response = tokio::select! {
        biased;
        response = post(endpoint, P::url(endpoint), P::body(endpoint, prompt)) => response?,
        () = &mut patience => return Err(silence()),
    };
    receive::<P>(response, patience, endpoint.idle, sink).await
}

pub async fn receive<P: Protocol>(
    mut response: Response,
    mut patience: Pin<&mut Sleep>,
    idle: Duration,
    sink: &mut dyn Sink,
) -> Result<Completion, ModelError> {
    let mut reading = Reading { sink, completion: Completion::default(), progressed: false, finished: false };
    let (mut protocol, mut events, mut received) = (P::default(), sse::Events::default(), 0);
    // Some servers answer in plain JSON whatever they were asked, and whatever their headers say.
    let (mut is_json, mut json) = (None, Vec::new());
    loop {
        let chunk = tokio::select! {
            biased;
            chunk = response.chunk() => chunk.map_err(ModelError::from),
            () = &mut patience => Err(silence()),
        };
        let bytes = match chunk {
            Ok(Some(bytes)) => bytes,
            Err(error) if !reading.finished => return Err(error),
            _ => break,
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
        if !reading.sink.flush() || reading.completion.calls.len() > MAX_CALLS {
            reading.finish(true);
            break;
        }
        if take(&mut reading.progressed) || reading.finished != was_finished {
            patience.as_mut().reset(Instant::now() + if reading.finished { TRAILER_WAIT } else { idle });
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

pub async fn in_time<T>(limit: Duration, work: impl Future<Output = Result<T, ModelError>>) -> Result<T, ModelError> {
    let late = |_| ModelError::passing(format!("there was no answer within {}", humantime::format_duration(limit)));
    timeout(limit, work).await.map_err(late)?
}

/// The whole answer of a route that does not stream.
pub async fn json<T: DeserializeOwned>(
    endpoint: &Endpoint<'_>,
    sending: impl Future<Output = Result<Response, ModelError>>,
) -> Result<T, ModelError> {
    let work = async { Ok(serde_json::from_slice(&net::read_body(sending.await?, MAX_JSON_BYTES).await?)?) };
    in_time(endpoint.idle, work).await
}

pub async fn post(endpoint: &Endpoint<'_>, url: Url, body: impl Serialize) -> Result<Response, ModelError> {
    request(endpoint, Method::POST, url, move |request| request.json(&body)).await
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
    if response.status().is_success() { Ok(response) } else { Err(refusal(response).await) }
}

async fn refusal(response: Response) -> ModelError {
    let (status, headers) = (response.status().as_u16(), response.headers());
    let millis = headers.get("retry-after-ms").and_then(|millis| millis.to_str().ok()?.parse().ok());
    let pause = millis.map(Duration::from_millis).or_else(|| net::retry_after(headers));
    let body = net::read_body(response, MAX_ERROR_BYTES).await.unwrap_or_default();
    let body = String::from_utf8_lossy(&body);
    let pause = pause.or_else(|| gemini::retry_delay(&body)).map(|pause| pause.min(net::LONGEST_PAUSE));
    ModelError::from_provider(Some(status), pause, &body)
}
