//! Forgetting what is too old to matter. Transcripts, memory and usage are never pruned.

use std::time::{Duration, Instant};

use super::{Store, StoreError};
use crate::message::{self, Millis, millis};

/// Rows per commit, so that live traffic waits for no more than a moment.
const STEP: i64 = 500;
/// Fewer, since they are large.
const CANVAS_STEP: i64 = 20;
/// How long a clock that has leapt forward has to stay there before anything is deleted by it.
const PROBATION: Duration = Duration::from_secs(24 * 3600);

/// Each statement works on the oldest rows alone, and so costs the same however much is kept. It passes over those
/// that a wrong clock has dated in the future.
const STATEMENTS: [&str; 4] = [
    "DELETE FROM responses WHERE rowid IN (
         SELECT rowid FROM (SELECT rowid, created_at FROM responses WHERE created_at <= ?3 ORDER BY rowid LIMIT ?2)
         WHERE created_at < ?1)",
    "DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE expires_at < min(?1, ?3) LIMIT ?2)",
    "DELETE FROM messages WHERE seq IN (
         SELECT seq FROM (SELECT seq, settled_at FROM messages WHERE settled_at <= ?3 ORDER BY seq LIMIT ?2)
         WHERE settled_at < ?1)",
    "DELETE FROM outbox WHERE id IN (
         SELECT id FROM (SELECT id, created_at FROM outbox WHERE state != 'pending' AND created_at <= ?3
                         ORDER BY id LIMIT ?2)
         WHERE created_at < ?1)",
];

/// The wall clock without its recent leaps forward. A leap may be a mistake, and deleting cannot be undone.
pub struct WaryClock {
    /// What the wall clock said at two moments, the older first.
    readings: [(Millis, Instant); 2],
}

impl WaryClock {
    /// The time since the `newest` row was written counts as a leap, since nothing tells downtime from one.
    pub fn new(newest: Millis, wall: Millis, at: Instant) -> Self {
        Self { readings: [(newest, at), (wall, at)] }
    }

    /// How far it is behind the wall clock.
    fn lag(&mut self, wall: Millis, at: Instant) -> Millis {
        if at - self.readings[1].1 >= PROBATION {
            self.readings = [self.readings[1], (wall, at)];
        }
        let (said, then) = self.readings[0];
        // The clocks are read a moment apart, and drift a little.
        Some(wall - said - millis(at - then)).filter(|lag| *lag > 60_000).unwrap_or(0)
    }
}

impl Store {
    /// Deletes the settled messages, with their deduplication keys, and all else that is kept only for a time.
    pub async fn prune(&self, before: Millis) -> Result<(), StoreError> {
        let lag = self.0.clock.lock().lag(message::now(), Instant::now());
        for sql in STATEMENTS {
            while self.attempt(move |tx| tx.execute(sql, [before.saturating_sub(lag), STEP, tx.now])).await? > 0 {}
        }
        let expired = "DELETE FROM canvases WHERE id IN (SELECT id FROM canvases WHERE expires_at <= ? LIMIT ?)";
        while self.attempt(move |tx| tx.execute(expired, [tx.now - lag, CANVAS_STEP])).await? > 0 {}
        let orphans = "DELETE FROM drafts WHERE NOT EXISTS (SELECT 1 FROM messages WHERE seq = drafts.turn)";
        self.attempt(move |tx| tx.execute(orphans, []).map(drop)).await
    }
}

#[test]
fn a_leap_of_the_clock_is_believed_only_once_it_has_lasted() {
    const HOUR: Millis = 3_600_000;
    let start = Instant::now();
    let mut clock = WaryClock::new(0, 5 * HOUR, start);
    let mut lag = |hours: u32, leap: Millis| {
        clock.lag((5 + Millis::from(hours) + leap) * HOUR, start + Duration::from_hours(hours.into())) / HOUR
    };
    assert_eq!([lag(0, 0), lag(23, 0), lag(24, 0)], [5, 5, 0]);
    assert_eq!([lag(25, 1000), lag(26, 0), lag(27, -1000)], [1000, 0, 0]);
    assert_eq!([lag(47, 1000), lag(48, 1000), lag(71, 1000), lag(72, 1000)], [1000, 1000, 1000, 0]);
}
