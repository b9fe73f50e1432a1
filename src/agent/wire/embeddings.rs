//! Texts to vectors, for searching memory by meaning.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Endpoint, count_of, estimate, exchange};
use crate::{agent::ModelError, config::Api, net, store::Usage};

#[derive(Deserialize)]
struct Answer {
    #[serde(alias = "embeddings")]
    data: Vec<Embedding>,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(alias = "values")]
    embedding: Vec<f32>,
    #[serde(default)]
    index: usize,
}

/// One vector for each text, in order.
pub async fn embed(endpoint: &Endpoint<'_>, texts: &[&str]) -> Result<(Vec<Vec<f32>>, Usage), ModelError> {
    let (base, model) = (&endpoint.provider.base_url, endpoint.model);
    let (url, body) = if endpoint.provider.api == Api::Gemini {
        let model = model.trim_start_matches("models/");
        let request = |text| json!({"model": format!("models/{model}"), "content": {"parts": [{"text": text}]}});
        let requests: Value = texts.iter().map(request).collect();
        (net::join(base, ["models", &format!("{model}:batchEmbedContents")]), json!({"requests": requests}))
    } else {
        (net::join(base, ["embeddings"]), json!({"model": model, "input": texts}))
    };
    let Answer { mut data, usage } = exchange::json(endpoint, exchange::post(endpoint, url, body)).await?;
    if data.len() != texts.len() {
        return Err(ModelError::passing("the provider did not embed every text"));
    }
    data.sort_by_key(|embedding| embedding.index);
    let usage = match count_of(&usage["prompt_tokens"]) {
        0 => estimate(texts.iter().map(|text| text.len()).sum()),
        input_tokens => Usage { input_tokens, ..Usage::default() },
    };
    Ok((data.into_iter().map(|embedding| embedding.embedding).collect(), usage))
}
