//! Listings for the operator. They run on the reader, or on a connection of their own, and hold up no commit.

use rusqlite::{Result, params};
use serde_json::{Value, json};

use super::{Pending, Store, StoreError, series::DISORDER, sql::Json};
use crate::message::{Millis, Outcome, Seq, SessionKey};

const TABLES: [&str; 9] =
    ["messages", "sessions", "transcript", "outbox", "memories", "jobs", "responses", "usage", "canvases"];

pub struct MessageFilter {
    pub channel: Option<String>,
    pub outcome: Option<Outcome>,
    /// A session's key, or the id of a sender, a chat or a message.
    pub about: Option<String>,
}

impl Store {
    pub fn sessions(&self, prefix: String, after: String, limit: u32) -> Pending<Vec<Value>> {
        self.read(move |tx| {
            let sql = "SELECT key, updated_at AS updatedAt, input_tokens AS inputTokens, output_tokens AS outputTokens FROM sessions
                       WHERE key >= ?1 AND key < ?1 || x'ff' AND key > ?2 ORDER BY key LIMIT +?3";
            tx.objects(sql, params![prefix, after, limit])
        })
    }

    pub fn session(&self, key: SessionKey) -> Pending<Option<Value>> {
        self.read(move |tx| {
            let sql = "SELECT json_object('key', key, 'settings', json(overrides), 'updatedAt', updated_at, 'inputTokens', input_tokens,
                              'outputTokens', output_tokens, 'lines', (SELECT count(*) FROM transcript WHERE session = key))
                       FROM sessions WHERE key = ?";
            Ok(tx.value(sql, [&key])?.map(|Json(session)| session))
        })
    }

    /// The sessions whose keys contain `part`, the last active first, from before the one that `before` names.
    pub async fn recent_sessions(
        &self,
        part: String,
        before: (Millis, String),
        limit: u32,
    ) -> Result<Vec<Value>, StoreError> {
        let sql = "SELECT key, updated_at AS updatedAt, input_tokens AS inputTokens, output_tokens AS outputTokens,
                          (SELECT substr(text, 1, 200) FROM transcript WHERE session = key AND speaker = 'user'
                           ORDER BY turn DESC, seq DESC) AS lastSaid
                   FROM (SELECT key, updated_at, input_tokens, output_tokens FROM sessions
                         WHERE (?1 = '' OR instr(lower(key), lower(?1))) AND (updated_at, key) < (?2, ?3)
                         ORDER BY updated_at DESC, key DESC LIMIT +?4)";
        self.report(move |tx| tx.objects(sql, params![part, before.0, before.1, limit])).await
    }

    /// In one session, or in all.
    pub async fn search_transcript(
        &self,
        key: Option<SessionKey>,
        text: String,
        limit: u32,
    ) -> Result<Vec<Value>, StoreError> {
        let within = if key.is_some() { "session = ?1" } else { "?1 IS NULL" };
        let sql = format!(
            "SELECT session, turn, speaker, at, substr(text, max(1, instr(lower(text), lower(?2)) - 100), 300) AS text
             FROM transcript WHERE {within} AND instr(lower(transcript.text), lower(?2)) ORDER BY seq DESC LIMIT +?3"
        );
        self.report(move |tx| tx.objects(&sql, params![key, text, limit])).await
    }

    pub async fn messages(&self, filter: MessageFilter, before: Seq, limit: u32) -> Result<Vec<Value>, StoreError> {
        let sql = "SELECT seq, session, m.id, sender, body ->> '$.sender.name' AS senderName, body ->> '$.type' AS type,
                          substr(body ->> '$.content', 1, 200) AS excerpt, received_at AS receivedAt, settled_at AS settledAt,
                          outcome, detail, iif(reply IS NULL, NULL, coalesce((SELECT state FROM outbox WHERE outbox.id = m.reply), 'deleted')) AS delivery
                   FROM messages m WHERE seq < ?4 AND (?1 IS NULL OR channel = ?1) AND (?2 IS NULL OR outcome = ?2)
                   AND (?3 IS NULL OR ?3 IN (session, sender, m.id, chat_id)) ORDER BY seq DESC LIMIT +?5";
        self.report(move |tx| tx.objects(sql, params![filter.channel, filter.outcome, filter.about, before, limit]))
            .await
    }

    pub async fn outcomes(&self, since: Millis) -> Result<Vec<Value>, StoreError> {
        let sql = "SELECT channel, outcome, count(*) AS count FROM messages NOT INDEXED WHERE received_at >= ?1
                   AND seq > coalesce((SELECT seq FROM messages WHERE ?2 > 0 AND received_at < ?2 ORDER BY seq DESC), 0)
                   GROUP BY channel, outcome";
        self.report(move |tx| tx.objects(sql, [since, since.saturating_sub(DISORDER)])).await
    }

    /// The people of whom something is remembered, in order.
    pub async fn remembered_people(&self, prefix: String, limit: u32) -> Result<Vec<Value>, StoreError> {
        let sql = "SELECT person, sum(is_note) AS notes, sum(NOT is_note) AS sayings FROM memories
                   WHERE person >= ?1 AND person < ?1 || x'ff' GROUP BY person ORDER BY person LIMIT +?2";
        self.report(move |tx| tx.objects(sql, params![prefix, limit])).await
    }

    pub async fn stats(&self) -> Result<Value, StoreError> {
        self.report(|tx| {
            let count = |table| Ok((table, tx.value::<i64>(&format!("SELECT count(*) FROM {table}"), [])?));
            let bytes =
                tx.value::<i64>("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [])?;
            Ok(json!({"bytes": bytes, "rows": TABLES.into_iter().map(count).collect::<Result<Value>>()?}))
        })
        .await
    }
}
