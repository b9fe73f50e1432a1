//! Shows an outbox entry to the extensions' hooks before any of it is sent. The chat's later entries wait their turn.

use std::sync::Arc;

use serde_json::json;

use super::ChannelActor;
use crate::{
    actors::notices::WITHHELD,
    extensions::{Changes, Verdict},
    message::Destination,
    store::Outgoing,
    words::{Clues, Language},
};

impl ChannelActor {
    pub(super) fn review(&mut self, to: Arc<Destination>, outgoing: Outgoing) {
        let Outgoing { text, enclosure, purpose, reply_to, .. } = outgoing;
        // The news that a filter is down cannot wait for that filter.
        let is_harmless = enclosure.is_none()
            && (text.trim().is_empty() || [Language::En, Language::Zh].iter().any(|it| text == WITHHELD.text(*it)));
        let mut subject = json!(to);
        (subject["content"], subject["enclosure"]) = (json!(text), json!(enclosure));
        (subject["purpose"], subject["replyTo"]) = (json!(purpose), json!(reply_to));
        let hooks = self.hooks.clone().filter(|_| !is_harmless);
        let reviewing = async move {
            if let Some(hooks) = hooks { hooks.run(subject).await } else { Verdict::Pass(Changes::default()) }
        };
        self.errands.add(reviewing, move |this, verdict| {
            let has_failed = matches!(verdict, Verdict::Failed(_));
            let record = this.chats.get_mut(&to.chat_id).and_then(|chat| chat.lane.reviewed(verdict));
            let is_told = has_failed && record.is_some();
            this.resume_after(record, to.chat_id.clone());
            if is_told {
                let language = Clues::of_text(&text).language(this.link.access().language);
                this.store.enqueue((*to).clone(), Outgoing::notice(WITHHELD.text(language).into(), reply_to));
            }
        });
    }
}
