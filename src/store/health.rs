//! Whether the database can be written and, if it cannot, what the operator should do about it.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rusqlite::{Error, ErrorCode, ffi};
use rustix::{
    fs::{Access, StatVfsMountFlags, access, statvfs},
    io::Errno,
    process::{Resource, getrlimit},
};

use super::beside;
use crate::process::descriptors;

/// A nearly full disk takes one commit and refuses the next, which must not flood the log.
const TELL_EVERY: Duration = Duration::from_secs(60);
const NEARLY_FULL_BYTES: u64 = 1 << 20;
const FULL: &str = "the disk is full; free some space";

pub struct Health {
    pub database: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    fault: Option<String>,
    /// Writing on could spread the damage, and would acknowledge messages that a restored backup does not have.
    is_damaged: bool,
    /// The log has the present fault.
    is_told: bool,
    told_at: Option<Instant>,
}

impl Health {
    pub fn new(database: PathBuf) -> Self {
        Self { database, state: Mutex::default() }
    }

    pub fn fault(&self) -> Option<String> {
        self.state.lock().fault.clone()
    }

    /// The fault that lasts until a restart.
    pub fn damage(&self) -> Option<String> {
        let state = self.state.lock();
        state.fault.as_ref().filter(|_| state.is_damaged).cloned()
    }

    /// Returns the error's explanation. A read that fails counts against the store only if it has met damage.
    pub fn failed(&self, error: &Error, was_writing: bool) -> String {
        let why = explain(error, &self.database);
        let mut state = self.state.lock();
        if !state.is_damaged && (was_writing || is_damage(error)) {
            (state.fault, state.is_damaged) = (Some(why.clone()), is_damage(error));
            if state.is_damaged || (!state.is_told && state.told_at.is_none_or(|at| at.elapsed() >= TELL_EVERY)) {
                (state.is_told, state.told_at) = (true, Some(Instant::now()));
                tracing::error!("the store cannot be written, so no message is accepted: {why}");
            }
        }
        why
    }

    pub fn recovered(&self) {
        let mut state = self.state.lock();
        if !state.is_damaged {
            state.fault = None;
            if std::mem::take(&mut state.is_told) {
                tracing::info!("the store can be written again");
            }
        }
    }
}

/// The disk or the database is at fault, rather than the statement that met it.
pub fn is_environmental(error: &Error) -> bool {
    use ErrorCode::*;
    is_damage(error)
        || matches!(
            error.sqlite_error_code(),
            Some(
                DiskFull
                    | SystemIoFailure
                    | ReadOnly
                    | CannotOpen
                    | DatabaseBusy
                    | FileLockingProtocolFailed
                    | OutOfMemory
                    | PermissionDenied
            )
        )
}

fn is_damage(error: &Error) -> bool {
    // FTS5 says this of a term that its index lacks, which is no reason to stop everything else.
    error.sqlite_extended_error_code() != Some(ffi::SQLITE_CORRUPT_VTAB)
        && matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

pub fn damaged(how: impl std::fmt::Display) -> String {
    format!(
        "the database is damaged ({how}) and is left as it is. With the gateway stopped, move clawpost.db and its -wal \
         and -shm away, and put a copy from backups/ in its place"
    )
}

/// SQLite words most of the system's refusals alike, so this looks for the cause.
pub fn explain(error: &Error, database: &Path) -> String {
    match error.sqlite_error_code() {
        _ if is_damage(error) => damaged(error),
        Some(ErrorCode::DatabaseBusy) => "another program holds the database's lock; close it".into(),
        Some(ErrorCode::DiskFull) => FULL.into(),
        _ if !is_environmental(error) => error.to_string(),
        _ => barrier(database).or_else(|| shortage(database)).unwrap_or_else(|| error.to_string()),
    }
}

/// What keeps this process from writing the database at all.
pub fn barrier(database: &Path) -> Option<String> {
    if statvfs(database).is_ok_and(|disk| disk.f_flag.contains(StatVfsMountFlags::RDONLY)) {
        return Some("the disk is mounted read-only; mount it for writing, or set CLAWPOST_HOME to another".into());
    }
    let is_shut = |path: &Path| matches!(access(path, Access::WRITE_OK), Err(Errno::ACCESS | Errno::PERM));
    let file = ["", "-wal", "-shm"].map(|suffix| beside(database, suffix)).into_iter().find(|file| is_shut(file));
    let name = file.as_deref().and_then(Path::file_name).and_then(|name| name.to_str());
    let name = name.or(database.parent().is_some_and(is_shut).then_some("the home folder"))?;
    Some(format!("this user may not write {name}; run as its owner, or change that with chown or chmod"))
}

fn shortage(database: &Path) -> Option<String> {
    let is_full = statvfs(database).is_ok_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) < NEARLY_FULL_BYTES || (disk.f_files > 0 && disk.f_favail == 0)
    });
    if is_full {
        Some(FULL.into())
    } else if descriptors::are_used_up() {
        Some("no file descriptor is left; raise `ulimit -n`".into())
    } else {
        let most = getrlimit(Resource::Fsize).current?;
        Some(format!("a write failed, and files are limited to {most} bytes; raise `ulimit -f`"))
    }
}
