//! The built-in model, so that a gateway with nothing set up still shows that messages get through.

use crate::{markdown, message::text::one_line, store::Line};

pub fn reply(lines: &[Line]) -> String {
    format!(
        "You said: {}\n\nI am `echo`, a built-in stand-in and not an LLM. To connect one, start Clawpost with a key \
         such as `OPENAI_API_KEY` in its environment, or add a provider to its `config.yaml`.",
        markdown::escape(&one_line(lines.last().map_or("", |line| &line.text), 500))
    )
}
