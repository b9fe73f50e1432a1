use std::time::Duration;

use crate::net;

/// A failed call to a platform, classed by what to do about it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub kind: FaultKind,
    /// For the operator. It holds no secret.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// Nothing happened; try again after a pause.
    Transient,
    /// Try again after this long.
    Throttled(Duration),
    /// The request went out and no answer came, so it may have taken effect.
    Unanswered,
    /// The account's credentials were rejected.
    Unauthorized,
    /// Send the same as plain text.
    BadMarkup,
    /// Send the same in smaller parts.
    TooLong,
    /// The message to edit no longer exists.
    Gone,
    Permanent,
}

impl FaultKind {
    pub fn because(self, detail: impl Into<String>) -> Fault {
        Fault { kind: self, detail: detail.into() }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { FaultKind::Transient } else { FaultKind::Unanswered };
        kind.because(net::describe(error))
    }
}
