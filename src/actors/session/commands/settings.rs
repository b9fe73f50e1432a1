//! The commands that show or change this chat's settings.

use super::{Call, Done, Refused, SessionActor, bullets};
use crate::{
    config::Thinking,
    markdown::escape,
    message::{Role, name_of, named, text::one_line},
};

const MAX_ARGUMENT_CHARS: usize = 200;

impl SessionActor {
    pub(super) fn queue_rules(&self) -> String {
        format!("{}, {}", name_of(self.policy()), name_of(self.mode()))
    }
}

impl Call<'_> {
    /// Applies the argument, if there is one, to a setting. Settings decide what the owner pays, so guests cannot.
    fn change(&self, apply: impl FnOnce(&str) -> Result<(), String>) -> Result<(), Refused> {
        match self.argument {
            "" => Ok(()),
            _ if self.from.role == Role::Guest => Err("Guests cannot change settings.".into()),
            argument => Ok(apply(&one_line(argument, MAX_ARGUMENT_CHARS))?),
        }
    }
}

pub fn choose_model(session: &mut SessionActor, call: &Call<'_>) -> Result<(), Refused> {
    call.change(|choice| {
        let resolve = || session.place.services.config.models.resolve(choice);
        let chosen = (!choice.eq_ignore_ascii_case("default")).then(resolve).transpose();
        session.overrides.model =
            chosen.map_err(|error| escape(&format!("Not changed: {error}.").replace('`', "\"")))?;
        Ok(())
    })
}

pub fn model(session: &mut SessionActor, call: Call<'_>) -> Result<Done, Refused> {
    choose_model(session, &call)?;
    let model = escape(&session.model(&call.by));
    Ok(Done::Say(format!("Model: {model}\n\nChange it with `/model NAME` or `/model default`. /models lists them.")))
}

pub fn models(session: &mut SessionActor, Call { by, .. }: Call<'_>) -> Result<Done, Refused> {
    let (models, current) = (&session.place.services.config.models, session.model(&by));
    let mut all = models.named_by(&by.agent);
    all.insert(current.clone());
    let row = |model: &String| {
        let aliases: String = models
            .aliases
            .iter()
            .filter(|(_, full)| *full == model)
            .map(|(alias, _)| format!(", or {alias}"))
            .collect();
        escape(&format!("{model}{aliases}{}", if *model == current { " (in use)" } else { "" }))
    };
    let list = bullets(all.iter().map(row));
    Ok(Done::Say(format!("Models:{list}\n\nAny other of these providers' works too, as `provider/model`.")))
}

pub fn thinking(session: &mut SessionActor, call: Call<'_>) -> Result<Done, Refused> {
    const USAGE: &str = "Change it with `/thinking off`, `minimal`, `low`, `medium`, `high` or `default`.";
    call.change(|choice| {
        let level = named(&choice.to_lowercase()).map_err(|_| format!("There is no such level. {USAGE}"))?;
        session.overrides.thinking = Some(level).filter(|level| *level != Thinking::Default);
        Ok(())
    })?;
    Ok(Done::Say(format!("Thinking: {}\n\n{USAGE}", name_of(session.thinking(&call.by)))))
}

pub fn queue(session: &mut SessionActor, call: Call<'_>) -> Result<Done, Refused> {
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
    Ok(Done::Say(format!("Queue: {}\n\n{USAGE}", session.queue_rules())))
}
