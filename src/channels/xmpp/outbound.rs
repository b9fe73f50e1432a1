//! Sends messages, and waits until the server or the room has taken each.

use jid::BareJid;
use minidom::{Element, ElementBuilder};

use super::{
    MAX_STANZA_BYTES, Xmpp, call_id,
    inbound::stanza_id,
    threads::within,
    xml::{Refusal, iq, leaf, new_id, ns, tag, written},
};
use crate::{
    channels::{Fault, FaultKind, Post},
    message::{Destination, Enclosure},
};

const STATES: &str = "http://jabber.org/protocol/chatstates";

fn words(message: ElementBuilder, text: &str) -> ElementBuilder {
    message.append(leaf("body", ns::CLIENT, text)).append(tag("active", STATES, &[]))
}

/// The chat's address as the server spells it.
fn address(to: &Destination) -> Result<String, Fault> {
    let jid = BareJid::new(&to.chat_id).ok().filter(|jid| jid.node().is_some());
    jid.map(BareJid::into_inner).ok_or_else(|| FaultKind::Permanent.because("it is no person's or room's address"))
}

impl Xmpp {
    pub(super) fn envelope(&self, chat: &str, id: &str) -> ElementBuilder {
        let kind = if self.rooms.contains_key(chat) { "groupchat" } else { "chat" };
        tag("message", ns::CLIENT, &[("to", chat), ("type", kind), ("id", id)])
    }

    /// In a room, the id is the room's for the message and then the bot's own, which a correction needs.
    pub(super) async fn post(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let (chat, key) = (address(to)?, &post.key);
        let thread = self.thread(to, post.reply_to.last().map(String::as_str));
        let (message, is_room) = (within(self.envelope(&chat, key), thread.as_deref()), self.rooms.contains_key(&chat));
        let message = match &post.enclosure {
            Some(Enclosure::Reaction { message_id, emoji }) => {
                let id =
                    referable(message_id, is_room).ok_or(FaultKind::BadEnclosure.because("the message has no id"))?;
                let reactions = tag("reactions", ns::REACTIONS, &[("id", id)]);
                let reactions = reactions.append(leaf("reaction", ns::REACTIONS, emoji));
                message.append(reactions).append(tag("store", "urn:xmpp:hints", &[]))
            }
            // Clients show a file only if the body is just its address.
            Some(Enclosure::File(file)) => {
                let link = self.upload(file).await.map_err(Fault::unseen)?;
                words(message, &link).append(tag("x", ns::LINK, &[]).append(leaf("url", ns::LINK, &link)))
            }
            _ => words(message, post.text.as_str()),
        };
        let question = post.reply_to.last().filter(|_| is_room && post.is_first && post.enclosure.is_none());
        let question = question.and_then(|id| referable(id, is_room));
        let reply = question.map(|id| tag("reply", ns::REPLY, &[("id", id)]));
        if !is_room {
            self.sent.put(&call_id(&chat, key), ());
        }
        let answer = self.hand_over(&chat, key, message.append_all(reply)).await?;
        let id = stanza_id(&answer, &chat).map_or_else(|| key.clone(), |id| format!("{id}#{key}"));
        // A correction takes the place of all of a message, so it must say again where that belongs.
        if post.is_draft {
            question.into_iter().for_each(|question| self.questions.put(key, question.into()));
            thread.into_iter().for_each(|thread| self.threads.put(&call_id(&to.chat_id, key), thread));
        }
        Ok(id)
    }

    pub(super) async fn correct(&self, to: &Destination, id: &str, text: &str) -> Result<(), Fault> {
        let (chat, key, original) = (address(to)?, new_id(), id.rsplit('#').next().unwrap_or(id));
        let reply = self.questions.get(original).map(|id| tag("reply", ns::REPLY, &[("id", &id)]));
        let message = within(self.envelope(&chat, &key), self.thread(to, Some(original)).as_deref());
        let message = words(message, text).append(tag("replace", ns::CORRECTION, &[("id", original)]));
        self.hand_over(&chat, &key, message.append_all(reply)).await.map(drop)
    }

    pub(super) async fn show_typing(&self, to: &Destination, reply_to: &str) -> Result<(), Fault> {
        let message = within(self.envelope(&address(to)?, &new_id()), self.thread(to, Some(reply_to)).as_deref());
        self.line.tell(written(message.append(tag("composing", STATES, &[])))).await
    }

    /// A room echoes a message. A server works in order, so it has taken one once it answers the ping that follows.
    async fn hand_over(&self, chat: &str, id: &str, message: ElementBuilder) -> Result<Element, Fault> {
        let (call, is_room, mut xml) = (call_id(chat, id), self.rooms.contains_key(chat), written(message));
        if xml.len() > MAX_STANZA_BYTES {
            return Err(FaultKind::TooLong.because("the stanza would be over 10,000 bytes"));
        } else if !is_room {
            xml += &iq("get", self.jid.domain().as_str(), &call, tag("ping", ns::PING, &[]));
        }
        let answer = self.line.ask(call, xml).await?;
        Refusal::of(&answer).filter(|_| answer.name() == "message").map_or(Ok(answer), |no| Err(no.fault(is_room)))
    }
}

/// The id by which others know a message: the room's in a room, and otherwise the sender's.
fn referable(id: &str, is_room: bool) -> Option<&str> {
    match id.split_once('#') {
        None => is_room.then_some(id),
        Some((_, theirs)) => (!is_room && !theirs.is_empty()).then_some(theirs),
    }
}
