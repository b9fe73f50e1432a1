//! Wraps a message for each person in the chat, and publishes it on their relays.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use nostr::prelude::{EventId, FinalizeEvent, GiftWrapBuilder, Kind, PublicKey, Tag, Timestamp, UnsignedEvent};
use tokio::time::timeout;

use super::{
    MAX_PEOPLE, Nostr,
    files::{FILE, Upload},
};
use crate::{
    channels::{Fault, FaultKind, Post},
    message::{Destination, Enclosure},
};

/// Twice encrypted, this is under the 64 KiB that relays commonly take.
const MAX_RUMOR_BYTES: usize = 24_000;
/// For the other relays, once one has the message.
const GRACE: Duration = Duration::from_secs(1);
/// How long a group's message is tried for those whom it has not reached, once it has reached anyone.
const GROUP_PATIENCE_SECONDS: u64 = 120;
/// How far ahead of the clock a message may be dated, to keep it in order.
const MAX_LEAD_SECONDS: u64 = 300;

impl Nostr {
    /// Clients sort a chat by whole seconds, so what the bot says next must be dated later than this.
    pub(super) fn note_time(&self, chat: &str, at: u64) {
        if at <= Timestamp::now().as_secs() + MAX_LEAD_SECONDS {
            self.latest.put(chat, self.latest.get(chat).unwrap_or_default().max(at));
        }
    }

    /// The same on every attempt, which gives the message the same id, by which clients drop a repeat.
    fn date(&self, chat: &str, key: &str) -> u64 {
        self.dates.get(key).unwrap_or_else(|| {
            let at = Timestamp::now().as_secs().max(self.latest.get(chat).unwrap_or_default() + 1);
            self.note_time(chat, at);
            self.dates.put(key, at);
            at
        })
    }

    pub(super) async fn post(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let people: Result<Vec<_>, _> = to.chat_id.split(',').map(PublicKey::parse).collect();
        let people = people.ok().filter(|people| people.len() <= MAX_PEOPLE);
        let people = people.ok_or_else(|| FaultKind::Permanent.because("the chat is not an npub"))?;
        let question = post.reply_to.last().filter(|_| post.is_first && people.len() > 1);
        let (kind, content, parent, more) = match &post.enclosure {
            Some(Enclosure::Reaction { message_id, emoji }) => {
                (Kind::Reaction, emoji.clone(), Some(message_id), vec![])
            }
            Some(Enclosure::File(file)) => {
                let Upload { url, tags } = self.upload(&post.key, file).await?;
                (Kind::from(FILE), url, question, tags)
            }
            _ => (Kind::PrivateDirectMessage, post.text.as_str().into(), question, vec![]),
        };
        let parent = parent.and_then(|id| EventId::from_hex(id).ok()).map(Tag::event);
        let tags = people.iter().copied().map(Tag::public_key).chain(parent).chain(more);
        let at = self.date(&to.chat_id, &post.key);
        let mut rumor = UnsignedEvent::new(self.keys.public_key(), Timestamp::from_secs(at), kind, tags, content);
        let id = rumor.id().to_hex();
        if rumor.as_json().len() > MAX_RUMOR_BYTES {
            return Err(FaultKind::TooLong.because("the message would be too long for a relay"));
        }
        let results = join_all(people.iter().map(|person| self.hand_over(*person, &id, rumor.clone()))).await;
        let is_reached = results.iter().any(Result::is_ok);
        let is_patient = Timestamp::now().as_secs() < at + GROUP_PATIENCE_SECONDS;
        match most_hopeful(results.into_iter().filter_map(Result::err)) {
            Some(fault) if !is_reached || (is_patient && fault.kind != FaultKind::Permanent) => Err(fault),
            _ => Ok(id),
        }
    }

    /// One of the person's relays is enough.
    async fn hand_over(&self, person: PublicKey, id: &str, rumor: UnsignedEvent) -> Result<(), Fault> {
        let copy = format!("{id}{person}");
        if self.reached.get(&copy).is_some() {
            return Ok(());
        }
        let wrap = GiftWrapBuilder::new(person, rumor).finalize(&self.keys);
        let wrap = &wrap
            .map_err(|error| FaultKind::Permanent.because(format!("nothing can be encrypted to that key: {error}")))?;
        let relays = self.relays_of(person).await?;
        let publish = |url| self.at(url, async move |relay| relay.publish(wrap).await);
        let (mut attempts, mut faults) = (relays.iter().map(publish).collect::<FuturesUnordered<_>>(), Vec::new());
        while let Some(result) = attempts.next().await {
            let Err(fault) = result else {
                self.reached.put(&copy, ());
                let _ = timeout(GRACE, attempts.count()).await;
                return Ok(());
            };
            // That a relay shuts the bot out is no reason to try again.
            faults.push(if fault.kind == FaultKind::Unauthorized {
                FaultKind::Permanent.because(fault.detail)
            } else {
                fault
            });
        }
        most_hopeful(faults).map_or(Ok(()), Err)
    }
}

/// The fault whose remedy is the likeliest to get the message through.
fn most_hopeful(faults: impl IntoIterator<Item = Fault>) -> Option<Fault> {
    faults.into_iter().min_by_key(|fault| match fault.kind {
        FaultKind::TooLong => 0,
        FaultKind::Throttled(_) => 1,
        FaultKind::Unanswered => 2,
        FaultKind::Transient => 3,
        _ => 4,
    })
}
