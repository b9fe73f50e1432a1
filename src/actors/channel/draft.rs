//! A reply that is still being written. Nothing here is retried: the finished reply makes up for any failure.

use std::time::{Duration, Instant};

use super::{
    canvas::{Call, Canvas},
    lane::Record,
};
use crate::{
    channels::{Change, Fault, FaultKind, Post},
    markdown::{Format, Growing, escape},
    message::Seq,
};

/// Holds even where the channel's pacing is turned off.
const EDIT_EVERY: Duration = Duration::from_secs(1);

pub struct Draft {
    pub turn: Seq,
    pub canvas: Canvas,
    format: Format,
    source: String,
    text: Growing,
    /// `text` ends in a line of progress, which `source` does not have.
    shows_progress: bool,
    /// So does what was last sent of it.
    sent_progress: bool,
    is_abandoned: bool,
    has_changed: bool,
    /// It is left as it is until the reply is finished.
    is_stalled: bool,
    not_before: Instant,
}

impl Draft {
    pub fn new(turn: Seq, canvas: Canvas, format: Format, now: Instant) -> Self {
        Self {
            turn,
            canvas,
            format,
            source: String::new(),
            shows_progress: false,
            sent_progress: false,
            is_abandoned: false,
            text: Growing::new(format),
            has_changed: false,
            is_stalled: false,
            not_before: now,
        }
    }

    pub fn revise(&mut self, change: Change) {
        // After a restart the old text stays up until there is new text to take its place.
        self.has_changed = change != Change::Restart;
        if change == Change::Restart {
            self.source.clear();
        }
        if std::mem::take(&mut self.shows_progress) || !matches!(change, Change::Append(_)) {
            self.text = Growing::new(self.format);
            self.text.push(&self.source);
        }
        match change {
            Change::Append(text) => {
                self.source += &text;
                self.text.push(&text);
            }
            Change::Progress(doing) => {
                self.text.push(&format!("⏳ {}…", escape(&doing)));
                self.shows_progress = true;
            }
            Change::Restart => {}
        }
    }

    /// Its turn was stopped. Words that were written stay, but a promise of more to come is taken down.
    pub fn abandon(&mut self) {
        (self.is_abandoned, self.has_changed, self.text) = (true, self.sent_progress, Growing::new(self.format));
    }

    pub fn is_over(&self) -> bool {
        self.is_abandoned && self.due().is_none()
    }

    pub fn due(&self) -> Option<Instant> {
        (self.has_changed && !self.is_stalled).then_some(self.not_before)
    }

    /// Renders the newest text. `None` if the chat shows it already.
    pub fn call(&mut self) -> Option<Call> {
        let parts = self.text.parts();
        let index = self.canvas.first_difference(parts, 0).filter(|_| !parts.is_empty() || self.is_abandoned);
        self.sent_progress = self.shows_progress;
        self.has_changed = index.is_some();
        let key = Post::key_of(&format!("draft_{:016x}", fastrand::u64(..)), index?);
        Some(self.canvas.begin(index?, parts.get(index?), false, key, false))
    }

    pub fn answered(&mut self, result: Result<Option<String>, Fault>, now: Instant) -> Option<Record> {
        self.not_before = now + EDIT_EVERY;
        let before = self.canvas.ids();
        match result.map_err(|fault| fault.kind) {
            Ok(id) => self.canvas.succeed(id),
            Err(FaultKind::Transient | FaultKind::Throttled(_)) => {}
            Err(FaultKind::Unanswered) if !self.canvas.was_sending() => {}
            Err(FaultKind::Gone) => {
                self.canvas.forget();
                self.is_stalled = true;
            }
            Err(_) => self.is_stalled = true,
        }
        let shown = self.canvas.ids();
        (shown != before).then_some(Record::Draft { turn: self.turn, shown })
    }
}
