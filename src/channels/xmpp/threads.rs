//! Threads (RFC 6121). Some clients begin one with every message, so unless the operator says otherwise a thread only
//! decides where an answer is shown, and the chat stays one session.

use minidom::{Element, ElementBuilder};

use super::{
    MAX_ID_BYTES, Xmpp, call_id,
    session::Session,
    xml::{leaf, ns},
};
use crate::message::{Destination, Message};

impl Session<'_> {
    pub async fn follow_thread(&self, message: &mut Message, stanza: &Element) {
        let is_sane = |id: &String| (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control);
        let thread = stanza.get_child("thread", ns::CLIENT).map(Element::text).filter(is_sane);
        match thread {
            Some(_) if self.xmpp.thread_sessions => message.thread_id = thread,
            Some(thread) => self.xmpp.threads.put(&call_id(&message.chat_id, &message.id), thread),
            // A reaction names no thread, and nor does a reply from a client that knows none.
            None if self.xmpp.thread_sessions
                && let Some(id) = earlier(stanza) =>
            {
                let to = self.inbox.destination_of(id).await.filter(|to| to.chat_id == message.chat_id);
                message.thread_id = to.and_then(|to| to.thread_id);
            }
            None => {}
        }
    }
}

fn earlier(stanza: &Element) -> Option<&str> {
    stanza.get_child("reactions", ns::REACTIONS).or_else(|| stanza.get_child("reply", ns::REPLY))?.attr("id")
}

impl Xmpp {
    /// The thread of the session, or else that of the message with this id.
    pub(super) fn thread(&self, to: &Destination, id: Option<&str>) -> Option<String> {
        to.thread_id.clone().or_else(|| self.threads.get(&call_id(&to.chat_id, id?)))
    }
}

pub fn within(message: ElementBuilder, thread: Option<&str>) -> ElementBuilder {
    message.append_all(thread.map(|id| leaf("thread", ns::CLIENT, id)))
}
