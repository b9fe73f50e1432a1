//! The built-in model, so that a gateway with nothing set up still shows that messages get through.

use crate::{markdown, message::text::one_line, store::Line};

pub fn reply(input: &[Line]) -> String {
    let heard: Vec<_> = input.iter().map(|line| markdown::escape(&one_line(&line.text, 500))).collect();
    format!(
        "You said: {}\n\nI am `echo`, a built-in stand-in and not an LLM. To connect one, start Clawpost with a key \
         such as `OPENAI_API_KEY` in its environment, or add a provider to its `config.yaml`.",
        heard.join(" ")
    )
}
