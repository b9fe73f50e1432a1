mod blossom;
mod chats;
mod files;
mod ids;
mod interop;
mod relay;
mod relays;

use nostr::prelude::{Event, FinalizeEvent, GiftWrapBuilder, Kind, Tag, Timestamp, ToBech32, UnsignedEvent};

use self::relay::{ANN, BOT, OLGA, Relay, keys};
use super::contract::{Harness, Offer, Stage};
use crate::support::{screen::Screen, *};

pub struct Nostr {
    relay: Relay,
    began: Timestamp,
}

fn npub(person: u8) -> String {
    keys(person).public_key().to_bech32().unwrap()
}

fn p(person: u8) -> Tag {
    Tag::public_key(keys(person).public_key())
}

/// Sealed by `person`, whoever the rumor says wrote it.
fn wrap(person: u8, rumor: &UnsignedEvent) -> Event {
    GiftWrapBuilder::new(keys(BOT).public_key(), rumor.clone()).finalize(&keys(person)).unwrap()
}

impl Nostr {
    fn new() -> Self {
        Self { relay: Relay::start(), began: Timestamp::now() }
    }

    /// Olga's to the bot. One with a higher number was written later.
    fn rumor(&self, number: u32, text: &str) -> UnsignedEvent {
        let at = self.began + u64::from(number);
        UnsignedEvent::new(keys(OLGA).public_key(), at, Kind::PrivateDirectMessage, [p(BOT)], text)
    }
}

impl Harness for Nostr {
    const NAME: &str = "nostr";
    const OWNER: &str = "npub1ccz8l9zpa47k6vz9gphftsrumpw80rjt3nhnefat4symjhrsnmjs38mnyd";
    const EDITS: bool = false;

    fn settings(&self) -> Value {
        json!({"secret_key": keys(BOT).secret_key().to_bech32().unwrap(), "relays": self.relay.url})
    }

    fn screen(&self) -> &Screen {
        &self.relay.screen
    }

    fn offer(&self, _: &Gateway, Offer { number, text, .. }: &Offer) {
        self.relay.put(&wrap(OLGA, &self.rumor(*number, text)));
        self.screen().lock().acknowledged.insert(*number);
    }

    fn cut(&self) {
        self.relay.cut();
        until("a new subscription", || self.relay.state().live.is_some());
    }
}

contract!(connected: Nostr::new(), reconnects,
    but not acknowledges_only_what_is_stored: "a relay takes no acknowledgement, and keeps what it has",
    but not carries_files_both_ways_in_order: "a file has no caption here, so `files` has a case of its own",
    but not approves_a_command_by_button: "Nostr has no buttons"
);
contract!(setup: Nostr::new(), [has_its_credentials_tried_by_init_and_doctor, approves_a_command_in_words]);
