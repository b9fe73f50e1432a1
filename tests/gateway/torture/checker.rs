//! Holds the gateway to its promises. The outcomes that it has recorded are claims, which the chats must bear out.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::{Ledger, OPENING, Said, Shown, numbers};

const NOTICE: &str = "Something went wrong on my side";
const BREAK: &str = "(That reply broke off, so I am starting it again.)";
/// A session gives up on a turn after this many.
const DEATHS: usize = 3;

/// What the gateway says became of a message.
pub struct Claim {
    pub outcome: String,
    pub turn: i64,
}

/// By the message's number.
pub type Claims = BTreeMap<usize, Claim>;

#[derive(Debug)]
struct Turn {
    id: i64,
    messages: Vec<usize>,
    has_failed: bool,
}

impl Turn {
    fn ends_with(&self, shown: &Shown) -> bool {
        if self.has_failed { shown.text.starts_with(NOTICE) } else { shown.answers() == self.messages }
    }

    /// Whether it can be this turn's draft or block, or a first copy of its end.
    fn may_show(&self, shown: &Shown) -> bool {
        let mut named = numbers('p', &shown.text).into_iter().chain(shown.answers().into_iter().take(1));
        named.all(|first| first == self.messages[0]) && (self.has_failed || !shown.text.starts_with(NOTICE))
    }
}

pub fn broken_promises(ledger: &Ledger, claims: &Claims) -> Vec<String> {
    let (mut broken, mut given_up) = (ledger.offences.clone(), Vec::new());
    for chat in BTreeSet::from_iter(ledger.said.iter().map(|said| said.chat)) {
        let shown = Vec::from_iter(ledger.shown.iter().filter(|shown| shown.chat == chat && !shown.text.is_empty()));
        let checked = turns(ledger.said.iter().filter(|said| said.chat == chat), claims).and_then(|turns| {
            let failed = turns.iter().filter(|turn| turn.has_failed && !ledger.doomed.contains(&turn.id));
            given_up.extend(failed.map(|turn| turn.messages[0]));
            follow(&turns, &shown).and_then(|()| read(&shown))
        });
        broken.extend(checked.err().map(|why| format!("in chat {chat}, {why}")));
    }
    if given_up.len() * DEATHS > ledger.panics.get("session").copied().unwrap_or(0) {
        broken.push(format!("the turns of {given_up:?} failed with too few panics to explain it"));
    }
    let mut seen = BTreeSet::new();
    broken.extend(ledger.effects.iter().filter(|call| !seen.insert(*call)).map(|call| format!("{call} ran twice")));
    broken
}

/// A chat's turns, in the order in which its people wrote.
fn turns<'a>(said: impl Iterator<Item = &'a Said>, claims: &Claims) -> Result<Vec<Turn>, String> {
    let mut turns = Vec::<Turn>::new();
    for &Said { number, .. } in said {
        let Claim { outcome, turn: id } = claims.get(&number).ok_or(format!("q{number} was acknowledged and lost"))?;
        match (turns.last_mut().filter(|turn| turn.id == *id), outcome.as_str()) {
            (None, "answered" | "failed") => {
                turns.push(Turn { id: *id, messages: vec![number], has_failed: outcome == "failed" })
            }
            (Some(turn @ Turn { has_failed: false, .. }), "merged")
            | (Some(turn @ Turn { has_failed: true, .. }), "failed") => turn.messages.push(number),
            _ => return Err(format!("q{number} ended as {outcome} in turn {id}, after {:?}", turns.last())),
        }
    }
    Ok(turns)
}

/// Each turn ends once, in order. Only a block, or a message in the gap, may stand before its end.
fn follow(turns: &[Turn], shown: &[&Shown]) -> Result<(), String> {
    // How many turns may have ended so far. Notices are all alike, so one in the gap can be read in two ways.
    let mut ended = BTreeSet::from([0]);
    for (place, message) in shown.iter().enumerate() {
        let is_extra = message.is_in_the_gap || is_block(message);
        let next = ended.iter().filter_map(|count| Some((count, turns.get(*count)?))).flat_map(|(count, turn)| {
            [turn.ends_with(message).then_some(count + 1), (is_extra && turn.may_show(message)).then_some(*count)]
        });
        let next = BTreeSet::from_iter(next.flatten());
        if next.is_empty() {
            let due = ended.last().and_then(|count| turns.get(*count));
            return Err(format!("a message is out of place where {due:?} is due:{}", around(place, shown)));
        }
        ended = next;
    }
    match ended.last().and_then(|count| turns.get(*count)) {
        Some(turn) => Err(format!("{turn:?} never ends:{}", around(shown.len(), shown))),
        None => Ok(()),
    }
}

/// Each reply opens once, or again after a marked break.
fn read(shown: &[&Shown]) -> Result<(), String> {
    let is_garbled = |place: &usize| {
        let (text, follows_block) = (&shown[*place].text, place.checked_sub(1).is_some_and(|it| is_block(shown[it])));
        let openings = usize::from(follows_block && !text.starts_with(BREAK)) + text.matches(OPENING).count();
        openings > 1 || (openings == 0 && !shown[*place].answers().is_empty())
    };
    (0..shown.len())
        .find(is_garbled)
        .map_or(Ok(()), |place| Err(format!("a reply is garbled:{}", around(place, shown))))
}

fn is_block(shown: &Shown) -> bool {
    shown.key.is_some() && shown.answers().is_empty() && !shown.text.starts_with(NOTICE)
}

fn around(place: usize, shown: &[&Shown]) -> String {
    let line = |(at, Shown { text, life, is_in_the_gap, .. }): (usize, &&Shown)| {
        let (mark, gap) = (if at == place { '>' } else { ' ' }, if *is_in_the_gap { ", in the gap" } else { "" });
        format!("\n {mark} life {life}{gap}: {text:?}")
    };
    shown.iter().enumerate().skip(place.saturating_sub(3)).take(7).map(line).collect()
}

#[test]
fn it_finds_each_broken_promise() {
    // Each event is a send, unless it is one of the first few below.
    let finds = |outcomes: &[&str], events: &[&str]| {
        let mut ledger = Ledger::default();
        ledger.said.extend((1..=2).map(|number| Said { number, chat: 3, wants_tool: false, is_acknowledged: true }));
        for (key, event) in events.iter().enumerate() {
            let text = event.replace('*', OPENING);
            match text.split_once(' ').unwrap_or((&text, "")) {
                ("kill", _) => ledger.note_kill(),
                ("panic", turn) => _ = ledger.doomed.insert(turn.parse().unwrap()),
                ("tool", name) => ledger.effects.push(name.into()),
                ("edit", text) => ledger.edit(ledger.shown.len(), text),
                ("keyed", text) => ledger.send_once(3, text, &key.to_string()),
                _ => _ = ledger.send(3, &text, false),
            }
        }
        let claim = |(outcome, number): (&&str, usize)| {
            (number, Claim { outcome: outcome.to_string(), turn: if *outcome == "merged" { 1 } else { number as i64 } })
        };
        broken_promises(&ledger, &outcomes.iter().zip(1..).map(claim).collect()).join("\n")
    };
    let (both, merged, failed) = (&["answered"; 2][..], &["answered", "merged"][..], &["failed", "answered"][..]);
    let (one, two, anew) = ("* p1 a1 END", "* p2 a2 END", &*format!("keyed {BREAK} * p1 a1 a2 END"));
    for (outcomes, events, finding) in [
        (both, &[one, "kill", one, "* p2", "kill", two, "tool x", "tool y"][..], ""),
        (failed, &["panic 1", NOTICE, "kill", NOTICE, two], ""),
        (merged, &["keyed * p1", anew], ""),
        (&both[..1], &[one], "q2 was acknowledged and lost"),
        (&["answered", "refused"], &[one], "q2 ended as refused"),
        (both, &[one], "never ends"),
        (both, &[two, one], "out of place"),
        (both, &[one, one, two], "out of place"),
        (both, &["* p1", one, two], "out of place"),
        (both, &[one, "* p1", "kill", two], "out of place"),
        (both, &["* p1", "edit * p1 more", "kill", one, two], "out of place"),
        (failed, &["panic 1", two], "out of place"),
        (failed, &["panic 1", NOTICE, NOTICE, two], "out of place"),
        (failed, &[NOTICE, two], "too few panics"),
        (merged, &["keyed * p1", "keyed * p1 a1 a2 END"], "garbled"),
        (both, &[one, two, "tool x", "tool x"], "x ran twice"),
    ] {
        let found = finds(outcomes, events);
        assert!(found.contains(finding) && found.is_empty() == finding.is_empty(), "{events:?}: {found}");
    }
}
