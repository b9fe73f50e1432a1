//! The commands that extensions add. A built-in command of the same name comes first.

use serde_json::json;

use super::{Call, Command, Done, NOT_ALLOWED, Refused, SessionActor, command, look, typed_name};
use crate::{
    message::Role,
    words::{Phrase, phrase},
};

/// Stands for any of them.
const COMMAND: &Command = &command(&[], Role::Guest, run, Phrase::fixed("", ""));
const FAILED: Phrase = phrase!("That command did not work. Please try again later.", "该命令执行失败，请稍后再试。");
const MAX_ANSWER_BYTES: usize = 1 << 20;

impl SessionActor {
    pub(super) fn added_command(&self, typed: &str) -> Option<&'static Command> {
        let mut commands = self.place.services.extensions.commands(&self.place.to.channel);
        commands.any(|(name, ..)| name == typed).then_some(COMMAND)
    }
}

fn run(session: &mut SessionActor, Call { from, by, argument, .. }: Call<'_>) -> Result<Done, Refused> {
    let (typed, place) = (typed_name(&from.message), &session.place);
    let mut commands = place.services.extensions.commands(&place.to.channel);
    let (name, command, service) = commands.find(|(name, ..)| Some(*name) == typed.as_ref()).ok_or(FAILED)?;
    // The requester's role, since the answer goes to everyone in a group.
    if by.role < command.least() {
        return Err(NOT_ALLOWED.into());
    }
    let params =
        json!({"name": name, "argument": argument, "role": by.role, "language": by.language, "message": from.message});
    let service = service.clone();
    look(async move {
        let answer = service.call("command", &params).await.map_err(|_| FAILED)?;
        let content = answer["content"].as_str().filter(|content| content.len() <= MAX_ANSWER_BYTES);
        content.map(Phrase::verbatim).ok_or_else(|| {
            service.failed("command", "its answer must have a `content` of up to 1 MiB");
            FAILED.into()
        })
    })
}
