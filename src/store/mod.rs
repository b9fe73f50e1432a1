//! All the SQL, behind operations named for the domain.
//!
//! An operation is queued when it is called, runs in that order, and resolves once it is on disk.
//! What others must act on is announced to the [`Listener`] in the same order, so that no caller can
//! store something and then die before passing it on.

mod inbox;
mod outbox;
mod pairing;
mod prune;
mod sessions;
mod sql;
#[cfg(test)]
mod tests;
mod writer;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, bail};
pub use inbox::{Accepted, Admission, Batch, Inbound};
pub use outbox::{Entry, EntryState, Outgoing, Progress, Purpose};
pub use pairing::{Paired, Pairings};
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};
pub use sessions::{Line, Overrides, SessionState, Settled, Settlement, Speaker, Usage};
pub use writer::{Pending, StoreError};

use crate::message::{Destination, Outcome, Seq};

const MIGRATIONS: &[M<'_>] = &[M::up(include_str!("migrations/1.sql"))];
/// How long another program may hold the database's lock before that counts as a fault.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// Something that has just been committed.
#[derive(Debug)]
pub enum Event {
    Accepted(Accepted),
    Queued(Box<Entry>),
    /// A turn was cancelled: no more of its output may be sent.
    Withdrawn {
        to: Destination,
        turn: Seq,
    },
    /// A message has its outcome. `reply` is the key of the outbox entry that tells the sender.
    Settled {
        to: Arc<Destination>,
        id: String,
        outcome: Outcome,
        reply: Option<String>,
    },
}

/// Called on the store's thread, so it must only pass the event on.
pub type Listener = Box<dyn Fn(Event) + Send + Sync>;

#[derive(Clone)]
pub struct Store(Arc<writer::Writer>);

impl Store {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let connection = connect(path).with_context(|| format!("cannot open the database {}", path.display()))?;
        Ok(Self(Arc::new(writer::Writer::start(connection)?)))
    }
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize > MIGRATIONS.len() {
        bail!(
            "it was written by a newer Clawpost (format {version}; this one reads up to {}); upgrade Clawpost",
            MIGRATIONS.len()
        );
    }
    // `fullfsync` matters on macOS, where a plain fsync stops at the drive's cache.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216;",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    Ok(connection)
}
