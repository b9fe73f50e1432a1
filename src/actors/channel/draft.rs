//! A reply that is still being written. Nothing here is retried: the finished reply makes up for any failure.

use std::time::{Duration, Instant};

use super::{
    canvas::{Call, Canvas, Stage},
    lane::{Record, Rules},
};
use crate::{
    channels::{Change, Fault, FaultKind, Post, Text},
    markdown::{Format, Growing, Part, escape},
    message::Seq,
};

/// Holds even where the channel's pacing is turned off.
const EDIT_EVERY: Duration = Duration::from_secs(1);
/// Where edits are limited, this many are left for the finished reply.
const SPARE_EDITS: u32 = 2;

pub struct Draft {
    pub turn: Seq,
    pub canvas: Canvas,
    /// The outbox entry that is to take its place. What the turn writes after that is another draft.
    pub heir: Option<i64>,
    format: Format,
    needs_seal: bool,
    only_grows: bool,
    max_edits: Option<u32>,
    calls: u32,
    /// It is no message, and must be shown again this often.
    fades_after: Option<Duration>,
    refresh_at: Option<Instant>,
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
    pub fn new(turn: Seq, canvas: Canvas, rules: &Rules, now: Instant) -> Self {
        let format = rules.can.format;
        Self {
            turn,
            heir: None,
            format,
            needs_seal: rules.can.seals_drafts,
            only_grows: rules.can.drafts_only_grow.is_some(),
            max_edits: rules.can.max_edits,
            calls: 0,
            fades_after: rules.can.previews.filter(|_| !canvas.to.is_group && canvas.is_blank()),
            refresh_at: None,
            is_stalled: rules.can.drafts_only_grow.is_some_and(|has_drafts| !has_drafts(&canvas.to)),
            canvas,
            source: String::new(),
            shows_progress: false,
            sent_progress: false,
            is_abandoned: false,
            text: Growing::new(format),
            has_changed: false,
            not_before: now,
        }
    }

    pub fn revise(&mut self, change: Change) {
        if self.only_grows && matches!(change, Change::Progress(_)) {
            return;
        }
        // After a restart the old text stays up until there is new text to take its place.
        self.has_changed = change != Change::Restart;
        if change == Change::Restart {
            self.source.clear();
        }
        if std::mem::take(&mut self.shows_progress) || !matches!(change, Change::Append(_)) {
            self.rewrite();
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
        // The cut of a long reply may come anywhere in the second half of a message.
        if self.only_grows && !self.is_stalled {
            self.is_stalled = self.format.unit.measure(&self.source) > self.format.limit / 2;
        }
    }

    /// Its turn was stopped. Words that were written stay, but a promise of more to come is taken down.
    pub fn abandon(&mut self) {
        (self.is_abandoned, self.is_stalled, self.refresh_at) = (true, false, None);
        self.has_changed = self.fades_after.is_none() && (self.sent_progress || self.needs_seal);
        self.rewrite();
    }

    /// Without the line of progress.
    fn rewrite(&mut self) {
        self.text = Growing::new(self.format);
        self.text.push(&self.source);
    }

    pub fn is_over(&self) -> bool {
        self.is_abandoned && self.due().is_none()
    }

    pub fn due(&self) -> Option<Instant> {
        self.has_changed.then_some(self.not_before).or(self.refresh_at).filter(|_| !self.is_stalled)
    }

    /// Renders the newest text. `None` if the chat shows it already.
    pub fn call(&mut self) -> Option<Call> {
        if self.fades_after.is_some() {
            (self.has_changed, self.refresh_at) = (false, None);
            let text = Text::Markup(self.text.parts().last()?.markup().into());
            return Some(Call::Preview { turn: self.turn, text });
        }
        let call = match self.is_abandoned {
            true if self.sent_progress => paint(&mut self.canvas, self.text.parts())
                .or_else(|| self.needs_seal.then(|| self.canvas.begin_seal())?),
            true => self.canvas.begin_seal(),
            false => {
                self.sent_progress = self.shows_progress;
                Some(self.text.parts())
                    .filter(|parts| !parts.is_empty())
                    .and_then(|parts| paint(&mut self.canvas, parts))
            }
        };
        self.has_changed = call.is_some();
        call
    }

    pub fn answered(&mut self, result: Result<Option<String>, Fault>, now: Instant) -> Option<Record> {
        self.not_before = now + EDIT_EVERY;
        if let Some(lifetime) = self.fades_after {
            self.refresh_at = (!self.is_abandoned).then(|| now + lifetime);
            return None;
        }
        if let Some(most) = self.max_edits.filter(|_| !self.is_abandoned) {
            // The pauses grow, so that the few edits last. The first call was no edit.
            self.calls += 1;
            self.not_before = now + EDIT_EVERY * self.calls;
            self.is_stalled = self.calls + SPARE_EDITS > most;
        }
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

fn paint(canvas: &mut Canvas, parts: &[Part]) -> Option<Call> {
    let index = canvas.first_difference(parts, 0)?;
    let key = Post::key_of(&format!("draft_{:016x}", fastrand::u64(..)), index);
    Some(canvas.begin(index, parts.get(index), false, key, Stage::Draft))
}
