//! Hands what the store has committed to whoever acts on it.

use serde_json::json;

use super::{Pipeline, channel, scheduler, supervisor};
use crate::{
    channels::terminal::{self, ChatEvent},
    message::{SessionKey, name_of},
    metrics::METRICS,
    store::{Approval, Event},
};

impl Pipeline {
    pub(super) fn pass_on(&self, event: Event) {
        let services = self.services();
        let channel = |name: &str| services.channels.get(name);
        match event {
            Event::Accepted(accepted) => {
                self.announce("message.accepted", || json!({"seq": accepted.seq, "message": accepted.message}));
                self.tell(supervisor::Dispatch(accepted));
            }
            Event::Queued(entry) => {
                self.announce("outbox.queued", || json!(entry));
                if let Some(link) = channel(&entry.to.channel) {
                    link.tell(channel::Deliver(*entry));
                }
            }
            Event::Withdrawn { to, turn } => {
                if let Some(link) = channel(&to.channel) {
                    link.tell(channel::Withdraw { to, turn });
                }
            }
            Event::Recalled { to, id, pause } => {
                if let Some(link) = channel(&to.channel) {
                    link.tell(channel::Recall { to, id, pause });
                }
            }
            Event::Settled { to, id, outcome, reply } => {
                METRICS.outcomes.get_or_create(&[("channel", to.channel.clone()), ("outcome", name_of(outcome))]).inc();
                self.announce(
                    "message.settled",
                    || json!({"channel": to.channel, "chatId": to.chat_id, "id": id, "outcome": outcome}),
                );
                if to.channel == terminal::NAME {
                    services.terminal.settled(&to, id, outcome, reply);
                }
            }
            Event::ApprovalRequested(approval) => {
                self.announce("approval.requested", || json!(approval));
                let Approval { id, session, command, .. } = approval;
                if let Some(chat) = SessionKey::parse(&session).filter(|chat| chat.channel == terminal::NAME) {
                    services.terminal.publish(&chat, |chat_id| ChatEvent::Approval { chat_id, id, command });
                }
            }
            Event::Wiped(session) => self.tell(supervisor::EraseFiles(session)),
            Event::CanvasChanged(id) => {
                self.announce("canvas.changed", || json!({"id": id}));
                self.canvas_changes.send_replace(());
            }
            Event::ApprovalDecided => services.runtime.note_decision(),
            Event::JobsChanged => _ = self.shared.scheduler.get().inspect(|it| it.do_send(scheduler::Wake)),
        }
    }
}
