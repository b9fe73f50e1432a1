//! Ids as people type them, turned into the form in which their platform's adapter reports them.

use super::{ChannelSettings, Config, IgnoreRule};

/// How one type of channel writes the ids of people and of groups.
#[derive(Debug, Clone, Copy)]
pub struct Spelling {
    pub person: fn(&mut String),
    pub group: fn(&mut String),
}

impl Spelling {
    pub const AS_TYPED: Self = Self { person: |_| (), group: |_| () };
}

impl Config {
    /// Rewrites each channel's ids, wherever they stand, in the spelling of its type.
    pub fn spell_ids(&mut self, of_type: fn(&str) -> Spelling) {
        for channel in &mut self.channels {
            channel.spelling = of_type(&channel.kind);
            let Spelling { person, group } = channel.spelling;
            channel.allow_from.iter_mut().for_each(|id| person(&mut id.0));
            for (mut id, mut settings) in std::mem::take(&mut channel.groups) {
                group(&mut id.0);
                settings.allow_from.iter_mut().flatten().for_each(|id| person(&mut id.0));
                channel.groups.insert(id, settings);
            }
            for owner in self.owners.iter_mut().filter(|owner| owner.channel == channel.name) {
                person(&mut owner.id);
            }
            for route in self.agents.routes.iter_mut().filter(|route| route.channel.as_ref() == Some(&channel.name)) {
                route.sender.iter_mut().for_each(|id| person(&mut id.0));
                route.chat.iter_mut().for_each(|id| group(&mut id.0));
            }
        }
    }
}

impl IgnoreRule {
    /// With its ids as that channel writes them.
    pub fn on(&self, channel: &ChannelSettings) -> Self {
        let mut rule = self.clone();
        rule.sender.iter_mut().for_each(|id| (channel.spelling.person)(&mut id.0));
        rule.chat.iter_mut().for_each(|id| (channel.spelling.group)(&mut id.0));
        rule
    }
}
