//! The model's side of a turn: the prompt, the call, its deadlines and its retries. It knows no platform.

mod echo;
mod error;
mod history;
mod openai;
mod prompt;
mod reasoning;
mod sse;

use std::{sync::Arc, time::Duration};

pub use error::ModelError;
pub use history::History;
pub use prompt::user_text;
use tokio::time::{Instant, sleep, timeout_at};

use self::reasoning::ReasoningFilter;
use crate::{
    config::{Api, Config, ECHO, Thinking},
    net::Backoff,
    store::{Line, Usage},
};

const MAX_RETRIES: usize = 3;
/// A reply is cut off here, whatever the provider would go on to send.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// What the model is asked.
pub struct Request {
    /// `provider/model`.
    pub model: String,
    pub thinking: Thinking,
    pub history: Vec<Line>,
    /// The turn's own messages, which are never left out.
    pub input: Vec<Line>,
}

/// Whoever is waiting for the answer.
pub trait Observer {
    /// More of the answer, once for each read from the network. It holds no reasoning.
    fn text(&mut self, text: &str);

    /// The text so far is void.
    fn restart(&mut self);

    /// Tokens were spent, whether or not the call succeeded.
    fn spent(&mut self, usage: Usage);

    /// What the person has added since, asked before each call.
    async fn steering(&mut self) -> Option<Line>;
}

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub text: String,
    /// The model was stopped before it had finished.
    pub is_cut_off: bool,
}

pub async fn answer(
    config: Arc<Config>,
    mut request: Request,
    observer: &mut impl Observer,
) -> Result<Answer, ModelError> {
    let deadline = Instant::now() + config.agent.turn_timeout.0;
    let mut backoff = Backoff::new(config.agent.retry_delay.0);
    let (mut retries, mut reductions) = (0, 0);
    loop {
        request.input.extend(observer.steering().await);
        let attempt = timeout_at(deadline, call(&config, &request, retries, observer));
        let error = match attempt.await.unwrap_or(Err(ModelError::OutOfTime)) {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        tracing::warn!(model = request.model, %error, "a model call failed");
        observer.restart();
        let pause = match &error {
            ModelError::ContextOverflow(_) if !request.history.is_empty() => {
                reductions += 1;
                history::shrink(&mut request.history, reductions == MAX_RETRIES);
                Duration::ZERO
            }
            ModelError::RateLimited { retry_after, .. } | ModelError::Passing { retry_after, .. }
                if retries < MAX_RETRIES =>
            {
                retries += 1;
                retry_after.unwrap_or_else(|| backoff.pause())
            }
            _ => return Err(error),
        };
        if Instant::now() + pause >= deadline {
            return Err(error);
        }
        sleep(pause).await;
    }
}

async fn call(
    config: &Config,
    request: &Request,
    retries: usize,
    observer: &mut impl Observer,
) -> Result<Answer, ModelError> {
    let mut sink = Sink { filter: ReasoningFilter::default(), shown: 0, usage: Usage::default(), observer };
    let is_cut_off = if request.model == ECHO {
        sink.write(&echo::reply(&request.input));
        false
    } else {
        let (name, model) = request.model.split_once('/').unwrap_or_default();
        let provider = config.providers.get(name).ok_or(ModelError::UnknownModel)?;
        let key = provider.api_keys.iter().cycle().nth(retries);
        let messages = prompt::messages(config, request);
        let call = openai::Call { provider, key, model, thinking: request.thinking, idle: config.agent.idle_timeout.0 };
        let result = match provider.api {
            Api::Openai => call.complete(&messages, &mut sink).await,
        };
        sink.observer.spent(sink.usage);
        result?
    };
    sink.filter.finish();
    sink.show();
    match sink.filter.into_text() {
        text if text.trim().is_empty() => Err(ModelError::passing("the reply was empty")),
        text => Ok(Answer { text, is_cut_off }),
    }
}

/// Where a protocol puts what it reads.
struct Sink<'a, O> {
    filter: ReasoningFilter,
    /// How much of the filtered text the observer has.
    shown: usize,
    usage: Usage,
    observer: &'a mut O,
}

impl<O: Observer> Sink<'_, O> {
    fn write(&mut self, text: &str) {
        self.filter.push(text);
    }

    fn is_full(&self) -> bool {
        self.filter.text().len() > MAX_REPLY_BYTES
    }

    /// Passes on what has been written since the last time.
    fn show(&mut self) {
        if self.filter.take_retraction() && std::mem::take(&mut self.shown) > 0 {
            self.observer.restart();
        }
        let text = self.filter.text();
        if let Some(new) = text.get(self.shown..).filter(|new| !new.is_empty()) {
            self.observer.text(new);
            self.shown = text.len();
        }
    }
}
