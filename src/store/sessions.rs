//! A session's settings and transcript, and the commit that ends a turn.

use std::{ops::AddAssign, sync::Arc};

use rusqlite::{Result, Row, params};
use serde::{Deserialize, Serialize};

use super::{
    Accepted, Event, Outgoing, Pending, Store, outbox,
    sql::{Json, Tx},
};
use crate::{
    config::{Mode, Policy, Thinking},
    message::{Destination, Millis, Outcome, Seq, SessionKey},
};

/// What a session's commands have changed from the configuration.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub model: Option<String>,
    pub thinking: Option<Thinking>,
    pub policy: Option<Policy>,
    pub mode: Option<Mode>,
}

/// One entry of a transcript.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub speaker: Speaker,
    pub text: Arc<str>,
    pub at: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    User,
    Assistant,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub input_tokens: i64,
    pub output_tokens: i64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
    }
}

/// All that a session needs to carry on.
#[derive(Debug, Default)]
pub struct SessionState {
    pub overrides: Overrides,
    pub usage: Usage,
    pub history: Vec<Line>,
    /// Its messages that have no outcome yet, oldest first.
    pub open: Vec<Accepted>,
    /// The turn that had already sent part of its reply when it was cut off.
    pub half_sent: Option<Seq>,
    /// Messages up to this one are accounted for.
    pub up_to: Seq,
}

/// One message's outcome.
#[derive(Debug)]
pub struct Settled {
    pub message: Accepted,
    pub outcome: Outcome,
    pub detail: Option<String>,
    pub turn: Option<Seq>,
}

/// Changes to one session that reach the disk together or not at all.
#[derive(Debug, Default)]
pub struct Settlement {
    pub outcomes: Vec<Settled>,
    /// A cancelled turn, whose unsent output is dropped.
    pub withdrawn: Option<Seq>,
    /// Starts the context afresh. The transcript is kept.
    pub reset: bool,
    pub transcript: Vec<Line>,
    pub usage: Usage,
    pub overrides: Option<Overrides>,
    pub outgoing: Option<Outgoing>,
}

impl Store {
    /// Loads a session with the newest `history_bytes` or so of its context.
    pub fn load_session(&self, key: SessionKey, history_bytes: usize) -> Pending<SessionState> {
        self.insist(move |tx| {
            let sql = "SELECT settings, input_tokens, output_tokens FROM sessions WHERE key = ?";
            let row = tx.first(sql, [&key], |row| {
                Ok((row.get::<_, Json<_>>(0)?.0, Usage { input_tokens: row.get(1)?, output_tokens: row.get(2)? }))
            })?;
            let (overrides, usage) = row.unwrap_or_default();
            let half_sent = "SELECT seq FROM messages WHERE session = ? AND outcome IS NULL AND has_blocks";
            Ok(SessionState {
                overrides,
                usage,
                history: context(tx, &key, history_bytes)?,
                open: open_messages(tx, &key)?,
                half_sent: tx.value(half_sent, [&key])?,
                up_to: tx.value("SELECT max(seq) FROM messages", [])?.unwrap_or(0),
            })
        })
    }

    /// The newest `bytes` or so of what has been said since the last reset.
    pub fn history(&self, key: SessionKey, bytes: usize) -> Pending<Vec<Line>> {
        self.attempt(move |tx| context(tx, &key, bytes))
    }

    pub fn settle(&self, to: Arc<Destination>, settlement: Settlement) -> Pending<()> {
        let key = SessionKey::of(&to);
        self.insist(move |tx| settle(tx, &key, &to, &settlement))
    }

    /// Fails a session's oldest open message, which is the likeliest reason why the session keeps dying.
    pub fn fail_oldest(&self, to: Arc<Destination>, detail: &'static str, notice: &'static str) -> Pending<()> {
        let key = SessionKey::of(&to);
        self.insist(move |tx| {
            let Some(message) = open_messages(tx, &key)?.into_iter().next() else { return Ok(()) };
            let (turn, reply_to) = (Some(message.seq), vec![message.message.id.clone()]);
            let settlement = Settlement {
                outgoing: Some(Outgoing { text: notice.into(), purpose: super::Purpose::Reply, turn, reply_to }),
                outcomes: vec![Settled { message, outcome: Outcome::Failed, detail: Some(detail.into()), turn }],
                ..Settlement::default()
            };
            settle(tx, &key, &to, &settlement)
        })
    }
}

fn open_messages(tx: &Tx<'_>, key: &SessionKey) -> Result<Vec<Accepted>> {
    tx.all("SELECT seq, role, body FROM messages WHERE session = ? AND outcome IS NULL ORDER BY seq", [key], |row| {
        Ok(Accepted { seq: row.get(0)?, role: row.get(1)?, message: row.get::<_, Json<_>>(2)?.0 })
    })
}

fn context(tx: &Tx<'_>, key: &SessionKey, bytes: usize) -> Result<Vec<Line>> {
    let sql = "SELECT speaker, text, at FROM transcript
               WHERE session = ?1 AND seq > (SELECT context_after FROM sessions WHERE key = ?1) ORDER BY seq DESC";
    let mut taken = 0;
    let mut lines = tx.until(sql, [key], |row: &Row<'_>| {
        if taken > bytes {
            return Ok(None);
        }
        let line = Line { speaker: row.get(0)?, text: row.get(1)?, at: row.get(2)? };
        taken += line.text.len();
        Ok(Some(line))
    })?;
    lines.reverse();
    Ok(lines)
}

fn settle(tx: &mut Tx<'_>, key: &SessionKey, to: &Arc<Destination>, settlement: &Settlement) -> Result<()> {
    let Settlement { outcomes, withdrawn, reset, transcript, usage, overrides, outgoing } = settlement;
    tx.execute(
        "INSERT INTO sessions (key, input_tokens, output_tokens, updated_at) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET input_tokens = input_tokens + ?2, output_tokens = output_tokens + ?3, updated_at = ?4",
        params![key, usage.input_tokens, usage.output_tokens, tx.now],
    )?;
    if let Some(overrides) = overrides {
        tx.execute("UPDATE sessions SET settings = ? WHERE key = ?", params![Json(overrides), key])?;
    }
    if *reset {
        let sql = "UPDATE sessions SET context_after = (SELECT coalesce(max(seq), 0) FROM transcript) WHERE key = ?";
        tx.execute(sql, [key])?;
    }
    for line in transcript {
        let sql = "INSERT INTO transcript (session, speaker, text, at) VALUES (?, ?, ?, ?)";
        tx.execute(sql, params![key, line.speaker, line.text, line.at])?;
    }
    if let Some(turn) = withdrawn {
        outbox::withdraw(tx, to, *turn)?;
    }
    let reply = outgoing.as_ref().map(|outgoing| outbox::enqueue(tx, to, outgoing)).transpose()?;
    for Settled { message, outcome, detail, turn } in outcomes {
        // What people say among themselves is not kept.
        let keep = *outcome != Outcome::Silent || message.message.is_addressed();
        tx.execute(
            "UPDATE messages SET outcome = ?, detail = ?, turn = ?, settled_at = ?, body = iif(?, body, NULL)
             WHERE seq = ? AND outcome IS NULL",
            params![outcome, detail, turn, tx.now, keep, message.seq],
        )?;
        let id = message.message.id.clone();
        tx.events.push(Event::Settled { to: to.clone(), id, outcome: *outcome, reply: reply.clone() });
    }
    Ok(())
}
