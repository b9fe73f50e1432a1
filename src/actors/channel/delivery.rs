//! One outbox entry on its way, part by part, and what each refusal of the platform does to it.

use std::time::Instant;

use super::{
    canvas::{Call, Canvas},
    lane::{Record, Rules},
};
use crate::{
    channels::{Fault, FaultKind, Post},
    markdown::{self, Part},
    message::{Millis, Seq, name_of, now},
    metrics::METRICS,
    store::{Entry, EntryState, Outgoing, Progress, Purpose},
};

pub struct Delivery {
    pub id: i64,
    pub turn: Option<Seq>,
    pub purpose: Purpose,
    pub expires: Instant,
    pub canvas: Canvas,
    key: String,
    created_at: Millis,
    parts: Vec<Part>,
    progress: Progress,
    /// The platform refused the present part's markup.
    as_plain: bool,
    last_error: Option<String>,
}

impl Delivery {
    /// `draft` holds the ids of the messages in which its turn's draft was left.
    pub fn new(entry: Entry, draft: Vec<String>, expires: Instant, rules: &Rules) -> Self {
        let Outgoing { text, purpose, turn, reply_to } = entry.outgoing;
        let mut progress = entry.progress.unwrap_or(Progress { shown: draft, ..Progress::default() });
        let mut parts = markdown::render(&text, rules.format);
        progress.halved.retain(|&index| halve(&mut parts, index));
        let canvas = Canvas::new(entry.to.into(), reply_to, std::mem::take(&mut progress.shown));
        Self {
            id: entry.id,
            turn,
            purpose,
            expires,
            canvas,
            key: entry.key,
            created_at: entry.created_at,
            parts,
            progress,
            as_plain: false,
            last_error: None,
        }
    }

    /// Counts and logs how it ended.
    pub fn report(&self, state: EntryState) {
        METRICS
            .deliveries
            .get_or_create(&[("channel", self.canvas.to.channel.clone()), ("state", name_of(state))])
            .inc();
        METRICS.delivery.observe((now() - self.created_at) as f64 / 1000.0);
        tracing::debug!(seq = self.turn, entry = self.id, ?state, "an outbox entry is finished");
    }

    fn next_index(&self) -> Option<usize> {
        self.canvas.first_difference(&self.parts, self.progress.settled)
    }

    /// The last record, if there is nothing more to do.
    pub fn conclusion(&self, now: Instant) -> Option<Record> {
        match self.next_index() {
            None => Some(self.record()),
            Some(_) => (now >= self.expires).then(|| self.record_as(EntryState::Expired)),
        }
    }

    pub fn call(&mut self) -> Option<Call> {
        let index = self.next_index()?;
        let is_final = self.purpose != Purpose::Block && index + 1 == self.parts.len();
        Some(self.canvas.begin(index, self.parts.get(index), self.as_plain, Post::key_of(&self.key, index), is_final))
    }

    /// Returns what to store, if anything has changed that a restart must know.
    pub fn answered(&mut self, result: Result<Option<String>, Fault>, rules: &Rules) -> Option<Record> {
        let index = self.canvas.index();
        let fault = match result {
            Ok(id) => return Some(self.settle(index, id)),
            Err(fault) => fault,
        };
        self.last_error = Some(fault.detail);
        match fault.kind {
            FaultKind::Transient | FaultKind::Throttled(_) | FaultKind::Unauthorized => return None,
            FaultKind::Unanswered if rules.is_idempotent || !self.canvas.was_sending() => return None,
            // It may have arrived. Once more is worth the risk of a repeat; more than that is a flood.
            FaultKind::Unanswered if self.progress.unanswered != Some(index) => self.progress.unanswered = Some(index),
            FaultKind::Unanswered => {
                self.progress.uncertain = true;
                return Some(self.settle(index, None));
            }
            _ if self.canvas.was_deleting() => self.canvas.forget(),
            FaultKind::Gone if !self.canvas.was_sending() => self.canvas.forget(),
            FaultKind::BadMarkup if !self.as_plain => self.as_plain = true,
            FaultKind::TooLong if halve(&mut self.parts, index) => self.progress.halved.push(index),
            _ => return Some(self.record_as(EntryState::Failed)),
        }
        Some(self.record())
    }

    fn settle(&mut self, index: usize, id: Option<String>) -> Record {
        self.canvas.succeed(id);
        (self.progress.settled, self.as_plain) = (self.parts.len().min(index + 1), false);
        self.record()
    }

    fn record(&self) -> Record {
        self.record_as(match self.next_index() {
            Some(_) => EntryState::Pending,
            None if self.progress.uncertain => EntryState::Uncertain,
            None => EntryState::Delivered,
        })
    }

    fn record_as(&self, state: EntryState) -> Record {
        let progress = Progress { shown: self.canvas.ids(), ..self.progress.clone() };
        Record::Entry { id: self.id, progress, state, error: self.last_error.clone() }
    }
}

/// Says whether the part could be divided.
fn halve(parts: &mut Vec<Part>, index: usize) -> bool {
    parts.get(index).and_then(Part::halve).map(|halves| drop(parts.splice(index..=index, halves))).is_some()
}
