//! Groups into one turn what was one action: an album, a paste that the app cut up, or a burst in `collect` mode.

use std::{collections::VecDeque, time::Instant};

use super::turn::Turn;
use crate::config::QueueSettings;

/// A wait that starts again with each arrival, up to a limit.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub closes: Instant,
    limit: Instant,
}

impl Window {
    pub fn open(now: Instant, settings: &QueueSettings) -> Self {
        Self { closes: now, limit: now + settings.max_window.0 }.extended(now, settings)
    }

    pub fn extended(self, now: Instant, settings: &QueueSettings) -> Self {
        Self { closes: self.limit.min(now + settings.quiet_window.0), ..self }
    }
}

/// What is known of a message beyond its own fields.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hints {
    /// It is so near the platform's length limit that the rest may follow.
    pub may_continue: bool,
    /// The session is in `collect` mode.
    pub collects: bool,
}

#[derive(Debug)]
struct Gathering {
    turn: Turn,
    window: Window,
    expects_parts: bool,
}

#[derive(Debug)]
pub struct Gatherer {
    pub settings: QueueSettings,
    open: VecDeque<Gathering>,
    /// The last album that was meant for the bot, whose stragglers are too.
    last_album: Option<String>,
    /// Whose paste for the bot was closed before its end had come, and until when that may still come.
    last_paste: Option<(String, Instant)>,
}

/// A finished group of messages.
#[derive(Debug)]
pub enum Gathered {
    ForBot(Turn),
    /// People in a group talking among themselves.
    Overheard(Turn),
}

impl Gatherer {
    pub fn new(settings: QueueSettings) -> Self {
        Self { settings, open: VecDeque::new(), last_album: None, last_paste: None }
    }

    /// Takes a turn of one message. Chatter that is part of nothing comes straight back.
    pub fn push(&mut self, mut part: Turn, hints: Hints, now: Instant) -> Option<Gathered> {
        let message = part.first().message.clone();
        let expects_parts = hints.may_continue || message.album_id.is_some();
        let waits = expects_parts || (hints.collects && message.is_addressed());
        let belongs = |open: &Gathering| {
            let first = &open.turn.first().message;
            let same_album = message.album_id.is_none() || message.album_id == first.album_id;
            let continues = open.expects_parts && first.sender.id == message.sender.id && same_album;
            let collected = hints.collects && message.is_addressed() && open.turn.is_addressed();
            (continues || collected) && open.window.closes > now && open.turn.has_room_for(&part)
        };
        let index = match self.open.iter().rposition(belongs) {
            Some(index) => {
                let open = &mut self.open[index];
                open.turn.absorb(part);
                (open.window, open.expects_parts) = (open.window.extended(now, &self.settings), expects_parts);
                index
            }
            None if !waits && !message.is_addressed() && !self.is_straggler(&part, now) => {
                return Some(Gathered::Overheard(part));
            }
            None => {
                part.is_promised |= self.is_straggler(&part, now);
                self.open.push_back(Gathering { turn: part, window: Window::open(now, &self.settings), expects_parts });
                self.open.len() - 1
            }
        };
        // An ordinary message neither waits nor overtakes, so it ends the wait of those before it.
        if !waits {
            self.open.range_mut(..=index).for_each(|open| open.window.closes = now);
        }
        None
    }

    /// Takes a turn that is part of nothing.
    pub fn push_whole(&mut self, turn: Turn, now: Instant) {
        self.open.push_back(Gathering { turn, window: Window::open(now, &self.settings), expects_parts: false });
        self.open.iter_mut().for_each(|open| open.window.closes = now);
    }

    pub fn pop(&mut self, now: Instant) -> Option<Gathered> {
        let Gathering { turn, expects_parts, .. } = self.open.pop_front_if(|open| open.window.closes <= now)?;
        if !turn.is_addressed() && !self.is_straggler(&turn, now) {
            return Some(Gathered::Overheard(turn));
        }
        let first = &turn.first().message;
        self.last_paste.take_if(|(sender, _)| *sender == first.sender.id);
        match &first.album_id {
            Some(album) => self.last_album = Some(album.clone()),
            None if expects_parts => {
                self.last_paste = Some((first.sender.id.clone(), now + self.settings.max_window.0))
            }
            None => {}
        }
        Some(Gathered::ForBot(turn))
    }

    fn is_straggler(&self, turn: &Turn, now: Instant) -> bool {
        let first = &turn.first().message;
        (self.last_album.is_some() && first.album_id == self.last_album)
            || self.last_paste.as_ref().is_some_and(|(sender, until)| *sender == first.sender.id && now < *until)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.open.front().map(|open| open.window.closes)
    }

    pub fn turns(&self) -> impl Iterator<Item = &Turn> {
        self.open.iter().map(|open| &open.turn)
    }

    pub fn remove(&mut self, unwanted: impl Fn(&Turn) -> bool) -> Vec<Turn> {
        let (removed, kept) = self.open.drain(..).partition(|open| unwanted(&open.turn));
        self.open = kept;
        removed.into_iter().map(|open| open.turn).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{
        message::{Group, Message, Role, Sender},
        store::Accepted,
    };

    /// Plays `(ms, words)` in a group, and returns each turn as `(ms, sequence numbers, is for the bot)`.
    fn play(collects: bool, script: &[(u64, &str)]) -> Vec<(u64, Vec<i64>, bool)> {
        let (start, mut gatherer, mut turns) = (Instant::now(), Gatherer::new(QueueSettings::default()), Vec::new());
        for ms in (0..10_000).step_by(100) {
            let now = start + Duration::from_millis(ms);
            let mut gathered = Vec::new();
            for (&(_, words), seq) in script.iter().zip(0..).filter(|((at, _), _)| *at == ms) {
                let message = Message {
                    album_id: words.contains("album").then(|| "a".into()),
                    group: Some(Group { addressed: words.contains("@bot") }),
                    sender: Sender { id: words.contains("other").to_string(), ..Sender::default() },
                    ..Message::default()
                };
                let part = Turn::new(Accepted { seq, role: Role::Member, message: message.into(), turn: None }, false);
                gathered.extend(gatherer.push(part, Hints { may_continue: words.contains("long"), collects }, now));
            }
            gathered.extend(std::iter::from_fn(|| gatherer.pop(now)));
            turns.extend(gathered.iter().map(|gathered| {
                let (Gathered::ForBot(turn) | Gathered::Overheard(turn)) = gathered;
                (ms, turn.messages().iter().map(|part| part.seq).collect(), matches!(gathered, Gathered::ForBot(_)))
            }));
        }
        turns
    }

    #[test]
    fn an_album_is_one_turn_and_its_caption_addresses_all_of_it() {
        let script =
            [(0, "album"), (100, "album @bot"), (200, "other"), (700, "album"), (1400, "album"), (4000, "album")];
        assert_eq!(
            play(false, &script),
            [(200, vec![2], false), (2400, vec![0, 1, 3, 4], true), (5000, vec![5], true)]
        );
        assert_eq!(play(false, &[(0, "album"), (100, "album")]), [(1100, vec![0, 1], false)]);
    }

    #[test]
    fn a_paste_is_one_turn_that_ends_with_its_short_part() {
        assert_eq!(play(false, &[(0, "@bot long"), (200, "long"), (400, "")]), [(400, vec![0, 1, 2], true)]);
    }

    #[test]
    fn the_end_of_a_paste_that_was_cut_short_is_still_for_the_bot() {
        let turns = play(false, &[(0, "@bot long"), (100, "@bot other"), (200, ""), (300, "")]);
        assert_eq!(turns, [(100, vec![0], true), (100, vec![1], true), (200, vec![2], true), (300, vec![3], false)]);
    }

    #[test]
    fn an_ordinary_message_neither_waits_nor_overtakes() {
        let script = [(0, "@bot"), (100, "@bot album"), (200, "@bot other")];
        assert_eq!(play(false, &script), [(0, vec![0], true), (200, vec![1], true), (200, vec![2], true)]);
    }

    #[test]
    fn the_window_restarts_up_to_its_limit() {
        let script: Vec<_> = (0..8).map(|n| (n * 900, "@bot")).collect();
        assert_eq!(play(true, &script), [(5000, vec![0, 1, 2, 3, 4, 5], true), (7300, vec![6, 7], true)]);
    }
}
