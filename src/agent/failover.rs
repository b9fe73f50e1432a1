//! Which model and key to try next. [`Health`] is what all calls have learnt; a [`Plan`] is one call's way through it.

use std::{collections::HashMap, time::Duration};

use serde::Serialize;
use tokio::time::Instant;

use super::ModelError;
use crate::net::Backoff;

/// For a model that keeps failing, and for a key that was limited without being told for how long.
const COOLDOWN: Duration = Duration::from_secs(30);
/// A refused key is tried again after this, in case its credit has been topped up.
const OUT_OF_USE: Duration = Duration::from_secs(3600);
/// How often the last resort is waited for.
const MAX_WAITS: usize = 3;

/// A model with one of its provider's keys.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub model: String,
    pub key: usize,
}

impl Target {
    /// A refused key is refused for all its provider's models.
    fn credential(&self) -> Self {
        Self { model: self.model.split('/').next().unwrap_or_default().into(), key: self.key }
    }
}

#[derive(Debug, Default)]
pub struct Health {
    /// By model, or by provider alone for a key that is out of use.
    pauses: HashMap<Target, (Instant, Trouble)>,
    windows: HashMap<String, usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    RateLimited,
    Failing,
    Refused,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyStatus {
    /// A provider, or one of its models.
    pub of: String,
    /// Its place in `api_keys`, from 1.
    pub key: usize,
    pub trouble: Trouble,
    pub seconds_left: u64,
}

impl Health {
    fn pause(&mut self, target: Target, trouble: Trouble, until: Instant, now: Instant) {
        self.pauses.retain(|_, (until, _)| *until > now);
        self.pauses.insert(target, (until, trouble));
    }

    fn paused(&self, target: &Target, now: Instant) -> Option<(Instant, Trouble)> {
        if self.pauses.is_empty() {
            return None;
        }
        [&target.credential(), target]
            .into_iter()
            .filter_map(|target| self.pauses.get(target))
            .copied()
            .find(|(until, _)| *until > now)
    }

    pub fn succeeded(&mut self, target: &Target) {
        if !self.pauses.is_empty() {
            self.pauses.remove(target);
            self.pauses.remove(&target.credential());
        }
    }

    pub fn learn_window(&mut self, model: &str, bytes: usize) {
        self.windows.insert(model.into(), bytes);
    }

    pub fn learned_window(&self, model: &str) -> usize {
        self.windows.get(model).copied().unwrap_or(usize::MAX)
    }

    pub fn status(&self, now: Instant) -> Vec<KeyStatus> {
        let current = self.pauses.iter().filter(|(_, (until, _))| *until > now);
        let status = |(target, &(until, trouble)): (&Target, &(Instant, Trouble))| KeyStatus {
            of: target.model.clone(),
            key: target.key + 1,
            trouble,
            seconds_left: (until - now).as_secs(),
        };
        let mut all: Vec<_> = current.map(status).collect();
        all.sort_by(|a, b| (&a.of, a.key).cmp(&(&b.of, b.key)));
        all
    }
}

#[derive(Debug)]
struct Candidate {
    target: Target,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Untried,
    /// It failed once, and gets one more try before the next model does.
    Retry(Instant),
    /// It is worth waiting for only if nothing else is left.
    Resting(Instant),
    Spent,
}

#[derive(Debug)]
pub struct Plan {
    candidates: Vec<Candidate>,
    current: usize,
    waits: usize,
    backoff: Backoff,
    deadline: Instant,
}

impl Plan {
    /// `models` are in order of preference, each with its number of keys.
    pub fn new(models: impl IntoIterator<Item = (String, usize)>, backoff: Backoff, deadline: Instant) -> Self {
        let mut candidates: Vec<Candidate> = Vec::new();
        for (model, keys) in models {
            if candidates.iter().all(|earlier| earlier.target.model != model) {
                let candidate = |key| Candidate { target: Target { model: model.clone(), key }, state: State::Untried };
                candidates.extend((0..keys.max(1)).map(candidate));
            }
        }
        Self { candidates, current: 0, waits: 0, backoff, deadline }
    }

    /// What to try, and not before when. `None` if there is nothing left.
    pub fn next(&mut self, health: &Health, now: Instant) -> Option<(Target, Instant)> {
        let all = || self.candidates.iter().enumerate();
        let fresh = all().find_map(|(index, candidate)| match candidate.state {
            State::Retry(at) => Some((index, at.min(self.deadline))),
            State::Untried => health.paused(&candidate.target, now).is_none().then_some((index, now)),
            _ => None,
        });
        let last_resort = || {
            let moment = |(index, candidate): (usize, &Candidate)| match (
                candidate.state,
                health.paused(&candidate.target, now),
            ) {
                (State::Resting(at), _) if self.waits < MAX_WAITS => Some((index, at)),
                // Another call was told to wait. A short wait is obeyed; a long one does not shut the last door.
                (State::Untried, Some((until, Trouble::RateLimited))) if until <= self.deadline.min(now + COOLDOWN) => {
                    Some((index, until))
                }
                (State::Untried, _) => Some((index, now)),
                _ => None,
            };
            all().filter_map(moment).filter(|(_, at)| *at < self.deadline).min_by_key(|(_, at)| *at)
        };
        let (index, at) = fresh.or_else(last_resort)?;
        self.current = index;
        self.waits += usize::from(matches!(self.candidates[index].state, State::Resting(_)));
        Some((self.candidates[index].target.clone(), at))
    }

    /// Takes note of how the last try went wrong.
    pub fn failed(&mut self, error: &ModelError, health: &mut Health, now: Instant) {
        let Candidate { target, state } = &self.candidates[self.current];
        let (target, was_retried) = (target.clone(), *state != State::Untried);
        let has_next_model =
            self.candidates.iter().any(|other| other.target.model != target.model && other.state == State::Untried);
        let (state, for_all_keys) = match error {
            ModelError::RateLimited { retry_after, .. } => {
                health.pause(target.clone(), Trouble::RateLimited, now + retry_after.unwrap_or(COOLDOWN), now);
                (State::Resting(now + retry_after.unwrap_or_else(|| self.backoff.pause())), false)
            }
            ModelError::KeyRefused(_) => {
                health.pause(target.credential(), Trouble::Refused, now + OUT_OF_USE, now);
                (State::Spent, false)
            }
            ModelError::Passing { retry_after, .. } if !has_next_model => {
                (State::Resting(now + retry_after.unwrap_or_else(|| self.backoff.pause())), true)
            }
            ModelError::Passing { retry_after: None, .. } if !was_retried => {
                (State::Retry(now + self.backoff.pause()), false)
            }
            ModelError::Passing { .. } => {
                let keys = self.candidates.iter().filter(|other| other.target.model == target.model);
                keys.for_each(|key| health.pause(key.target.clone(), Trouble::Failing, now + COOLDOWN, now));
                (State::Spent, true)
            }
            // The request is at fault, so nobody is penalised and another key would do no better.
            ModelError::Rejected(_) | ModelError::ContextOverflow(_) => (State::Spent, true),
        };
        for candidate in self.candidates.iter_mut().filter(|other| for_all_keys && other.target.model == target.model) {
            candidate.state = State::Spent;
        }
        self.candidates[self.current].state = state;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const BOTH: &[(&str, usize)] = &[("a/p", 2), ("b/q", 1)];

    fn http(status: u16, retry_after: Option<u32>) -> ModelError {
        ModelError::from_provider(Some(status), retry_after.map(|seconds| SECOND * seconds), "")
    }

    /// Makes a call at `start` whose tries fail with `errors`. Each try is written `model key @ seconds`.
    fn call(health: &mut Health, start: Instant, models: &[(&str, usize)], errors: &[ModelError]) -> Vec<String> {
        let models = models.iter().map(|(model, keys)| (model.to_string(), *keys));
        let (mut plan, mut now, mut tries) =
            (Plan::new(models, Backoff::new(Duration::ZERO), start + SECOND * 600), start, vec![]);
        while let Some((target, at)) = plan.next(health, now) {
            now = now.max(at);
            tries.push(format!("{}{}@{}", target.model.split_at(2).1, target.key + 1, (now - start).as_secs()));
            let Some(error) = errors.get(tries.len() - 1) else {
                health.succeeded(&target);
                return tries;
            };
            plan.failed(error, health, now);
        }
        tries.push("failed".into());
        tries
    }

    #[test]
    fn a_limited_key_rests_for_that_model_alone() {
        let (health, now) = (&mut Health::default(), Instant::now());
        assert_eq!(call(health, now, BOTH, &[http(429, Some(20))]), ["p1@0", "p2@0"]);
        assert_eq!(call(health, now + SECOND * 19, BOTH, &[]), ["p2@0"]);
        assert_eq!(call(health, now, &[("a/other", 2)], &[]), ["other1@0"]);
        assert_eq!(call(health, now + SECOND * 20, BOTH, &[]), ["p1@0"]);
    }

    #[test]
    fn a_long_limit_is_never_slept_through() {
        let (health, now, limit) = (&mut Health::default(), Instant::now(), http(429, Some(90_000)));
        assert_eq!(call(health, now, BOTH, &[limit.clone(), limit.clone()]), ["p1@0", "p2@0", "q1@0"]);
        assert_eq!(call(health, now, &[("a/p", 1)], &[limit]), ["p1@0", "failed"]);
    }

    #[test]
    fn a_refused_key_goes_out_of_use_unless_it_is_the_last() {
        let (health, now) = (&mut Health::default(), Instant::now());
        assert_eq!(call(health, now, BOTH, &[http(401, None), http(402, None)]), ["p1@0", "p2@0", "q1@0"]);
        assert_eq!(
            health.status(now)[0],
            KeyStatus { of: "a".into(), key: 1, trouble: Trouble::Refused, seconds_left: 3600 }
        );
        assert_eq!(call(health, now, &[("a/other", 2), ("b/q", 1)], &[]), ["q1@0"]);
        assert_eq!(call(health, now, &[("a/p", 2)], &[http(401, None)]), ["p1@0", "p2@0"]);
        assert_eq!(health.status(now).len(), 1);
    }

    #[test]
    fn an_outage_gets_one_retry_and_the_model_is_used_again_after_its_cooldown() {
        let (health, now) = (&mut Health::default(), Instant::now());
        assert_eq!(call(health, now, BOTH, &[http(529, None), http(500, None)]), ["p1@0", "p1@0", "q1@0"]);
        assert_eq!(call(health, now + SECOND, BOTH, &[]), ["q1@0"]);
        assert_eq!(call(health, now + COOLDOWN, BOTH, &[]), ["p1@0"]);
    }

    #[test]
    fn a_malformed_request_penalises_nobody() {
        let (health, now) = (&mut Health::default(), Instant::now());
        assert_eq!(call(health, now, BOTH, &[http(400, None)]), ["p1@0", "q1@0"]);
        assert_eq!(call(health, now, BOTH, &[http(403, None)]), ["p1@0", "q1@0"]);
        assert_eq!(health.status(now), []);
    }

    #[test]
    fn the_last_resort_is_waited_for_three_times() {
        for error in [http(429, Some(5)), http(503, Some(5))] {
            let tries = call(&mut Health::default(), Instant::now(), &[("a/p", 1)], &vec![error; 9]);
            assert_eq!(tries, ["p1@0", "p1@5", "p1@10", "p1@15", "failed"]);
        }
        let tries = call(&mut Health::default(), Instant::now(), BOTH, &vec![http(500, None); 9]);
        assert_eq!(tries, ["p1@0", "p1@0", "q1@0", "q1@0", "q1@0", "q1@0", "failed"]);
    }
}
