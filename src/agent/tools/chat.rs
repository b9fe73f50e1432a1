//! The tools that go through the gateway's own pipeline: sending to a chat, and starting a background task.

use super::{Outcome, Scope};
use crate::{
    agent::reasoning::ReasoningFilter,
    markdown::escape,
    message::{Destination, Role, SessionKey, text::one_line},
    store::{Outgoing, Purpose},
};

pub async fn send(scope: Scope<'_>, text: &str, to: Option<&str>) -> Outcome {
    let text =
        &Some(ReasoningFilter::clean(text)).filter(|text| !text.is_empty()).ok_or("There is nothing to send.")?;
    let (here, sender) = (scope.by.chat(), &scope.by.message.origin().sender);
    let (chat, outgoing) = match to.filter(|to| !to.is_empty() && *to != SessionKey::of(&here).as_str()) {
        None if !scope.by.has_chat() => return Err("There is no chat here. Name one with `to`.".into()),
        // A block, since the chat's answer is still to come.
        None => (here, Outgoing { purpose: Purpose::Block, ..Outgoing::notice(text.into(), Vec::new()) }),
        Some(key) => {
            // Only an owner speaks in the bot's own voice.
            let from = escape(&one_line(&format!("{} ({})", sender.name, sender.person()), 120));
            let text = if scope.by.role == Role::Owner { text.into() } else { format!("From {from}:\n\n{text}") };
            (elsewhere(scope, key).await?, Outgoing::notice(text, Vec::new()))
        }
    };
    scope.runtime.store.enqueue(chat, outgoing).await.map_err(|error| error.to_string())?;
    Ok("It is on its way.".into())
}

async fn elsewhere(Scope { runtime, by, .. }: Scope<'_>, key: &str) -> Result<Destination, String> {
    if by.role == Role::Guest {
        return Err("A guest cannot send to another chat.".into());
    }
    let channels: Vec<_> = runtime.config.channels.iter().map(|channel| channel.name.as_str()).collect();
    let chat = SessionKey::parse(key).filter(|chat| channels.contains(&chat.channel.as_str()));
    let chat =
        chat.ok_or_else(|| format!("`to` is written channel:chatId, and the channels are: {}", channels.join(", ")))?;
    match runtime.store.is_group(SessionKey::of(&chat)).await.map_err(|error| error.to_string())? {
        None if by.role != Role::Owner => {
            Err("Only an owner can send to a chat that has never talked to the bot.".into())
        }
        is_group => Ok(Destination { is_group: is_group == Some(true), ..chat }),
    }
}

pub async fn delegate(Scope { runtime, by, .. }: Scope<'_>, task: String) -> Outcome {
    if task.trim().is_empty() {
        return Err("The task is empty.".into());
    }
    match runtime.store.start_task(by.origin(), by.role, task).await.map_err(|error| error.to_string())? {
        true => Ok("Started. Its report will come as a later message; do not wait for it.".into()),
        false => Err("This person has too many tasks under way already.".into()),
    }
}
