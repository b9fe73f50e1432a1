//! Who is who. A person's id is the account that the server vouches for, or else `~nick`, which no account can be.

use std::time::Duration;

use crate::channels::shared::{
    Cache,
    irc::{Line, is_channel, is_name},
};

pub const UNPROVEN: char = '~';
/// For how long the later lines of a reply rely on the server's word that a nick is an account's.
const PROOF_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct People {
    /// The nick that each id has had last.
    pub nicks: Cache<String>,
    /// The nick that each account has just been proven to have.
    proofs: Cache<String>,
    /// Nicks, by the id of a message that addressed the bot in a channel.
    pub askers: Cache<String>,
}

/// The account of a line's sender, if they are logged in.
pub fn account(line: &Line) -> Option<String> {
    line.tag("account").filter(|name| is_name(name) && !is_channel(name)).map(|name| name.to_ascii_lowercase())
}

impl People {
    pub fn proven_nick(&self, account: &str) -> Option<String> {
        self.proofs.get(account)
    }

    /// Says whether the answer to a WHOIS shows that the nick is logged in to the account.
    pub fn prove(&self, account: &str, nick: &str, whois: &[Line]) -> bool {
        let says_so = |line: &Line| {
            line.verb == "330"
                && line.param(1).eq_ignore_ascii_case(nick)
                && line.param(2).eq_ignore_ascii_case(account)
        };
        let is_proven = whois.iter().any(says_so);
        self.proofs.put_for(account, nick.into(), if is_proven { PROOF_LIFETIME } else { Duration::ZERO });
        is_proven
    }

    /// Someone has changed their nick, or has left the network.
    pub fn follow(&self, line: &Line) {
        let Some(account) = account(line).filter(|account| self.nicks.get(account).is_some()) else { return };
        self.proofs.put_for(&account, String::new(), Duration::ZERO);
        if line.verb == "NICK" {
            self.nicks.put(&account, line.param(0).into());
        }
    }
}
