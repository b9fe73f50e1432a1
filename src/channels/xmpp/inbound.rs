//! Reads a message, live or from an archive.

use std::time::Duration;

use minidom::{Element, NSChoice};
use url::{Url, form_urlencoded};

use super::{
    MAX_ID_BYTES,
    session::{Batch, Session},
    xml::{delay, leaf, new_id, ns, sender, tag, written},
};
use crate::{
    channels::{
        Arrival,
        shared::{irc::mention, remarks},
    },
    message::{Group, Media, Message, Millis, Quote, Sender, now, text::one_line},
    words::phrase,
};

/// What the server or the room, rather than the sender, says of a message.
struct Postmark<'a> {
    id: Option<&'a str>,
    at: Millis,
    is_live: bool,
}

/// The id that `archive` has given a stanza.
pub fn stanza_id<'a>(stanza: &'a Element, archive: &str) -> Option<&'a str> {
    let is_its = |child: &&Element| child.is("stanza-id", ns::STANZA_ID) && child.attr("by") == Some(archive);
    stanza.children().find(is_its)?.attr("id")
}

impl Session<'_> {
    pub async fn hear(&self, outer: &Element, peer: &str, batch: &mut Batch) {
        let in_room = self.rooms.borrow().get(peer).map(|room| room.has_stanza_ids);
        let archive = if in_room.is_some() { peer } else { self.xmpp.jid.as_str() };
        // Only the archive itself has an address without a resource, and knows the query's id.
        let is_from_archive = outer.attr("from").is_none_or(|from| from == archive);
        let is_asked = |query| is_from_archive && self.positions.borrow().has_asked(archive, query);
        let (stanza, postmark) = match outer.get_child("result", ns::ARCHIVE) {
            Some(result) if result.attr("queryid").is_some_and(is_asked) => {
                let Some(copy) = result.get_child("forwarded", "urn:xmpp:forward:0") else { return };
                let Some(stanza) = copy.get_child("message", ns::CLIENT) else { return };
                (stanza, Postmark { id: result.attr("id"), at: delay(copy).unwrap_or_else(now), is_live: false })
            }
            _ => {
                let id = stanza_id(outer, archive).filter(|_| in_room.unwrap_or(self.has_archive));
                (outer, Postmark { id, at: now(), is_live: true })
            }
        };
        let is_groupchat = stanza.attr("type") == Some("groupchat");
        // A room's archive speaks for that room alone, and what one occupant whispers to another is not read.
        let Some(from) = sender(stanza).filter(|from| {
            let is_from_room = self.xmpp.rooms.contains_key(from.to_bare().as_str());
            if is_groupchat {
                is_from_room && from.to_bare().as_str() == archive
            } else {
                !is_from_room && in_room.is_none()
            }
        }) else {
            return;
        };
        if let Some(id) = postmark.id {
            self.positions.borrow_mut().advance(archive, id, postmark.at, postmark.is_live);
        }
        batch.arrivals.extend(self.read(stanza, &from, &postmark, &mut batch.receipts).await);
    }

    async fn read(
        &self,
        stanza: &Element,
        from: &jid::Jid,
        postmark: &Postmark<'_>,
        receipts: &mut String,
    ) -> Option<Arrival> {
        let (chat, is_room) = (from.to_bare().into_inner(), stanza.attr("type") == Some("groupchat"));
        let name = if is_room { from.resource()?.as_str() } else { from.node()?.as_str() };
        let (text, quoted) = words(stanza)?;
        let their_id = stanza.attr("id").filter(|id| id.len() <= MAX_ID_BYTES).unwrap_or_default();
        let is_fresh = postmark.is_live && delay(stanza).is_none();
        let author = if is_room { self.author(&chat, name, stanza, is_fresh) } else { Some(chat.clone()) };
        let mut message = Message {
            id: match postmark.id {
                Some(id) if is_room => id.into(),
                // A sender's ids may repeat, but in a direct chat they are what a reaction names.
                id => format!("{}#{their_id}", id.map_or_else(new_id, Into::into)),
            },
            content: text,
            sender: Sender { id: author.unwrap_or_default(), name: one_line(name, 64), ..Sender::default() },
            chat_id: chat.clone(),
            group: is_room.then_some(Group { addressed: false }),
            timestamp: delay(stanza).unwrap_or(postmark.at).min(postmark.at),
            ..Message::default()
        };
        if message.sender.id == self.xmpp.jid.as_str() || self.is_own_nick(&chat, name) {
            return None;
        } else if message.sender.id.is_empty() {
            return Some(Arrival::Noise(message, "the room does not prove who wrote it"));
        } else if matches!(stanza.attr("type"), Some("headline" | "error"))
            || (!is_room && stanza.has_child("x", ns::ROOM_USER))
        {
            return Some(Arrival::Noise(message, "it is an announcement, an error or an invitation"));
        } else if stanza.has_child("retract", NSChoice::Any) {
            return Some(Arrival::Noise(message, "it takes back an earlier message"));
        } else if stanza.has_child("encrypted", NSChoice::Any) || stanza.has_child("encryption", "urn:xmpp:eme:0") {
            receipts.extend(self.notice_of_encryption(&message));
            return Some(Arrival::Noise(message, "it is encrypted"));
        }
        if !is_room && stanza.has_child("request", ns::RECEIPTS) && self.inbox.is_listed(&chat) {
            let receipt = tag("message", ns::CLIENT, &[("to", from.as_str()), ("type", "chat")]);
            *receipts += &written(receipt.append(tag("received", ns::RECEIPTS, &[("id", their_id)])));
        }
        self.follow_thread(&mut message, stanza).await;
        self.fill(&mut message, stanza, quoted).await;
        Some(Arrival::Message(message))
    }

    async fn fill(&self, message: &mut Message, stanza: &Element, quoted: Option<String>) {
        if stanza.has_child("reactions", ns::REACTIONS) {
            (message.is_aside, message.content) = (true, remarks::reacted(&message.content));
            return;
        } else if stanza.has_child("replace", ns::CORRECTION) {
            (message.is_aside, message.content) = (true, remarks::edited(&message.content));
            return;
        }
        if let Some((link, media)) = attachment(stanza) {
            message.content = message.content.replace(&link, "").trim().into();
            message.attach(media);
        }
        let earlier = stanza.get_child("reply", ns::REPLY).and_then(|reply| reply.attr("id"));
        if let Some(id) = earlier {
            let unrecorded = || Quote { content: quoted.unwrap_or_else(|| remarks::UNRECORDED.into()), author: None };
            message.quote = Some(self.inbox.quote(&message.chat_id, id).await.unwrap_or_else(unrecorded));
        }
        if message.group.is_some() {
            let nick = self.rooms.borrow().get(&message.chat_id).and_then(|room| room.nick.clone());
            let rest = mention(&message.content, nick.as_ref().unwrap_or(&self.xmpp.nick)).map(String::from);
            let answers_bot = message.quote.as_ref().is_some_and(|quote| quote.author.as_deref() == Some("you"));
            message.group = Some(Group { addressed: rest.is_some() || answers_bot });
            rest.into_iter().for_each(|rest| message.content = rest);
        }
    }

    fn notice_of_encryption(&self, message: &Message) -> Option<String> {
        let (chat, is_room) = (&message.chat_id, message.group.is_some());
        if self.xmpp.told_of_encryption.get(chat).is_some() {
            return None;
        }
        self.xmpp.told_of_encryption.put_for(chat, (), Duration::from_hours(if is_room { 24 } else { 1 }));
        let notice = phrase!(
            "I cannot read encrypted messages. Turn off OMEMO for this chat, and send that again.",
            "我无法读取加密消息。请在此对话中关闭 OMEMO，然后重新发送。"
        );
        let body = leaf("body", ns::CLIENT, notice.text(self.inbox.language().for_message(message)));
        Some(written(self.xmpp.envelope(chat, &new_id()).append(body)))
    }
}

/// What was said, and apart from it the quote that a reply repeats for older clients. `None` for typing and the like.
fn words(stanza: &Element) -> Option<(String, Option<String>)> {
    if let Some(reactions) = stanza.get_child("reactions", ns::REACTIONS) {
        let emoji: String = reactions.children().map(Element::text).collect();
        return (!emoji.is_empty()).then(|| (one_line(&emoji, 64), None));
    }
    let body = stanza.get_child("body", ns::CLIENT).map(Element::text).filter(|body| !body.trim().is_empty())?;
    let is_for_reply =
        |child: &&Element| child.is("fallback", "urn:xmpp:fallback:0") && child.attr("for") == Some(ns::REPLY);
    let split = stanza.children().find(is_for_reply).and_then(|fallback| {
        let range = fallback.get_child("body", NSChoice::Any)?;
        let offset =
            |name| body.char_indices().map(|(at, _)| at).chain([body.len()]).nth(range.attr(name)?.parse().ok()?);
        let (start, end) = (offset("start")?, offset("end")?);
        let lines: Vec<_> = body.get(start..end)?.lines().map(|line| line.trim_start_matches('>').trim()).collect();
        Some(([body.get(..start)?, body.get(end..)?].concat(), Some(lines.join("\n"))))
    });
    Some(split.filter(|(rest, _)| !rest.trim().is_empty()).unwrap_or((body, None)))
}

/// A link as it was written, and the file behind it. The sender names the address, so it is fetched like any link.
fn attachment(stanza: &Element) -> Option<(String, Media)> {
    let link = stanza.get_child("x", ns::LINK)?.get_child("url", ns::LINK)?.text();
    let url = Url::parse(&link).ok()?;
    let escaped = url.path_segments()?.next_back()?.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    let name = form_urlencoded::parse(escaped.as_bytes()).next().map(|(name, _)| name.into_owned());
    Some(Media { url: url.into(), name, ..Media::default() }).filter(Media::is_on_the_web).map(|media| (link, media))
}
