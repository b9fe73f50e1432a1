use actix_web::{HttpResponse, ResponseError, http::StatusCode};
use serde_json::{Value, json};

use crate::{
    actors::api::Failure,
    agent::{ModelError, TurnError},
};

/// An error in OpenAI's shape.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    status: StatusCode,
    pub code: &'static str,
    pub message: String,
    param: Option<&'static str>,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string(), param: None }
    }

    pub fn invalid(param: &'static str, message: impl ToString) -> Self {
        Self { param: Some(param), ..Self::new(StatusCode::BAD_REQUEST, "invalid_value", message) }
    }

    pub fn upstream(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "server_error", message)
    }

    pub fn object(&self) -> Value {
        let kind = match self.status.as_u16() {
            429 => "rate_limit_error",
            ..500 => "invalid_request_error",
            _ => "server_error",
        };
        json!({"message": self.message, "type": kind, "code": self.code, "param": self.param})
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        // The gateway has retried already, and a client that did so by itself could repeat a tool's effects.
        let may_retry = if self.code == "overloaded" { "true" } else { "false" };
        HttpResponse::build(self.status)
            .insert_header(("x-should-retry", may_retry))
            .json(json!({"error": self.object()}))
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        let (status, code) = match &failure {
            Failure::Overloaded => (StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Failure::Turn(TurnError::Store(_)) => (StatusCode::SERVICE_UNAVAILABLE, "server_error"),
            Failure::Turn(TurnError::PersonBudget | TurnError::GatewayBudget) => {
                (StatusCode::TOO_MANY_REQUESTS, "insufficient_quota")
            }
            Failure::Turn(TurnError::Model(ModelError::RateLimited { .. })) => {
                (StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded")
            }
            Failure::Turn(TurnError::Model(ModelError::ContextOverflow(_))) => {
                (StatusCode::BAD_REQUEST, "context_length_exceeded")
            }
            Failure::Turn(TurnError::OutOfTime) => (StatusCode::GATEWAY_TIMEOUT, "server_error"),
            Failure::Turn(_) => (StatusCode::BAD_GATEWAY, "server_error"),
        };
        Self::new(status, code, failure)
    }
}
