//! A reply that grows in a direct chat. Each frame has the whole text, which must begin with that of the frame before.

use serde_json::{Value, json};

use super::{Qq, outbound::defused};
use crate::{
    channels::{Fault, FaultKind, Post, shared::inert},
    message::Destination,
};

const WRITING: u8 = 1;
const FINISHED: u8 = 10;
/// In a row. A stream that QQ has dropped may fail like an outage, and must not hold up the chat.
const MAX_FAILURES: u8 = 3;

#[derive(Clone)]
pub struct Stream {
    /// The message that it answers, and its number among the answers.
    question: String,
    number: u16,
    frames: u32,
    /// QQ has this, or a beginning of it.
    text: String,
    failures: u8,
}

impl Stream {
    /// A frame that fails uses up its index too.
    fn frame(&mut self, id: Option<&str>, state: u8) -> Value {
        let mut frame = json!({
            "input_mode": "replace", "input_state": state, "content_type": "markdown", "content_raw": self.text,
            "msg_id": self.question, "event_id": self.question, "msg_seq": self.number, "index": self.frames,
        });
        id.into_iter().for_each(|id| frame["stream_msg_id"] = id.into());
        self.frames += 1;
        frame
    }
}

/// Without the space at its end, which the finished reply may not have.
fn streamed(text: &str) -> Result<String, Fault> {
    let text = defused(text.trim_end());
    inert::check_links(&text).map(|()| text)
}

impl Qq {
    pub(super) async fn open_stream(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let closed = || FaultKind::Closed.because("a reply can grow only as an answer");
        let question = self.windows.find(&to.chat_id, &post.reply_to).ok_or_else(closed)?;
        let (number, text) = (self.windows.number(&question, &post.key), streamed(post.text.as_str())?);
        let mut stream = Stream { question, number, frames: 0, text, failures: 0 };
        let opened = self.send_frame(to, &stream.frame(None, WRITING)).await?;
        let id = opened["id"].as_str().ok_or_else(|| FaultKind::Unanswered.because("the stream was given no id"))?;
        self.streams.put(id, Some(stream));
        Ok(id.into())
    }

    /// What the stream cannot show is [`FaultKind::Gone`], so that the reply goes as a new message.
    pub(super) async fn extend_stream(&self, to: &Destination, id: &str, text: &str) -> Result<(), Fault> {
        let grown = match (self.streams.get(id).flatten(), streamed(text)) {
            (Some(stream), Ok(text)) if text.starts_with(&stream.text) => {
                self.advance(to, id, Stream { text, ..stream }, WRITING).await
            }
            _ => Err(FaultKind::Gone.because("a draft is replaced, since what it shows cannot be changed")),
        };
        if grown.as_ref().is_err_and(|fault| fault.kind == FaultKind::Gone) {
            let _ = self.withdraw_stream(to, id).await;
        }
        grown
    }

    pub(super) async fn finish_stream(&self, to: &Destination, id: &str) -> Result<(), Fault> {
        let Some(stream) = self.streams.get(id).flatten() else { return Ok(()) };
        self.advance(to, id, stream, FINISHED).await?;
        self.streams.put(id, None);
        Ok(())
    }

    /// After two minutes QQ no longer takes a message back, so it is finished first.
    pub(super) async fn withdraw_stream(&self, to: &Destination, id: &str) -> Result<(), Fault> {
        let _ = self.finish_stream(to, id).await;
        self.streams.put(id, None);
        self.api.recall(to, id).await
    }

    async fn advance(&self, to: &Destination, id: &str, mut stream: Stream, state: u8) -> Result<(), Fault> {
        if stream.failures >= MAX_FAILURES {
            return Err(FaultKind::Gone.because("a draft is given up, since it keeps failing"));
        }
        // Counted first, since the call may be cut short by its deadline.
        let frame = stream.frame(Some(id), state);
        self.streams.put(id, Some(Stream { failures: stream.failures + 1, ..stream.clone() }));
        match self.send_frame(to, &frame).await {
            Ok(_) => {
                self.streams.put(id, Some(Stream { failures: 0, ..stream }));
                Ok(())
            }
            Err(fault)
                if matches!(fault.kind, FaultKind::Transient | FaultKind::Throttled(_) | FaultKind::Unanswered) =>
            {
                Err(fault)
            }
            Err(fault) => Err(FaultKind::Gone.because(fault.detail)),
        }
    }

    async fn send_frame(&self, to: &Destination, frame: &Value) -> Result<Value, Fault> {
        self.api.post(to, "stream_messages", frame).await?.map_err(|refusal| refusal.fault)
    }
}
