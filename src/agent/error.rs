use std::time::Duration;

/// A failed model call, classed by what to do about it. The details are for the operator, never for a chat.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("rate limited: {detail}")]
    RateLimited { retry_after: Option<Duration>, detail: String },
    /// An outage, a broken stream or an empty reply: the same request may work next time.
    #[error("{detail}")]
    Passing { retry_after: Option<Duration>, detail: String },
    #[error("the key was refused: {0}")]
    KeyRefused(String),
    #[error("the request is too long for the model: {0}")]
    ContextOverflow(String),
    #[error("the request was refused: {0}")]
    Rejected(String),
    #[error("the model's provider is not configured")]
    UnknownModel,
    #[error("the turn ran past agent.turn_timeout")]
    OutOfTime,
}

impl ModelError {
    pub fn passing(detail: impl Into<String>) -> Self {
        Self::Passing { retry_after: None, detail: detail.into() }
    }

    /// Classes a provider's complaint. `status` is `None` for one that came inside a 200.
    pub fn from_provider(status: Option<u16>, retry_after: Option<Duration>, detail: String) -> Self {
        const OVERFLOW: &[&str] = &[
            "context length",
            "context_length",
            "context size",
            "context window",
            "prompt is too long",
            "maximum prompt length",
            "exceeds the maximum number of tokens",
            "reduce the length",
            "range of input length",
        ];
        let lower = detail.to_lowercase();
        let overflows = OVERFLOW.iter().any(|phrase| lower.contains(phrase));
        match status {
            Some(401..=403) => Self::KeyRefused(detail),
            Some(429) if lower.contains("insufficient_quota") => Self::KeyRefused(detail),
            Some(429) => Self::RateLimited { retry_after, detail },
            Some(413) => Self::ContextOverflow(detail),
            _ if overflows => Self::ContextOverflow(detail),
            None | Some(408 | 409 | 500..) => Self::Passing { retry_after, detail },
            Some(_) => Self::Rejected(detail),
        }
    }
}

impl From<reqwest::Error> for ModelError {
    fn from(error: reqwest::Error) -> Self {
        Self::passing(crate::net::describe(error))
    }
}
