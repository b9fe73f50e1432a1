//! How somebody becomes an owner on a channel, for `init` to offer and `doctor` to advise.

use anyhow::ensure;

use super::{Setup, shell};
use crate::{
    channels::Adapter,
    config::{ChannelSettings, Identity},
    message::Role,
};

pub struct Entrance {
    pub name: String,
    kind: String,
    /// A stranger who writes is offered pairing.
    pub pairs: bool,
    /// Its senders are trusted far enough for that.
    pub can_have_owners: bool,
    /// The ids are whatever the operator's own program sends.
    has_own_ids: bool,
}

impl Entrance {
    pub fn of(channel: &ChannelSettings, adapter: &dyn Adapter) -> Self {
        let has_own_ids = adapter.capabilities().admits_as.is_some();
        let pairs = !has_own_ids && channel.allow_from.iter().all(|id| id.0 != "*");
        let can_have_owners = adapter.capabilities().highest_role == Role::Owner;
        Self { name: channel.name.clone(), kind: channel.kind.clone(), pairs, can_have_owners, has_own_ids }
    }

    /// The id in what was typed, which may begin with the channel, as `/whoami` shows it.
    pub fn id_in<'a>(&self, typed: &'a str) -> anyhow::Result<&'a str> {
        let is_channel = |word: &str| [&self.name, &self.kind].iter().any(|it| it.eq_ignore_ascii_case(word.trim()));
        let id = typed.split_once(':').filter(|(word, _)| is_channel(word)).map_or(typed, |(_, id)| id.trim());
        self.check(id).map(|()| id)
    }

    /// Whether an entry of `owners` makes someone an owner here.
    pub fn has(&self, owner: &Identity) -> bool {
        owner.channel == self.name && self.check(&owner.id).is_ok()
    }

    /// Refuses what no owner can have as an id.
    pub fn check(&self, id: &str) -> anyhow::Result<()> {
        ensure!(self.can_have_owners, "nobody on {} can be an owner; {}", self.name, self.other_way());
        ensure!(!id.is_empty() && id != "*", "an owner is one person; give the id that /whoami shows them");
        // With a server after it, as in `@name:example.org`, it is an id.
        let is_handle = id.starts_with('@') && !id.contains(':') && !self.has_own_ids;
        ensure!(!is_handle, "{id} is a name, not an id; give the id that /whoami or `pairing list` shows");
        Ok(())
    }

    /// What works for a stranger, and for somebody who is let in already and so gets no code.
    pub fn advice(&self, setup: &Setup) -> String {
        if !self.can_have_owners {
            return self.other_way();
        }
        let Self { name, kind, .. } = self;
        let named = if name == kind { String::new() } else { format!(" --name {name}") };
        let add = shell::command(setup, &format!("init --provider none --channel {kind}{named} --offline --owner ID"));
        let approve = shell::command(setup, "pairing approve CODE --owner");
        let stranger = if self.pairs { format!(", or `{approve}` if it sends a code") } else { String::new() };
        format!("while the gateway runs, send /whoami on {name}; then run `{add}` with the id that it shows{stranger}")
    }

    fn other_way(&self) -> String {
        let Self { name, kind, .. } = self;
        format!("use another channel, since an id on {name} can be forged (see docs/channels/{kind}.md)")
    }
}
