//! Who may use the control plane. Where a caller comes from never counts in its favour.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::config::{HttpUrl, Secret};

const MAX_FAILURES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
/// Past this many failing addresses, the rest share one count.
const MAX_ADDRESSES: usize = 4096;

pub struct Gate {
    token: Secret,
    origins: Vec<String>,
    /// When each address's window opened, and its failures since.
    failures: Mutex<HashMap<Option<IpAddr>, (Instant, u32)>>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("the token is wrong")]
    WrongToken,
    #[error("too many wrong tokens; try again in a minute")]
    TooManyFailures,
}

impl Gate {
    pub fn new(token: Secret, origins: &[HttpUrl]) -> Self {
        let origins = origins.iter().map(|url| url.origin().ascii_serialization()).collect();
        Self { token, origins, failures: Mutex::default() }
    }

    pub fn allows_origin(&self, origin: &[u8]) -> bool {
        self.origins.iter().any(|allowed| allowed.as_bytes() == origin)
    }

    /// An address that is shut out is not told even that its token is right, or guessing could go on.
    pub fn check(&self, offered: &str, peer: Option<IpAddr>, now: Instant) -> Result<(), Denial> {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.retain(|_, (opened, _)| now - *opened < WINDOW);
        let peer = peer.filter(|_| failures.len() < MAX_ADDRESSES || failures.contains_key(&peer));
        if failures.get(&peer).is_some_and(|(_, count)| *count >= MAX_FAILURES) {
            return Err(Denial::TooManyFailures);
        }
        if !self.token.matches(offered) {
            failures.entry(peer).or_insert((now, 0)).1 += 1;
            return Err(Denial::WrongToken);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_wrong_tokens_shut_one_address_out_for_a_minute() {
        let (gate, start) = (Gate::new(Secret::new("right").unwrap(), &[]), Instant::now());
        let [guesser, other] = [[127, 0, 0, 1], [127, 0, 0, 2]].map(|address| Some(IpAddr::from(address)));
        (0..10).for_each(|_| assert_eq!(gate.check("wrong", guesser, start), Err(Denial::WrongToken)));
        assert_eq!(gate.check("right", guesser, start + WINDOW / 2), Err(Denial::TooManyFailures));
        assert_eq!(gate.check("right", other, start + WINDOW / 2), Ok(()));
        assert_eq!(gate.check("right", guesser, start + WINDOW), Ok(()));
    }
}
