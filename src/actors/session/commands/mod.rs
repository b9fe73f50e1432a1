//! Slash commands. One table gives their names, who may use them, `/help` and the platforms' menus.

mod conversation;
mod personal;
mod settings;

use actix::prelude::*;
use futures_util::future::LocalBoxFuture;

use super::{SessionActor, queue::Cancelled, turn::Turn};
use crate::{
    agent::Requester,
    message::{Kind, Message, Outcome, Role},
    store::{Accepted, Outgoing, StoreError},
};

pub struct Command {
    /// The name in `/help`, then any others that it answers to.
    names: &'static [&'static str],
    help: &'static str,
    least: Role,
    run: fn(&mut SessionActor, Call<'_>) -> Result<Done, Refused>,
}

const fn command(
    names: &'static [&'static str],
    least: Role,
    run: fn(&mut SessionActor, Call<'_>) -> Result<Done, Refused>,
    help: &'static str,
) -> Command {
    Command { names, help, least, run }
}

#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    command(&["help", "start"], Role::Guest, help, "list the commands"),
    command(&["status"], Role::Guest, conversation::status, "the model, the queue and the tokens used"),
    command(&["new"], Role::Guest, conversation::new, "start a new conversation, with another model if you name one"),
    command(&["reset"], Role::Guest, conversation::reset, "start a new conversation"),
    command(&["stop"], Role::Guest, conversation::stop, "stop the reply and drop the waiting messages"),
    command(&["steer"], Role::Guest, conversation::steer, "add something to the request that is being worked on"),
    command(&["compact"], Role::Guest, conversation::compact, "summarise the conversation to make room"),
    command(&["context"], Role::Guest, conversation::context, "what the model is sent, and how big it is"),
    command(&["export"], Role::Guest, conversation::export, "show this chat's transcript"),
    command(&["model"], Role::Guest, settings::model, "show or change this chat's model"),
    command(&["models"], Role::Member, settings::models, "list the models"),
    command(&["thinking", "think"], Role::Guest, settings::thinking, "show or change how hard the model thinks"),
    command(&["queue"], Role::Guest, settings::queue, "show or change what happens to messages sent during a reply"),
    command(&["tools"], Role::Guest, personal::tools, "list the tools that work for you here"),
    command(&["skill"], Role::Guest, personal::skill, "list the skills, or use one"),
    command(&["memory"], Role::Guest, personal::memory, "see or erase what is kept about you"),
    command(&["usage"], Role::Guest, personal::usage, "tokens and cost"),
    command(&["approve"], Role::Owner, personal::approve, "decide on a shell command"),
    command(&["whoami"], Role::Guest, personal::whoami, "your id, role and session"),
];

/// A command in the course of being carried out.
struct Call<'a> {
    from: &'a Accepted,
    by: Requester,
    argument: &'a str,
    effects: &'a mut Cancelled,
}

enum Done {
    Say(String),
    /// An answer from the store or the disk. Later messages wait for it, so it must not touch the network.
    Look(LocalBoxFuture<'static, Result<String, Refused>>),
    /// The command is work for the model, and takes its place in the queue.
    Queue(Turn),
}

/// Why not, for the chat.
struct Refused(String);

impl<T: Into<String>> From<T> for Refused {
    fn from(why: T) -> Self {
        Self(why.into())
    }
}

fn unavailable(_: StoreError) -> Refused {
    "The store is not available. Please try again later.".into()
}

fn look(answer: impl Future<Output = Result<String, Refused>> + 'static) -> Result<Done, Refused> {
    Ok(Done::Look(Box::pin(answer)))
}

fn bullets(rows: impl IntoIterator<Item = String>) -> String {
    Some(rows.into_iter().map(|row| format!("\n- {row}")).collect::<String>())
        .filter(|list| !list.is_empty())
        .unwrap_or_else(|| " none".into())
}

/// Each command that anyone may use, with its description.
pub fn menu() -> Vec<(&'static str, &'static str)> {
    COMMANDS
        .iter()
        .filter(|command| command.least == Role::Guest)
        .map(|command| (command.names[0], command.help))
        .collect()
}

/// Anything else that starts with a slash, such as a path, is for the model.
pub fn parse(message: &Message) -> Option<&'static Command> {
    let is_typed = message.kind == Kind::Text && message.is_addressed() && message.task.is_none();
    let name = first_word(&message.content).0.strip_prefix('/').filter(|_| is_typed)?;
    COMMANDS.iter().find(|command| command.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim().split_once(char::is_whitespace).map_or((text.trim(), ""), |(word, rest)| (word, rest.trim()))
}

fn help(_: &mut SessionActor, call: Call<'_>) -> Result<Done, Refused> {
    let allowed = COMMANDS.iter().filter(|command| command.least <= call.from.role);
    let list = bullets(allowed.map(|command| format!("/{}: {}", command.names[0], command.help)));
    Ok(Done::Say(format!("Write to me and I will answer. These are my commands:\n{list}")))
}

impl SessionActor {
    pub(super) fn run_command(&mut self, command: &Command, turn: Turn, ctx: &mut Context<Self>) {
        self.tell_refused(ctx);
        let (mut effects, before, from) = (Cancelled::default(), self.overrides.clone(), turn.first());
        let call = Call {
            from,
            by: turn.requester(&self.place),
            argument: first_word(&from.message.content).1,
            effects: &mut effects,
        };
        let done = if from.role >= command.least {
            (command.run)(self, call)
        } else {
            Err("You may not use this command.".into())
        };
        effects.settlement.overrides = (self.overrides != before).then(|| self.overrides.clone());
        match done {
            Ok(Done::Say(text)) => self.conclude(turn, Ok(text), effects, ctx),
            Err(refused) => self.conclude(turn, Err(refused), effects, ctx),
            Ok(Done::Look(answer)) => {
                self.is_looking = true;
                ctx.spawn(answer.into_actor(self).map(|answer, this, ctx| {
                    this.is_looking = false;
                    this.conclude(turn, answer, effects, ctx);
                    this.advance(ctx);
                }));
            }
            Ok(Done::Queue(mut work)) => {
                work.is_promised = turn.is_promised;
                self.gatherer.push_whole(work, std::time::Instant::now());
            }
        }
    }

    fn conclude(
        &mut self,
        command: Turn,
        answer: Result<String, Refused>,
        mut effects: Cancelled,
        ctx: &mut Context<Self>,
    ) {
        let (outcome, text) =
            answer.map_or_else(|Refused(why)| (Outcome::Refused, why), |text| (Outcome::Answered, text));
        effects.settlement.outgoing = Some(Outgoing::notice(text, command.message_ids()));
        effects.settlement.outcomes.extend(command.settle(outcome, None));
        self.commit_cancelled(effects, "it was stopped by a command", ctx);
    }
}
