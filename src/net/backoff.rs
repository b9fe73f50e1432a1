use std::time::Duration;

const CAP: Duration = Duration::from_secs(60);
/// What has lasted this long was sound.
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// Pauses that double up to a minute, jittered so that those who failed together do not return together.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    first: Duration,
    failures: u32,
}

impl Backoff {
    pub const fn new(first: Duration) -> Self {
        Self { first, failures: 0 }
    }

    /// Counts a failure and says how long to wait after it.
    pub fn pause(&mut self) -> Duration {
        let longest = self.first.saturating_mul(2u32.saturating_pow(self.failures)).min(CAP);
        self.failures = self.failures.saturating_add(1);
        longest.mul_f64(0.75 + fastrand::f64() / 4.0)
    }

    /// The pause before something is started again that `lasted` this long. If it was sound, the pauses start over.
    pub fn pause_after(&mut self, lasted: Duration) -> Duration {
        if lasted >= STABLE_AFTER {
            self.reset();
        }
        self.pause()
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_cap_and_start_over() {
        let mut backoff = Backoff::new(Duration::from_secs(4));
        for longest in [4.0, 8.0, 16.0, 32.0].into_iter().chain([60.0; 100]) {
            assert!((longest * 0.75..=longest).contains(&backoff.pause().as_secs_f64()));
        }
        assert!(backoff.pause_after(STABLE_AFTER / 2) >= Duration::from_secs(45));
        assert!(backoff.pause_after(STABLE_AFTER) <= Duration::from_secs(4));
    }
}
