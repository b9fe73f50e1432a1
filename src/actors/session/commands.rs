//! Slash commands. They skip the queue and never reach the model.

use actix::Context;

use super::{SessionActor, queue::Cancelled, turn::Turn};
use crate::{
    config::Thinking,
    markdown::escape,
    message::{
        Kind, Message, Outcome, Role, name_of, named,
        text::{counted, one_line},
    },
    store::{Accepted, Outgoing},
};

const MAX_ARGUMENT_CHARS: usize = 200;

/// A command in the course of being carried out.
struct Call<'a> {
    by: &'a Accepted,
    argument: &'a str,
    effects: &'a mut Cancelled,
}

/// The answer for the chat. `Err` makes the command's outcome a refusal.
type Answer = Result<String, String>;

pub struct Command {
    /// The name in `/help`, then any others that it answers to.
    names: &'static [&'static str],
    help: &'static str,
    run: fn(&mut SessionActor, Call<'_>) -> Answer,
}

const COMMANDS: &[Command] = &[
    Command { names: &["help", "start"], help: "this list", run: help },
    Command { names: &["status"], help: "the model, the queue and the tokens used", run: status },
    Command { names: &["reset"], help: "start a new conversation", run: reset },
    Command { names: &["stop"], help: "stop the reply and drop the waiting messages", run: stop },
    Command { names: &["model"], help: "show or change this chat's model", run: model },
    Command { names: &["thinking", "think"], help: "show or change how hard the model thinks", run: thinking },
    Command { names: &["queue"], help: "show or change what happens to messages sent during a reply", run: queue },
    Command { names: &["whoami"], help: "your id, role and session", run: whoami },
];

/// Anything else that starts with a slash, such as a path, is for the model.
pub fn parse(message: &Message) -> Option<&'static Command> {
    let name = words(message).0.strip_prefix('/').filter(|_| message.kind == Kind::Text && message.is_addressed())?;
    COMMANDS.iter().find(|command| command.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

fn words(message: &Message) -> (&str, &str) {
    let text = message.content.trim();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

impl SessionActor {
    pub(super) fn run_command(&mut self, command: &Command, by: Accepted, ctx: &mut Context<Self>) {
        self.tell_refused(ctx);
        let (mut effects, before) = (Cancelled::default(), self.overrides.clone());
        let argument = one_line(words(&by.message).1, MAX_ARGUMENT_CHARS);
        let (outcome, text) = match (command.run)(self, Call { by: &by, argument: &argument, effects: &mut effects }) {
            Ok(text) => (Outcome::Answered, text),
            Err(text) => (Outcome::Refused, text),
        };
        let settlement = &mut effects.settlement;
        settlement.overrides = (self.overrides != before).then(|| self.overrides.clone());
        settlement.outgoing = Some(Outgoing::notice(text, vec![by.message.id.clone()]));
        settlement.outcomes.extend(Turn::new(by, false).settle(outcome, None));
        self.commit_cancelled(effects, "it was stopped by a command", ctx);
    }

    fn all_turns(&self) -> impl Iterator<Item = &Turn> {
        self.queued().chain(&self.gathered).chain(self.gatherer.turns().filter(|turn| turn.is_addressed()))
    }

    fn queue_rules(&self) -> String {
        format!("{}, {}", name_of(self.policy()), name_of(self.mode()))
    }
}

impl Call<'_> {
    /// Applies the argument, if there is one, to a setting. Settings decide what the owner pays, so guests cannot.
    fn change(&self, apply: impl FnOnce(&str) -> Result<(), String>) -> Result<(), String> {
        match self.argument {
            "" => Ok(()),
            _ if self.by.role == Role::Guest => Err("Guests cannot change settings.".into()),
            argument => apply(argument),
        }
    }
}

fn help(_: &mut SessionActor, _: Call<'_>) -> Answer {
    let lines: String = COMMANDS.iter().map(|command| format!("\n- /{}: {}", command.names[0], command.help)).collect();
    Ok(format!("Write to me and I will answer. These are my commands:\n{lines}"))
}

fn status(session: &mut SessionActor, _: Call<'_>) -> Answer {
    let is_running = session.running.is_some();
    Ok(format!(
        "- Model: {}, thinking {}\n- Now: {}, with {} waiting\n- Queue: {}\n- Context: about {} tokens\n- Used: {} tokens in, {} out",
        escape(&session.model()),
        name_of(session.thinking()),
        if is_running { "answering" } else { "idle" },
        counted(session.all_turns().skip(is_running.into()).map(|turn| turn.messages().len()).sum(), "message"),
        session.queue_rules(),
        session.history.tokens(),
        session.usage.input_tokens,
        session.usage.output_tokens,
    ))
}

fn stop(session: &mut SessionActor, call: Call<'_>) -> Answer {
    *call.effects = session.cancel(|turn| turn.may_be_stopped_by(call.by));
    let waiting = call.effects.turns.iter().skip(call.effects.had_slot.into()).map(|turn| turn.messages().len()).sum();
    match waiting {
        _ if call.effects.turns.is_empty() && session.all_turns().next().is_some() => {
            Err("Only an owner can stop someone else's request.".into())
        }
        _ if call.effects.turns.is_empty() => Ok("There is nothing to stop.".into()),
        0 => Ok("Stopped.".into()),
        _ => Ok(format!("Stopped, and discarded {}.", counted(waiting, "waiting message"))),
    }
}

fn reset(session: &mut SessionActor, call: Call<'_>) -> Answer {
    if call.by.role == Role::Guest && call.by.message.group.is_some() {
        return Err("Guests cannot reset a group's conversation.".into());
    }
    if !session.all_turns().all(|turn| turn.may_be_stopped_by(call.by)) {
        return Err("Someone else's request is under way. Try again when it has been answered.".into());
    }
    let was_busy = session.all_turns().next().is_some();
    let stopped = stop(session, Call { effects: &mut *call.effects, ..call })?;
    call.effects.settlement.reset = true;
    Ok(format!("{}This is a new conversation.", if was_busy { stopped + " " } else { String::new() }))
}

fn model(session: &mut SessionActor, call: Call<'_>) -> Answer {
    call.change(|choice| {
        let resolve = || session.place.services.config.resolve_model(choice);
        let chosen = (!choice.eq_ignore_ascii_case("default")).then(resolve).transpose();
        session.overrides.model =
            chosen.map_err(|error| escape(&format!("Not changed: {error}.").replace('`', "\"")))?;
        Ok(())
    })?;
    Ok(format!("Model: {}\n\nChange it with `/model provider/model` or `/model default`.", escape(&session.model())))
}

fn thinking(session: &mut SessionActor, call: Call<'_>) -> Answer {
    const USAGE: &str = "Change it with `/thinking off`, `minimal`, `low`, `medium`, `high` or `default`.";
    call.change(|choice| {
        let level = named(&choice.to_lowercase()).map_err(|_| format!("There is no such level. {USAGE}"))?;
        session.overrides.thinking = Some(level).filter(|level| *level != Thinking::Default);
        Ok(())
    })?;
    Ok(format!("Thinking: {}\n\n{USAGE}", name_of(session.thinking())))
}

fn queue(session: &mut SessionActor, call: Call<'_>) -> Answer {
    const USAGE: &str = "Change it with `/queue enqueue`, `discard` or `interrupt` (the policy), `/queue followup`, \
                         `steer` or `collect` (how enqueued messages are taken), or `/queue default`.";
    call.change(|choices| {
        let (mut policy, mut mode) = (session.overrides.policy, session.overrides.mode);
        for word in choices.to_lowercase().split_whitespace() {
            match (named(word), named(word)) {
                (Ok(chosen), _) => policy = Some(chosen),
                (_, Ok(chosen)) => mode = Some(chosen),
                _ if word == "default" => (policy, mode) = (None, None),
                _ => return Err(format!("There is no such setting. {USAGE}")),
            }
        }
        (session.overrides.policy, session.overrides.mode) = (policy, mode);
        Ok(())
    })?;
    Ok(format!("Queue: {}\n\n{USAGE}", session.queue_rules()))
}

fn whoami(session: &mut SessionActor, call: Call<'_>) -> Answer {
    let sender = &call.by.message.sender;
    let id = escape(&format!("{}:{}", sender.channel, sender.id));
    Ok(format!("- You: {id}\n- Role: {}\n- Session: {}", name_of(call.by.role), escape(session.place.key.as_str())))
}
