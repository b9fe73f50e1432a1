//! Shell commands that wait for an owner's word.

use std::{sync::Arc, time::Duration};

use rusqlite::{Result, params};
use serde::{Deserialize, Serialize};

use super::{Event, Outgoing, Pending, Purpose, Store, outbox, sessions, sql::Tx};
use crate::{
    config::{Config, Identity},
    message::{Destination, Millis, Seq, SessionKey, millis},
    words::Language,
};

/// A turn's request to run some commands.
#[derive(Clone)]
pub struct Petition {
    /// Negative for an API call, which has no message to be known by.
    pub turn: Seq,
    pub has_chat: bool,
    pub chat: Destination,
    pub language: Language,
    pub person: String,
    /// The chat is an owner's own, so the question can be put there.
    pub is_owners_chat: bool,
    pub agent: String,
    /// Each call's id and command.
    pub commands: Vec<(String, String)>,
    pub lifetime: Duration,
    /// For the channels' languages, and for the owners, to whom those who paired are added.
    pub config: Arc<Config>,
    /// Words the question for owners or, given `false`, the news for a chat that must wait.
    pub wording: fn(&Approval, bool, Language) -> Outgoing,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: i64,
    pub session: String,
    pub person: String,
    pub command: String,
    pub expires_at: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ruling {
    Allowed,
    Denied,
    Expired,
    Open { until: Millis },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    #[serde(alias = "allow-once")]
    Once,
    #[serde(alias = "allow-always")]
    Always,
    Deny,
}

#[derive(Debug, Serialize)]
pub struct Approvals {
    pub open: Vec<Approval>,
    pub standing: Vec<Standing>,
}

#[derive(Debug, Serialize)]
pub struct Standing {
    pub agent: String,
    pub command: String,
}

/// A request counts only while its turn does.
macro_rules! is_open {
    () => {
        "is_allowed IS NULL AND expires_at > ?1
         AND (turn < 0 OR EXISTS (SELECT 1 FROM messages WHERE seq = approvals.turn AND outcome IS NULL))"
    };
}

impl Store {
    /// Where each command stands. Owners are asked about those that are new, so this can be called again and again.
    pub fn petition(&self, petition: Petition) -> Pending<Vec<Ruling>> {
        self.insist(move |tx| {
            petition.commands.iter().map(|(call_id, command)| rule(tx, &petition, call_id, command)).collect()
        })
    }

    /// Ends a turn's wait. After this its calls count as begun.
    pub fn close_petition(&self, turn: Seq) -> Pending<()> {
        self.insist(move |tx| tx.execute("DELETE FROM approvals WHERE turn = ?", [turn]).map(drop))
    }

    /// Whether a turn was waiting for approval, in which case none of its last step's calls has begun.
    pub fn has_petition(&self, turn: Seq) -> Pending<bool> {
        self.insist(move |tx| Ok(tx.value::<bool>("SELECT 1 FROM approvals WHERE turn = ?", [turn])?.is_some()))
    }

    /// Returns the command, if the request was still open.
    pub fn decide(&self, id: i64, decision: Decision) -> Pending<Option<String>> {
        self.attempt(move |tx| {
            let sql = concat!(
                "UPDATE approvals SET is_allowed = ?3 WHERE id = ?2 AND ",
                is_open!(),
                " RETURNING agent, command"
            );
            let decided =
                tx.first(sql, params![tx.now, id, decision != Decision::Deny], |row| Ok((row.get(0)?, row.get(1)?)))?;
            let Some::<(String, String)>((agent, command)) = decided else { return Ok(None) };
            if decision == Decision::Always {
                tx.execute("INSERT OR IGNORE INTO standing_approvals VALUES (?, ?)", [&agent, &command])?;
            }
            tx.events.push(Event::ApprovalDecided);
            Ok(Some(command))
        })
    }

    pub fn approvals(&self) -> Pending<Approvals> {
        self.read(|tx| {
            let open = concat!("SELECT id, session, person, command, expires_at FROM approvals WHERE ", is_open!());
            Ok(Approvals {
                open: tx.all(open, [tx.now], |row| {
                    Ok(Approval {
                        id: row.get(0)?,
                        session: row.get(1)?,
                        person: row.get(2)?,
                        command: row.get(3)?,
                        expires_at: row.get(4)?,
                    })
                })?,
                standing: tx.all("SELECT agent, command FROM standing_approvals", [], |row| {
                    Ok(Standing { agent: row.get(0)?, command: row.get(1)? })
                })?,
            })
        })
    }

    /// For a channel that can have no owner, but may have had some before.
    pub fn forget_owner_chats(&self, channel: String) -> Pending<()> {
        self.insist(move |tx| tx.execute("DELETE FROM owner_chats WHERE channel = ?", [&channel]).map(drop))
    }

    /// Says whether the command had been allowed for good.
    pub fn revoke_approval(&self, agent: String, command: String) -> Pending<bool> {
        self.attempt(move |tx| {
            Ok(tx.execute("DELETE FROM standing_approvals WHERE agent = ? AND command = ?", [&agent, &command])? > 0)
        })
    }
}

fn rule(tx: &mut Tx<'_>, petition: &Petition, call_id: &str, command: &str) -> Result<Ruling> {
    let Petition { turn, agent, person, .. } = petition;
    let sql = "SELECT is_allowed, expires_at FROM approvals WHERE turn = ? AND call_id = ?";
    let asked = tx.first(sql, params![turn, call_id], |row| Ok((row.get(0)?, row.get::<_, Millis>(1)?)))?;
    let standing =
        tx.value::<bool>("SELECT 1 FROM standing_approvals WHERE agent = ? AND command = ?", [agent, command])?;
    Ok(match asked {
        Some((Some(false), _)) => Ruling::Denied,
        Some((Some(true), _)) => Ruling::Allowed,
        _ if standing.is_some() => Ruling::Allowed,
        // Far more time left than it was given means that the clock has gone back.
        Some((None, until)) if until <= tx.now || (until - tx.now) / 2 > millis(petition.lifetime) => Ruling::Expired,
        Some((None, until)) => Ruling::Open { until },
        None => {
            let (session, expires_at) =
                (SessionKey::of(&petition.chat).to_string(), tx.now + millis(petition.lifetime));
            let sql = "INSERT INTO approvals VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?)";
            let id = tx.insert(sql, params![turn, call_id, session, person, agent, command, expires_at])?;
            ask(tx, petition, Approval { id, session, person: person.clone(), command: command.into(), expires_at })?;
            Ruling::Open { until: expires_at }
        }
    })
}

fn ask(tx: &mut Tx<'_>, petition: &Petition, approval: Approval) -> Result<()> {
    let sql = "SELECT channel, sender, chat_id, thread_id, pairings.role IS 'owner'
               FROM owner_chats LEFT JOIN pairings USING (channel, sender)";
    let chats = tx.all(sql, [], |row| {
        let owner = Identity { channel: row.get(0)?, id: row.get(1)? };
        let is_owner_still = row.get(4)? || petition.config.owners.contains(&owner);
        let chat =
            Destination { channel: owner.channel, chat_id: row.get(2)?, thread_id: row.get(3)?, is_group: false };
        Ok(is_owner_still.then_some(chat))
    })?;
    let wording = |is_for_owner, language| (petition.wording)(&approval, is_for_owner, language);
    for chat in chats.into_iter().flatten().filter(|chat| *chat != petition.chat) {
        let language = sessions::language(tx, &SessionKey::of(&chat), petition.config.language_in(&chat.channel))?;
        outbox::enqueue(tx, &chat, &wording(true, language))?;
    }
    if petition.has_chat {
        // A block, since the chat's answer is still to come.
        let block = Outgoing { purpose: Purpose::Block, ..wording(petition.is_owners_chat, petition.language) };
        outbox::enqueue(tx, &petition.chat, &block)?;
    }
    tx.events.push(Event::ApprovalRequested(approval));
    Ok(())
}
