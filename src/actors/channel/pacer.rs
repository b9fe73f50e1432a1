use std::time::{Duration, Instant};

/// Spaces out all of a channel's calls, first come, first served.
#[derive(Debug)]
pub struct Pacer {
    interval: Duration,
    free_from: Instant,
}

impl Pacer {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self { interval, free_from: now }
    }

    /// Books the next free moment, unless it is further off than `patience`.
    pub fn reserve(&mut self, now: Instant, patience: Duration) -> Option<Instant> {
        let moment = Some(self.free_from.max(now)).filter(|moment| *moment - now <= patience)?;
        self.free_from = moment + self.interval;
        Some(moment)
    }
}
