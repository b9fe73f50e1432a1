//! What is kept of calls to the OpenAI-compatible API.

use std::sync::Arc;

use rusqlite::params;

use super::{Line, Pending, Store, sql::Json};
use crate::message::{Message, Outcome, SessionKey};

/// Far more responses than fit any model's context.
const MAX_CHAIN: u32 = 10_000;

pub struct KeptResponse {
    pub id: String,
    pub credential: String,
    pub previous: Option<String>,
    pub lines: Vec<Line>,
}

impl Store {
    /// Records a call's outcome, as that of a message without content.
    pub fn record_api_call(&self, call: Arc<Message>, outcome: Outcome, detail: Option<String>) {
        self.tag_along(move |tx| {
            let sql = "INSERT INTO messages
                           (channel, account, chat_id, id, session, sender, received_at, outcome, detail, settled_at)
                       VALUES (?, '', ?, ?, ?, ?, ?, ?, ?, ?)";
            let (sender, session) = (&call.sender, SessionKey::of(&call.destination()));
            tx.execute(
                sql,
                params![
                    sender.channel,
                    call.chat_id,
                    call.id,
                    session,
                    sender.id,
                    call.timestamp,
                    outcome,
                    detail,
                    tx.now
                ],
            )
            .map(drop)
        });
    }

    pub fn keep_response(&self, KeptResponse { id, credential, previous, lines }: KeptResponse) -> Pending<()> {
        self.attempt(move |tx| {
            tx.execute(
                "INSERT INTO responses VALUES (?, ?, ?, ?, ?)",
                params![id, credential, previous, tx.now, Json(&lines)],
            )
            .map(drop)
        })
    }

    /// The conversation up to and including a response, as far back as it has been kept.
    pub fn conversation_of(&self, response: String, credential: String) -> Pending<Option<Vec<Line>>> {
        self.read(move |tx| {
            let sql = "WITH RECURSIVE chain (previous, lines, depth) AS (
                           SELECT previous, lines, 0 FROM responses WHERE id = ?1 AND credential = ?3
                           UNION ALL
                           SELECT earlier.previous, earlier.lines, depth + 1
                           FROM responses earlier JOIN chain ON earlier.id = chain.previous WHERE depth < ?2)
                       SELECT lines FROM chain ORDER BY depth DESC";
            let links = tx.all(sql, params![response, MAX_CHAIN, credential], |row| {
                row.get(0).map(|Json::<Vec<Line>>(lines)| lines)
            })?;
            Ok((!links.is_empty()).then(|| links.into_iter().flatten().collect()))
        })
    }
}
