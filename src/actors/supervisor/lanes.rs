//! The queue decision, and the one fair line in which sessions wait for a run.

use std::collections::{HashMap, VecDeque};

use crate::{
    config::{Overflow, Policy, QueueSettings},
    message::SessionKey,
};

/// A new turn, and what its session knows about it.
#[derive(Debug, Clone, Copy)]
pub struct Bid {
    /// The session's turns before this one, counting one that is running.
    pub ahead: usize,
    pub policy: Policy,
    /// The last waiting turn has room for this one.
    pub can_merge: bool,
    /// It may not be refused: it was accepted before a restart, or is the late part of something that was.
    pub is_promised: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Run,
    Wait,
    Merge,
    Discard(Refusal),
    /// Cancel the turns ahead, then wait.
    Interrupt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    Busy,
    QueueFull,
    Overloaded,
}

/// A session that has turns.
#[derive(Debug)]
struct Lane {
    turns: usize,
    slot: Slot,
}

#[derive(Debug, serde::Serialize)]
pub struct LaneStatus {
    pub session: SessionKey,
    pub turns: usize,
    pub slot: Slot,
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Slot {
    Held,
    InLine,
    /// Its turn is waiting for a person, and needs none meanwhile.
    Parked,
}

#[derive(Debug)]
pub struct Lanes {
    pub settings: QueueSettings,
    /// No run is started.
    pub is_paused: bool,
    lanes: HashMap<SessionKey, Lane>,
    line: VecDeque<SessionKey>,
    turns: usize,
    running: usize,
}

impl Lanes {
    pub fn new(settings: QueueSettings) -> Self {
        Self { settings, is_paused: false, lanes: HashMap::new(), line: VecDeque::new(), turns: 0, running: 0 }
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn waiting(&self) -> usize {
        self.turns.saturating_sub(self.running())
    }

    pub fn status(&self) -> Vec<LaneStatus> {
        self.lanes
            .iter()
            .map(|(session, &Lane { turns, slot })| LaneStatus { session: session.clone(), turns, slot })
            .collect()
    }

    pub fn contains(&self, session: &SessionKey) -> bool {
        self.lanes.contains_key(session)
    }

    pub fn offer(&mut self, session: &SessionKey, bid: Bid) -> Verdict {
        let verdict = self.decide(session, bid);
        let turns = match verdict {
            Verdict::Run | Verdict::Wait => bid.ahead + 1,
            Verdict::Merge | Verdict::Discard(_) => bid.ahead,
            Verdict::Interrupt => 1,
        };
        self.hold(session, turns, verdict == Verdict::Run);
        verdict
    }

    fn decide(&self, session: &SessionKey, bid: Bid) -> Verdict {
        let QueueSettings { cap, overflow, max_waiting, .. } = self.settings;
        let is_overloaded = self.waiting() >= max_waiting.get();
        let refusal = match bid.policy {
            _ if bid.ahead == 0 && !self.contains(session) && self.line.is_empty() && self.has_free_slot() => {
                return Verdict::Run;
            }
            Policy::Interrupt if bid.ahead > 0 && !bid.is_promised => return Verdict::Interrupt,
            Policy::Discard if bid.ahead > 0 && !bid.is_promised => return Verdict::Discard(Refusal::Busy),
            _ if is_overloaded => Refusal::Overloaded,
            // The first of the turns ahead is the active one, which the cap does not count.
            _ if bid.ahead > cap.get() => Refusal::QueueFull,
            _ => return Verdict::Wait,
        };
        match overflow {
            Overflow::Merge if bid.can_merge => Verdict::Merge,
            _ if bid.is_promised => Verdict::Wait,
            _ => Verdict::Discard(refusal),
        }
    }

    fn has_free_slot(&self) -> bool {
        !self.is_paused && self.running() < self.settings.max_concurrent.get()
    }

    fn hold(&mut self, session: &SessionKey, turns: usize, has_slot: bool) {
        if turns > 0 && !self.contains(session) {
            self.lanes
                .insert(session.clone(), Lane { turns: 0, slot: if has_slot { Slot::Held } else { Slot::InLine } });
            self.running += usize::from(has_slot);
            self.line.extend((!has_slot).then(|| session.clone()));
        }
        self.recount(session, turns);
    }

    /// Some of a session's turns were cancelled or steered into another.
    pub fn recount(&mut self, session: &SessionKey, turns: usize) {
        if let Some(lane) = self.lanes.get_mut(session) {
            self.turns = self.turns - std::mem::replace(&mut lane.turns, turns) + turns;
        }
    }

    /// Takes back a session's slot or place. With turns left, it goes to the back of the line.
    pub fn release(&mut self, session: &SessionKey, turns_left: usize) {
        if let Some(lane) = self.lanes.remove(session) {
            self.turns -= lane.turns;
            self.running -= usize::from(lane.slot == Slot::Held);
            if lane.slot == Slot::InLine {
                self.line.retain(|other| other != session);
            }
        }
        self.hold(session, turns_left, false);
    }

    /// Frees a session's slot, but keeps its turns in their places. `release` puts it back in line.
    pub fn park(&mut self, session: &SessionKey) {
        if let Some(lane) = self.lanes.get_mut(session).filter(|lane| lane.slot == Slot::Held) {
            lane.slot = Slot::Parked;
            self.running -= 1;
        }
    }

    /// Gives a free slot to the session that has waited longest.
    pub fn grant(&mut self) -> Option<SessionKey> {
        let session = self.has_free_slot().then(|| self.line.pop_front())??;
        self.lanes.get_mut(&session)?.slot = Slot::Held;
        self.running += 1;
        Some(session)
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};
    use crate::message::Destination;

    const BID: Bid = Bid { ahead: 0, policy: Policy::Enqueue, can_merge: true, is_promised: false };

    fn key(chat: &str) -> SessionKey {
        SessionKey::of(&Destination { channel: "c".into(), chat_id: chat.into(), thread_id: None, is_group: false })
    }

    fn lanes(max_concurrent: usize, max_waiting: usize, overflow: Overflow) -> Lanes {
        let [max_concurrent, max_waiting] = [max_concurrent, max_waiting].map(|count| count.try_into().unwrap());
        Lanes::new(QueueSettings { max_concurrent, max_waiting, overflow, ..QueueSettings::default() })
    }

    #[test]
    fn five_wait_and_the_next_overflows() {
        for (overflow, past_cap) in [(Overflow::Merge, Merge), (Overflow::Discard, Discard(Refusal::QueueFull))] {
            let mut lanes = lanes(16, 100, overflow);
            let verdicts: Vec<_> = (0..=6).map(|ahead| lanes.offer(&key("a"), Bid { ahead, ..BID })).collect();
            assert_eq!(verdicts, [Run, Wait, Wait, Wait, Wait, Wait, past_cap]);
            let unmergeable = Bid { ahead: 6, can_merge: false, ..BID };
            assert_eq!(lanes.offer(&key("a"), unmergeable), Discard(Refusal::QueueFull));
            assert_eq!(lanes.offer(&key("a"), Bid { is_promised: true, ..unmergeable }), Wait);
            assert_eq!((lanes.running(), lanes.waiting()), (1, 6));
        }
    }

    #[test]
    fn the_policy_applies_only_behind_another_turn() {
        for (policy, behind) in [(Policy::Discard, Discard(Refusal::Busy)), (Policy::Interrupt, Interrupt)] {
            let mut lanes = lanes(16, 100, Overflow::Merge);
            assert_eq!(lanes.offer(&key("a"), Bid { policy, ..BID }), Run);
            assert_eq!(lanes.offer(&key("a"), Bid { policy, ahead: 1, ..BID }), behind);
            assert_eq!(lanes.offer(&key("a"), Bid { policy, ahead: 1, is_promised: true, ..BID }), Wait);
        }
    }

    #[test]
    fn a_busy_session_goes_to_the_back_of_the_line() {
        let mut lanes = lanes(1, 100, Overflow::Merge);
        for (chat, ahead) in [("a", 0), ("a", 1), ("b", 0), ("dead", 0), ("c", 0)] {
            lanes.offer(&key(chat), Bid { ahead, ..BID });
        }
        assert_eq!(lanes.grant(), None);
        lanes.release(&key("dead"), 0);
        lanes.release(&key("a"), 1);
        for chat in ["b", "c", "a"] {
            assert_eq!([lanes.grant(), lanes.grant()], [Some(key(chat)), None]);
            lanes.release(&key(chat), 0);
        }
        assert_eq!((lanes.running(), lanes.waiting(), lanes.grant()), (0, 0, None));
    }

    #[test]
    fn waiting_turns_are_bounded_across_sessions() {
        let mut lanes = lanes(1, 2, Overflow::Merge);
        let verdicts = ["a", "b", "c", "d"].map(|chat| lanes.offer(&key(chat), Bid { can_merge: false, ..BID }));
        assert_eq!(verdicts, [Run, Wait, Wait, Discard(Refusal::Overloaded)]);
        assert!(!lanes.contains(&key("d")));
    }
}
