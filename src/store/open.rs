//! Opening the database. One that is damaged, or that a newer version wrote, is refused and left as it is.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, config::DbConfig};
use rusqlite_migration::Migrations;

use super::{
    LOCK_TIMEOUT, MIGRATIONS, Store, Threads,
    aside::Asides,
    health::{self, Health},
    prune::WaryClock,
    wal,
    writer::Writer,
};
use crate::message::{self, Millis};

impl Store {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        // SQLite puts its other files beside what a link leads to.
        let real = crate::config::real_path(path);
        let explained = |error: anyhow::Error| {
            let why = error.chain().find_map(|cause| cause.downcast_ref()).map(|cause| health::explain(cause, &real));
            why.map_or(error, anyhow::Error::msg)
        };
        let threads = start(&real, path.with_file_name("backups")).map_err(explained);
        Ok(Self(Arc::new(threads.with_context(|| format!("cannot open the database {}", path.display()))?)))
    }
}

fn start(path: &Path, backups: PathBuf) -> anyhow::Result<Threads> {
    let (connection, health) = (connect(path)?, Arc::new(Health::new(path.into())));
    let now = message::now();
    let newest = newest_row(&connection)?.unwrap_or(now);
    let ahead = Duration::from_secs(((newest - now) / 1000).try_into().unwrap_or(0));
    if ahead > Duration::from_secs(60) {
        tracing::warn!("the clock is {} behind the newest message; check the date", humantime::format_duration(ahead));
    }
    let reader = read_only(path)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    Ok(Threads {
        writer: Writer::start(connection, health.clone())?,
        reader: Writer::start(reader, health.clone())?,
        asides: Arc::new(Asides::default()),
        backups,
        health,
        clock: Mutex::new(WaryClock::new(newest, now, Instant::now())),
        signs: Mutex::default(),
    })
}

pub(super) fn read_only(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

fn connect(path: &Path) -> anyhow::Result<Connection> {
    // SQLite would fall back to reading, and get over a damaged log by dropping it.
    if let Some(why) = health::barrier(path).or_else(|| wal::damage(path).map(health::damaged)) {
        bail!(why);
    }
    let mut connection = Connection::open(path)?;
    // Closing after a refusal must not copy the log of a crashed gateway into the database.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wal::size(path) > 0)?;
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
         PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY;",
    )?;
    connection.pragma_update(None, "journal_size_limit", wal::USUAL_BYTES.cast_signed())?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    Ok(connection)
}

/// When the last message or reply was written.
fn newest_row(connection: &Connection) -> rusqlite::Result<Option<Millis>> {
    let sql = "SELECT max(column1) FROM (VALUES ((SELECT received_at FROM messages ORDER BY seq DESC)),
                                                ((SELECT created_at FROM outbox ORDER BY id DESC)))";
    connection.query_row(sql, [], |row| row.get(0))
}
