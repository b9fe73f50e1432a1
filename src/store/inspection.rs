//! A look at a database from outside, whether or not a gateway has it open.

use std::path::Path;

use anyhow::{anyhow, bail};
use rusqlite::{Connection, OpenFlags, Result};

use super::{LOCK_TIMEOUT, MIGRATIONS, beside, wal};
use crate::{config::real_path, message::Role};

pub struct Inspection {
    pub format: usize,
    /// What SQLite finds wrong with its structure.
    pub damage: Vec<String>,
    pub has_paired_owner: bool,
}

impl Inspection {
    pub const NEWEST_FORMAT: usize = MIGRATIONS.len();

    /// Neither migrates the database nor leaves a file beside it.
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        let path = real_path(path);
        if let Some(how) = wal::damage(&path) {
            bail!(how);
        }
        let mut url = url::Url::from_file_path(&path).map_err(|()| anyhow!("its path is not absolute"))?;
        // Even a reader would make the log, and without a log the file is the whole database.
        if !beside(&path, "-wal").exists() {
            url.set_query(Some("immutable=1"));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(url.as_str(), flags)?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
        let damage = damage(&connection)?;
        let has_paired_owner = damage.is_empty()
            && (1..=Self::NEWEST_FORMAT).contains(&format)
            && connection.prepare("SELECT 1 FROM pairings WHERE role = ?")?.exists([Role::Owner])?;
        Ok(Self { format, damage, has_paired_owner })
    }
}

pub(super) fn damage(connection: &Connection) -> Result<Vec<String>> {
    let mut statement = connection.prepare("SELECT * FROM pragma_quick_check WHERE quick_check != 'ok'")?;
    statement.query_map([], |row| row.get(0))?.collect()
}
