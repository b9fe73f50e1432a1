//! Polls and buttons. Zulip shows such a widget in the place of its message, and keeps votes as submessages of that.

use serde::Deserialize;
use serde_json::{Value, json};

use super::wire::Submessage;
use crate::{
    channels::shared::remarks,
    message::{Button, Poll, text::one_line},
};

const POLL: &str = "/poll";

/// A submessage's content, as far as it concerns a poll.
#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Start { extra_data: Options },
    Suggestion { idx: u64, option: String },
}

#[derive(Deserialize)]
struct Options {
    options: Vec<String>,
}

#[derive(Deserialize)]
pub struct Vote {
    /// Who added the option, and its number among theirs.
    key: String,
    /// 1, or -1 to take it back.
    vote: i8,
}

/// One line that mentions nobody. Mentions are looked for in a widget's message too.
fn inert(words: &str) -> String {
    one_line(words, usize::MAX).replace("@*", "@\u{200b}*")
}

/// The only message of the bot's that begins with a slash.
pub fn poll(Poll { question, options }: &Poll) -> String {
    // Zulip takes a list's mark off each line, and would otherwise take the sign off `-5`.
    options.iter().fold(format!("{POLL} {}", inert(question)), |lines, option| lines + "\n- " + &inert(option))
}

/// What the model is told of a person's poll, which is no command for the gateway.
pub fn read_poll(content: &str) -> Option<String> {
    let mut lines =
        content.strip_prefix(POLL).filter(|rest| rest.starts_with(char::is_whitespace))?.lines().map(str::trim);
    let question = lines.next()?;
    Some(remarks::poll(question, &Vec::from_iter(lines.filter(|line| !line.is_empty()))))
}

/// A list for the apps that show no buttons, and the `widget_content`. A press sends `call` and the button's value.
pub fn form(buttons: &[Button], call: &str) -> (String, Value) {
    let row = |(Button { label, value }, number): (&Button, usize)| match value == label {
        true => format!("{number}. {}\n", inert(label)),
        false => format!("{number}. {}: `{}`\n", inert(label), inert(value)),
    };
    let choice = |Button { label, value }: &Button| {
        let reply = format!("{call}{}", inert(value));
        json!({"type": "multiple_choice", "short_name": label, "long_name": "", "reply": reply})
    };
    let form = json!({"type": "choices", "heading": "", "choices": Value::from_iter(buttons.iter().map(choice))});
    (buttons.iter().zip(1..).map(row).collect(), json!({"widget_type": "zform", "extra_data": form}))
}

impl Vote {
    /// `None` if the poll has no such option.
    pub fn remark(&self, poll: &[Submessage]) -> Option<String> {
        let (author, number) = self.key.split_once(',')?;
        let named = |said: &Submessage| match serde_json::from_str(&said.content).ok()? {
            Entry::Start { extra_data } if author == "canned" => {
                extra_data.options.into_iter().nth(number.parse().ok()?)
            }
            Entry::Suggestion { idx, option } => (self.key == format!("{},{idx}", said.sender_id)).then_some(option),
            Entry::Start { .. } => None,
        };
        let option = one_line(&poll.iter().find_map(named)?, 200);
        Some(if self.vote > 0 {
            remarks::voted(&[&option])
        } else {
            format!("[Took back the vote {option} in your poll]")
        })
    }
}
