//! Who may use the control plane. Where a caller comes from never counts in its favour.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Mutex, PoisonError, RwLock},
    time::{Duration, Instant},
};

use tokio::sync::watch;

use crate::config::{HttpUrl, Secret};

const MAX_FAILED_LOGINS: u32 = 10;
/// Higher, since behind a proxy one misconfigured sender shares its address with all the others.
const MAX_FAILED_WEBHOOKS: u32 = 100;
const WINDOW: Duration = Duration::from_secs(60);
/// Past this many failing addresses, the rest share one count.
const MAX_ADDRESSES: usize = 4096;

pub struct Gate {
    token: watch::Sender<Secret>,
    origins: RwLock<Vec<HttpUrl>>,
    logins: Failures,
    pub webhooks: Failures,
}

/// Counts each address's failures. One that is shut out is not told even that it was right, or guessing could go on.
pub struct Failures {
    limit: u32,
    /// When each address's window opened, and its failures since.
    counts: Mutex<HashMap<Option<IpAddr>, (Instant, u32)>>,
}

impl Failures {
    fn up_to(limit: u32) -> Self {
        Self { limit, counts: Mutex::default() }
    }

    /// Adds `more` failures, and returns how many there are.
    fn count(&self, peer: Option<IpAddr>, more: u32, now: Instant) -> u32 {
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        counts.retain(|_, (opened, count)| *count > 0 && now - *opened < WINDOW);
        let peer = peer.filter(|_| counts.len() < MAX_ADDRESSES || counts.contains_key(&peer));
        let (_, count) = counts.entry(peer).or_insert((now, 0));
        *count += more;
        *count
    }

    pub fn is_shut_out(&self, peer: Option<IpAddr>, now: Instant) -> bool {
        self.count(peer, 0, now) >= self.limit
    }

    pub fn add(&self, peer: Option<IpAddr>, now: Instant) {
        self.count(peer, 1, now);
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("the token is wrong")]
    WrongToken,
    #[error("too many failed attempts; try again in a minute")]
    TooManyFailures,
}

impl Gate {
    pub fn new(token: Secret, origins: &[HttpUrl]) -> Self {
        let (token, origins) = (watch::Sender::new(token), origins.to_vec().into());
        Self {
            token,
            origins,
            logins: Failures::up_to(MAX_FAILED_LOGINS),
            webhooks: Failures::up_to(MAX_FAILED_WEBHOOKS),
        }
    }

    pub fn replace(&self, token: Secret, origins: &[HttpUrl]) {
        *self.origins.write().unwrap_or_else(PoisonError::into_inner) = origins.into();
        self.token.send_if_modified(|old| !std::mem::replace(old, token).matches(old.expose()));
    }

    /// Resolves when the token that is in force now no longer is.
    pub fn revocation(&self) -> impl Future<Output = ()> + use<> {
        let mut token = self.token.subscribe();
        async move { token.changed().await.unwrap_or_default() }
    }

    pub fn allows_origin(&self, origin: &[u8]) -> bool {
        let origins = self.origins.read().unwrap_or_else(PoisonError::into_inner);
        origins.iter().any(|allowed| allowed.origin().ascii_serialization().as_bytes() == origin)
    }

    pub fn check(&self, offered: &str, peer: Option<IpAddr>, now: Instant) -> Result<(), Denial> {
        if self.logins.is_shut_out(peer, now) {
            return Err(Denial::TooManyFailures);
        }
        if !self.token.borrow().matches(offered) {
            self.logins.add(peer, now);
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
