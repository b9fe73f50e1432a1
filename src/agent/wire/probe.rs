//! Questions to a provider from outside any turn, for setting it up and checking it.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::{Endpoint, Prompt, Sink, complete, exchange, list_of};
use crate::{
    agent::ModelError,
    config::{Provider, Secret},
    net,
    store::Usage,
};

/// A local server may have to load the model first.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(90);
const LIST_TIMEOUT: Duration = Duration::from_secs(15);

/// Has no room once the reply has begun.
struct FirstWord(bool);

impl Sink for FirstWord {
    fn write(&mut self, text: &str) {
        self.0 |= !text.is_empty();
    }

    fn flush(&mut self) -> bool {
        !self.0
    }

    fn count(&mut self, _: Usage) {}
}

/// Asks the model for one word. Unlike a listing, this also shows a wrong model and an account without credit.
pub async fn ask(provider: &Provider, key: Option<&Secret>, model: &str) -> Result<(), ModelError> {
    let prompt = Prompt::single("Answer with one word.", "Say OK.", Vec::new());
    let endpoint = Endpoint { provider, key, model, idle: 2 * ANSWER_TIMEOUT };
    exchange::in_time(ANSWER_TIMEOUT, complete(&endpoint, &prompt, &mut FirstWord(false))).await.map(drop)
}

/// The models that an OpenAI-compatible server has.
pub async fn models(provider: &Provider) -> Result<Vec<String>, ModelError> {
    let endpoint = Endpoint { provider, key: provider.api_keys.first(), model: "", idle: LIST_TIMEOUT };
    let asking =
        exchange::request(&endpoint, Method::GET, net::join(&provider.base_url, ["models"]), |request| request);
    let listing: Value = exchange::json(&endpoint, asking).await?;
    Ok(list_of(&listing["data"]).iter().filter_map(|model| model["id"].as_str().map(Into::into)).collect())
}
