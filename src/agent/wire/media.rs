//! The calls that serve attachments: describing a picture, and OpenAI's routes for sound.

use bytes::Bytes;
use reqwest::{
    Method, Response,
    multipart::{Form, Part},
};
use serde_json::{Value, json};

use super::{Endpoint, Image, Prompt, Sink, count_of, estimate, exchange};
use crate::{agent::ModelError, config::VoiceService, net, store::Usage};

const MAX_ANSWER_BYTES: usize = 4 << 20;

pub struct Sound {
    pub bytes: Bytes,
    pub extension: &'static str,
    pub mime_type: &'static str,
}

impl Sink for (String, Usage) {
    fn write(&mut self, text: &str) {
        self.0 += text;
    }

    fn flush(&mut self) -> bool {
        self.0.len() <= MAX_ANSWER_BYTES
    }

    fn count(&mut self, usage: Usage) {
        self.1 = usage;
    }
}

pub async fn describe(endpoint: &Endpoint<'_>, request: &str, image: &Image) -> Result<(String, Usage), ModelError> {
    let mut answer = <(String, Usage)>::default();
    super::complete(endpoint, &Prompt::single("", request, vec![image]), &mut answer).await?;
    Ok(answer)
}

pub async fn transcribe(
    endpoint: &Endpoint<'_>,
    sound: &Sound,
    service: &VoiceService,
) -> Result<(String, Usage), ModelError> {
    // Servers go by the name's ending.
    let file = Part::stream(sound.bytes.clone()).file_name(format!("sound.{}", sound.extension));
    let form = Form::new().text("model", endpoint.model.to_owned()).part("file", file.mime_str(sound.mime_type)?);
    let form = service.language.clone().into_iter().fold(form, |form, language| form.text("language", language));
    let url = net::join(&endpoint.provider.base_url, ["audio", "transcriptions"]);
    let sending = exchange::request(endpoint, Method::POST, url, |request| request.multipart(form));
    let answer: Value = exchange::json(endpoint, sending).await?;
    let [input_tokens, output_tokens] = ["input_tokens", "output_tokens"].map(|name| count_of(&answer["usage"][name]));
    let text = answer["text"].as_str().ok_or_else(|| ModelError::in_stream(&answer["error"]))?;
    Ok((text.into(), Usage { input_tokens, output_tokens, ..Usage::default() }))
}

/// The response's body is the sound.
pub async fn speak(
    endpoint: &Endpoint<'_>,
    text: &str,
    service: &VoiceService,
) -> Result<(Response, Usage), ModelError> {
    let (voice, format) = (service.voice.as_deref().unwrap_or("alloy"), service.format.as_deref().unwrap_or("opus"));
    let body = json!({"model": endpoint.model, "input": text, "voice": voice, "response_format": format});
    let sending = exchange::post(endpoint, net::join(&endpoint.provider.base_url, ["audio", "speech"]), body);
    Ok((exchange::in_time(endpoint.idle, sending).await?, estimate(text.len())))
}
