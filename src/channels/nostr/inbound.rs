//! Opens wraps (NIP-59), and reads the messages in them (NIP-17).

use std::{collections::BTreeSet, time::Duration};

use nostr::prelude::{Event, Keys, Kind, PublicKey, Timestamp, UnsignedEvent, UnwrappedGift};

use super::{MAX_PEOPLE, Nostr, files, listen::LATENESS, npub, relay::broken};
use crate::{
    channels::{Arrival, Fault, Inbox, shared::remarks},
    message::{
        Group, Message, Quote, Sender, now,
        text::{excerpt, one_line},
    },
};

const MAX_BATCH: usize = 100;
const STORE_PAUSE: Duration = Duration::from_secs(1);

pub enum Letter {
    /// Its author has signed the seal around it.
    Opened(UnsignedEvent),
    Spoilt {
        id: String,
        reason: String,
    },
}

impl Letter {
    fn written_at(&self) -> Option<u64> {
        if let Self::Opened(rumor) = self { Some(rumor.created_at.as_secs()) } else { None }
    }

    pub fn is_since(&self, floor: u64) -> bool {
        self.written_at().is_some_and(|at| at >= floor)
    }
}

/// The library checks both signatures, the ids, and that the seal's author is the message's.
pub async fn open(keys: &Keys, wraps: Vec<Event>) -> Result<Vec<Letter>, Fault> {
    let keys = keys.clone();
    let open = move |wrap: &Event| match UnwrappedGift::from_gift_wrap(&keys, wrap) {
        Ok(gift) => Letter::Opened(gift.rumor),
        Err(error) => Letter::Spoilt { id: wrap.id.to_hex(), reason: one_line(&error.to_string(), 200) },
    };
    tokio::task::spawn_blocking(move || wraps.iter().map(open).collect()).await.map_err(broken)
}

impl Nostr {
    /// In the order in which they were written. It waits for a store that refuses, which may in turn be waiting for
    /// replies to leave by this connection.
    pub(super) async fn deliver(&self, mut letters: Vec<Letter>, floor: u64, inbox: &dyn Inbox) {
        letters.sort_by_key(Letter::written_at);
        let mut letters = letters.into_iter().peekable();
        while letters.peek().is_some() {
            let mut arrivals = Vec::new();
            for letter in letters.by_ref().take(MAX_BATCH) {
                arrivals.push(match letter {
                    Letter::Opened(rumor) => self.read(rumor, floor, inbox).await,
                    Letter::Spoilt { id, reason } => Arrival::Unreadable { id, reason },
                });
            }
            while let Err(fault) = inbox.deliver(arrivals.clone(), None).await {
                inbox.warn("storing", &fault);
                tokio::time::sleep(STORE_PAUSE).await;
            }
        }
    }

    async fn read(&self, rumor: UnsignedEvent, floor: u64, inbox: &dyn Inbox) -> Arrival {
        let (me, author, at) = (self.keys.public_key(), npub(rumor.pubkey), rumor.created_at.as_secs());
        // Repeats go before the cut, or they could push the author out and leave someone else's chat.
        let people: BTreeSet<_> = rumor.tags.public_keys().chain([rumor.pubkey]).filter(|key| *key != me).collect();
        let people: BTreeSet<_> = people.into_iter().take(MAX_PEOPLE + 1).map(npub).collect();
        let mut message = Message {
            // The same whichever relay brings it, and in whichever wrap.
            id: rumor.compute_id().to_hex(),
            chat_id: Vec::from_iter(people.iter().map(String::as_str)).join(","),
            sender: Sender { name: excerpt(&author, 16).into(), id: author, ..Sender::default() },
            group: (people.len() > 1).then_some(Group { addressed: false }),
            timestamp: i64::try_from(at.saturating_mul(1000)).unwrap_or_default().min(now()),
            ..Message::default()
        };
        message.content = match rumor.kind {
            _ if rumor.pubkey == me => return Arrival::Noise(message, "it is the bot's own"),
            _ if !rumor.tags.public_keys().any(|key| key == me) => {
                return Arrival::Noise(message, "it is for someone else");
            }
            _ if people.len() > MAX_PEOPLE => return Arrival::Noise(message, "its group has too many people"),
            _ if at < floor || at > Timestamp::now().as_secs() + LATENESS => {
                return Arrival::Noise(message, "its date is too far from now");
            }
            Kind::Reaction => {
                message.is_aside = true;
                message.content = remarks::reacted(&one_line(&rumor.content, 64));
                return Arrival::Message(message);
            }
            Kind::PrivateDirectMessage if !rumor.content.trim().is_empty() => rumor.content,
            kind if kind.as_u16() == files::FILE => match files::attachment(&rumor) {
                Some(media) => {
                    message.attach(media);
                    String::new()
                }
                None => remarks::UNSEEN.into(),
            },
            _ => return Arrival::Noise(message, "it is no chat message"),
        };
        self.note_time(&message.chat_id, at);
        if let Some(parent) = rumor.tags.event_ids().last() {
            let unrecorded = || Quote { content: remarks::UNRECORDED.into(), author: None };
            message.quote = Some(inbox.quote(&message.chat_id, &parent.to_hex()).await.unwrap_or_else(unrecorded));
        }
        if let Some(group) = &mut message.group {
            let answers_bot = message.quote.as_ref().is_some_and(|quote| quote.author.as_deref() == Some("you"));
            let rest = self.without_mention(&message.content);
            group.addressed = answers_bot || rest.is_some();
            rest.into_iter().for_each(|rest| message.content = rest);
        }
        Arrival::Message(message)
    }

    /// If the text mentions the bot (NIP-27): the text with a word in that place, or nothing there at its start.
    fn without_mention(&self, text: &str) -> Option<String> {
        let key_in = |word: &str| PublicKey::parse(word.strip_prefix("nostr:")?).ok();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != ':');
        let mention =
            words.map(|word| word.trim_end_matches(':')).find(|word| key_in(word) == Some(self.keys.public_key()))?;
        let rest = text.trim_start().strip_prefix(mention).map(|rest| rest.trim_start_matches([':', ',']).trim());
        Some(rest.filter(|rest| !rest.is_empty()).unwrap_or(text).replace(mention, "@you"))
    }
}
