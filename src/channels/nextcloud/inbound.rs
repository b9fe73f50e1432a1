//! From Talk's activities to messages.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::Nextcloud;
use crate::{
    channels::{
        Arrival,
        shared::{handle, raw, remarks},
    },
    message::{self, Group, Kind, Location, Message, Quote, Sender},
};

#[derive(Deserialize)]
struct Head {
    r#type: String,
}

#[derive(Deserialize)]
struct Activity {
    actor: Actor,
    object: Note,
    target: Conversation,
    /// A reaction's emoji.
    #[serde(default)]
    content: String,
}

#[derive(Deserialize)]
struct Actor {
    /// Such as `users/ann` or `guests/…`.
    id: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Conversation {
    id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    id: String,
    #[serde(deserialize_with = "within_a_string")]
    content: Content,
    in_reply_to: Option<Box<Parent>>,
    /// Only a Talk whose bots can write in threads names it.
    #[serde(default)]
    thread_id: Value,
}

#[derive(Deserialize)]
struct Parent {
    actor: Actor,
    object: Note,
}

#[derive(Deserialize)]
struct Content {
    message: String,
    /// What each `{placeholder}` stands for. With none it is an empty array.
    #[serde(default)]
    parameters: Value,
}

fn within_a_string<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Content, D::Error> {
    serde_json::from_str(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Content {
    /// In one pass, so that a name is never taken for a placeholder.
    fn words(&self) -> String {
        let mut pieces = self.message.split('{');
        let mut words = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let named = piece.split_once('}').and_then(|(key, rest)| {
                let sign = if key.starts_with("mention-") { "@" } else { "" };
                Some([sign, self.parameters[key]["name"].as_str()?, rest])
            });
            words.extend(named.unwrap_or(["{", piece, ""]));
        }
        words
    }

    /// A file, a place, a poll or the like. Talk announces these as it does its own news.
    fn shared(&self) -> Option<&Value> {
        self.parameters.get("file").or(self.parameters.get("object"))
    }

    /// Empty where the message is only a placeholder for what it shares.
    fn caption(&self) -> String {
        let is_bare = self.shared().is_some() && matches!(self.message.as_str(), "{file}" | "{object}");
        if is_bare { String::new() } else { self.words() }
    }
}

impl Actor {
    fn is_bot(&self) -> bool {
        self.id.starts_with("bots/")
    }
}

impl Nextcloud {
    pub(super) fn read(&self, json: &RawValue) -> Option<Arrival> {
        let activity = match raw::parse::<Head>(json) {
            Ok(Head { r#type }) if !["Create", "Activity", "Like"].contains(&r#type.as_str()) => return None,
            head => head.and_then(|head| Ok((head.r#type, raw::parse(json)?))),
        };
        match activity {
            Ok((kind, activity)) => self.arrival(&kind, activity),
            Err(reason) => Some(Arrival::Unreadable { id: raw::digest(json), reason }),
        }
    }

    fn arrival(&self, kind: &str, Activity { actor, object, target, content }: Activity) -> Option<Arrival> {
        let (is_bot, is_direct, caption) =
            (actor.is_bot(), self.direct_chats.contains(&target.id), object.content.caption());
        let quotes_bot = object.in_reply_to.as_ref().is_some_and(|parent| self.is_own(&parent.actor));
        let thread = object.thread_id.as_u64().or_else(|| object.thread_id.as_str()?.parse().ok());
        let mut message = Message {
            id: object.id,
            content: handle::strip(&caption, &self.name).into(),
            sender: Sender { id: actor.id, name: actor.name.unwrap_or_default(), ..Sender::default() },
            chat_id: target.id,
            thread_id: thread.filter(|id| *id != 0).map(|id| id.to_string()),
            group: (!is_direct).then(|| Group { addressed: quotes_bot || handle::is_in(&caption, &self.name) }),
            timestamp: message::now(),
            ..Message::default()
        };
        match (kind, object.content.shared()) {
            // Talk does not say whose message it was, so in a group it need not concern the bot.
            ("Like", _) if !is_direct => return None,
            ("Like", _) => {
                message.id = format!("reaction-{}-{}-{content}", message.id, message.sender.id);
                (message.content, message.is_aside) = (remarks::reacted(&content), true);
            }
            (_, Some(shared)) => enclose(&mut message, shared),
            ("Activity", None) => return None,
            _ => {}
        }
        message.quote = object.in_reply_to.filter(|_| !message.is_aside).map(|parent| Quote {
            content: parent.object.content.words(),
            author: if quotes_bot { Some("you".into()) } else { parent.actor.name },
        });
        Some(if is_bot { Arrival::Noise(message, "a bot sent it") } else { Arrival::Message(message) })
    }

    /// A bot's id is a digest of its webhook's address, which is not known here. Talk may add ` (Bot)` to its name.
    fn is_own(&self, actor: &Actor) -> bool {
        let name = actor.name.as_deref().unwrap_or_default();
        actor.is_bot() && name.strip_suffix(" (Bot)").unwrap_or(name).eq_ignore_ascii_case(&self.name)
    }
}

fn enclose(message: &mut Message, shared: &Value) {
    let name = shared["name"].as_str();
    let degrees = |key: &str| shared[key].as_f64().or_else(|| shared[key].as_str()?.parse().ok());
    let place = degrees("latitude").zip(degrees("longitude")).map(|(latitude, longitude)| Location {
        latitude,
        longitude,
        name: name.map(Into::into),
        address: None,
    });
    if let Some(place) = place.filter(|place| place.check().is_ok()) {
        (message.kind, message.location) = (Kind::Location, Some(place));
    } else {
        // A bot has no account with which to fetch it.
        let remark = format!("[Shared {}, which you cannot open]", name.unwrap_or("something"));
        message.content = format!("{remark} {}", message.content).trim_end().into();
    }
}
