//! The commands about the person who gives them: their rights, their memory and their spending.

use super::{Call, Done, Refused, SessionActor, Turn, bullets, conversation, first_word, look, unavailable};
use crate::{
    agent::Job,
    markdown::escape,
    message::{
        self, Role, name_of, named,
        text::{fenced, one_line},
    },
    store::{Decision, Grouping, Memory},
};

const PAGE: u32 = 20;
const DAY_MILLIS: i64 = 24 * 3600 * 1000;

pub fn whoami(session: &mut SessionActor, Call { from, by, .. }: Call<'_>) -> Result<Done, Refused> {
    let (you, key) = (escape(&by.person()), escape(session.place.key.as_str()));
    Ok(Done::Say(format!("- You: {you}\n- Role: {}\n- Session: {key}", name_of(from.role))))
}

pub fn tools(session: &mut SessionActor, Call { by, .. }: Call<'_>) -> Result<Done, Refused> {
    let runtime = session.place.services.runtime.clone();
    look(async move {
        let tools = runtime.tools(&by, false).await;
        Ok(format!(
            "Tools:{}",
            bullets(tools.iter().map(|tool| format!("`{}`: {}", tool.name, escape(&one_line(&tool.description, 90)))))
        ))
    })
}

pub fn skill(session: &mut SessionActor, Call { from, by, argument, .. }: Call<'_>) -> Result<Done, Refused> {
    if !by.may_use("read_skill") {
        return Err("You may not use skills.".into());
    }
    let (name, request) = first_word(argument);
    if !name.is_empty() {
        return Ok(Done::Queue(Turn::of_command(from, request, Job::Skill(name.into()))));
    }
    let runtime = session.place.services.runtime.clone();
    look(async move {
        let briefing = runtime.briefing(&by.agent).await;
        let rows = briefing
            .skills
            .iter()
            .filter(|skill| skill.is_for_people)
            .map(|skill| escape(&format!("{}: {}", skill.name, skill.description)));
        Ok(format!("Skills:{}\n\nUse one with `/skill NAME your request`.", bullets(rows)))
    })
}

pub fn memory(session: &mut SessionActor, mut call: Call<'_>) -> Result<Done, Refused> {
    const USAGE: &str = "`/memory notes` and `/memory said` list more, `/memory search WORDS` looks for something, `/memory forget \
                         NUMBER` erases one, and `/memory forget all` erases them all, with this chat's transcript.";
    if !call.by.is_private {
        return Err("Memory is personal. Ask me in a direct chat.".into());
    }
    let (store, person) = (session.place.services.store.clone(), call.by.person());
    let rows = |memories: &[Memory]| {
        bullets(memories.iter().map(|memory| escape(&format!("#{}: {}", memory.id, one_line(&memory.text, 1000)))))
    };
    let (verb, rest) = first_word(call.argument);
    let number = rest.trim_start_matches('#').parse::<i64>();
    match (verb.to_lowercase().as_str(), number) {
        ("", _) => look(async move {
            let notes = store.memories(person.clone(), true, i64::MAX, PAGE).await.map_err(unavailable)?;
            let said = store.memories(person, false, i64::MAX, 3).await.map_err(unavailable)?;
            Ok(format!(
                "My newest notes on you:{}\n\nThe last things that you said:{}\n\n{USAGE}",
                rows(&notes),
                rows(&said)
            ))
        }),
        (kind @ ("notes" | "said"), before) => {
            let (page, kind) =
                (store.memories(person, kind == "notes", before.unwrap_or(i64::MAX), PAGE), kind.to_owned());
            look(async move {
                let page = page.await.map_err(unavailable)?;
                let older =
                    page.get(PAGE as usize - 1).map(|last| format!("\n\nOlder ones: `/memory {kind} {}`", last.id));
                Ok(format!("Kept:{}{}", rows(&page), older.unwrap_or_default()))
            })
        }
        ("search", _) => {
            let found = store.search_memory(person, rest.into(), None, PAGE as usize);
            look(async move { Ok(format!("Found:{}", rows(&found.await.map_err(unavailable)?))) })
        }
        ("forget", Ok(id)) => look(async move {
            (store.forget(person, Some(id)).await.map_err(unavailable)? > 0)
                .then(|| "Erased.".into())
                .ok_or("You have no such memory.".into())
        }),
        ("forget", _) if rest.eq_ignore_ascii_case("all") => {
            let started = conversation::start_over(session, &mut call, |_, _| Ok(()))?;
            call.effects.settlement.wiped = true;
            call.effects.settlement.erased = Some(call.from.message.sender.clone());
            Ok(Done::Say(format!(
                "I have erased my notes on you, what you have said, and this chat's transcript. {started}"
            )))
        }
        _ => Err(USAGE.into()),
    }
}

pub fn usage(session: &mut SessionActor, Call { by, .. }: Call<'_>) -> Result<Done, Refused> {
    let services = session.place.services.clone();
    let (today, month) = (services.runtime.today(), services.runtime.date(message::now() - 29 * DAY_MILLIS));
    let mut reports = vec![
        ("You, today", Grouping::Model, today.clone(), Some(by.person())),
        ("You, in 30 days", Grouping::Model, month.clone(), Some(by.person())),
    ];
    if by.role == Role::Owner {
        reports.extend([
            ("Everyone, today", Grouping::Person, today, None),
            ("Everyone, in 30 days", Grouping::Model, month, None),
        ]);
    }
    look(async move {
        let mut text = String::new();
        for (title, grouping, since, person) in reports {
            let totals = services.store.usage(grouping, since, person).await.map_err(unavailable)?;
            let rows = totals.iter().take(10).map(|total| {
                let cost = if total.dollars > 0.0 { format!(", ${:.4}", total.dollars) } else { String::new() };
                let key = if total.key.is_empty() { "the gateway" } else { &total.key };
                format!("{}: {} tokens in, {} out{cost}", escape(key), total.input_tokens, total.output_tokens)
            });
            text += &format!("{title}:{}\n\n", bullets(rows));
        }
        Ok(text.trim_end().into())
    })
}

/// A decision always names its request, so that one that comes late cannot fall on another.
pub fn approve(session: &mut SessionActor, call: Call<'_>) -> Result<Done, Refused> {
    const USAGE: &str = "Answer `/approve NUMBER`, `/approve NUMBER always` or `/approve NUMBER deny`.";
    let (store, (id, word)) = (session.place.services.store.clone(), first_word(call.argument));
    let decision = if word.is_empty() { Ok(Decision::Once) } else { named(&word.to_lowercase()) };
    match (id.parse(), decision) {
        (Ok(id), Ok(decision)) => look(async move {
            store.decide(id, decision).await.map_err(unavailable)?.ok_or("No request with that number is waiting.")?;
            Ok(match decision {
                Decision::Once => "Approved.".into(),
                Decision::Always => "Approved. I will not ask again about this exact command.".into(),
                Decision::Deny => "Denied.".into(),
            })
        }),
        _ if id.is_empty() && call.by.is_private => look(async move {
            let open = store.approvals().await.map_err(unavailable)?.open;
            let rows: String = open
                .iter()
                .map(|open| format!("{}, for {}:\n\n{}\n\n", open.id, escape(&open.person), fenced(&open.command)))
                .collect();
            Ok(if rows.is_empty() { "Nothing is waiting for approval.".into() } else { rows + USAGE })
        }),
        _ => Err(USAGE.into()),
    }
}
