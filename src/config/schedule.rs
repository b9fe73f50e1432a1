//! When a job runs, and the jobs that the configuration defines.

use std::collections::BTreeMap;

use croner::Cron;
use jiff::{Timestamp, civil, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConfigError, Span, node::Node, source::check_channel};
use crate::message::{Destination, Millis, SessionKey, millis};

pub const HEARTBEAT: &str = "heartbeat";

/// A schedule as people and models write it: one of `cron`, `every`, `at` and `in`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct When {
    /// Five fields, as in `30 7 * * MON-FRI`.
    pub cron: Option<String>,
    pub every: Option<Span>,
    /// A date and time, as in `2027-03-01 18:00`.
    pub at: Option<String>,
    /// A delay from now.
    #[serde(rename = "in")]
    pub after: Option<Span>,
    pub timezone: Option<String>,
}

/// It keeps its zone, so that a later change of the default does not move it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    #[serde(flatten)]
    pub rule: Rule,
    pub timezone: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rule {
    Cron(String),
    EveryMs(Millis),
    At(Millis),
}

impl When {
    pub fn schedule(&self, usual_zone: &TimeZone, now: Millis) -> Result<Schedule, String> {
        let timezone = self.timezone.as_deref().or(usual_zone.iana_name()).unwrap_or("UTC").trim().to_owned();
        let zone = TimeZone::get(&timezone).map_err(|_| "unknown time zone; use a name such as Europe/Berlin")?;
        let rule = match (&self.cron, self.every, &self.at, self.after) {
            (Some(cron), None, None, None) if cron.split_whitespace().count() > 5 => {
                return Err("a cron expression has five fields".into());
            }
            (Some(cron), None, None, None) => Rule::Cron(cron.trim().into()),
            (None, Some(every), None, None) if every.0.as_secs() > 0 => Rule::EveryMs(millis(every.0)),
            (None, None, Some(at), None) => {
                let local = || zone.to_timestamp(at.trim().parse::<civil::DateTime>()?);
                Rule::At(
                    at.trim()
                        .parse()
                        .or_else(|_| local())
                        .map_err(|_| "write the time as 2027-03-01 18:00")?
                        .as_millisecond(),
                )
            }
            (None, None, None, Some(delay)) => Rule::At(now + millis(delay.0)),
            _ => return Err("give exactly one of `cron`, `every` (a second or more), `at` and `in`".into()),
        };
        let schedule = Schedule { rule, timezone };
        let is_usable = matches!(schedule.rule, Rule::At(_)) || schedule.next(now, now).is_some();
        is_usable.then_some(schedule).ok_or("the cron expression is malformed, or never comes true".into())
    }
}

impl Schedule {
    /// The first run after `now`, for a job that was last due at `due`. Runs that were missed are not made up.
    pub fn next(&self, due: Millis, now: Millis) -> Option<Millis> {
        match &self.rule {
            Rule::At(at) => Some(*at).filter(|at| *at > now),
            Rule::EveryMs(every) => Some(due + ((now - due).max(0) / every + 1) * every),
            Rule::Cron(cron) => {
                let from = Timestamp::from_second(now.div_euclid(1000)).ok()?.in_tz(&self.timezone).ok()?;
                Some(cron.parse::<Cron>().ok()?.find_next_occurrence(&from, false).ok()?.timestamp().as_millisecond())
            }
        }
    }

    /// A moment as the job's own zone has it.
    pub fn local(&self, at: Millis) -> String {
        let zoned = Timestamp::from_millisecond(at).and_then(|at| at.in_tz(&self.timezone));
        zoned.map(|at| format!("{} {}", at.strftime("%a %F %R"), self.timezone)).unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Send this, with no model call.
    Say(String),
    /// Have the agent do this, and send its answer.
    Ask(String),
    /// Work through `HEARTBEAT.md`, between these hours of the day.
    Heartbeat { from_hour: u16, until_hour: u16 },
}

impl Action {
    pub fn new(say: Option<String>, ask: Option<String>) -> Result<Self, String> {
        match [say, ask].map(|text| text.filter(|text| !text.trim().is_empty())) {
            [Some(text), None] => Ok(Self::Say(text)),
            [None, Some(prompt)] => Ok(Self::Ask(prompt)),
            _ => Err("give either `say`, a text to send, or `ask`, a task for the agent".into()),
        }
    }
}

#[derive(Debug, Clone)]
pub struct JobSettings {
    pub schedule: Schedule,
    pub action: Action,
    pub to: Destination,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WrittenJob {
    /// A session, such as `telegram:12345`.
    to: String,
    say: Option<String>,
    ask: Option<String>,
    cron: Option<String>,
    every: Option<Span>,
    at: Option<String>,
    timezone: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WrittenHeartbeat {
    to: String,
    every: Span,
    from_hour: Option<u16>,
    until_hour: Option<u16>,
}

pub(super) fn read(
    cron: &Node,
    heartbeat: &Node,
    zone: Option<&TimeZone>,
    channels: &[&str],
) -> Result<BTreeMap<String, JobSettings>, ConfigError> {
    let job = |node: &Node, to: &str, when: When, action: Result<Action, String>| {
        let to = SessionKey::parse(to).ok_or_else(|| node.mistake("`to` is a session, such as telegram:12345"))?;
        check_channel(node, &to.channel, channels)?;
        let schedule = when.schedule(&zone.cloned().unwrap_or_else(TimeZone::system), crate::message::now());
        schedule
            .and_then(|schedule| Ok(JobSettings { schedule, action: action?, to }))
            .map_err(|problem| node.mistake(problem))
    };
    let mut jobs = BTreeMap::new();
    for (name, node) in cron.entries()? {
        if name == HEARTBEAT {
            return Err(node.mistake("this name belongs to the `heartbeat` section; choose another"));
        }
        let WrittenJob { to, say, ask, cron, every, at, timezone } = node.read()?;
        jobs.insert(name, job(&node, &to, When { cron, every, at, after: None, timezone }, Action::new(say, ask))?);
    }
    if let Some(WrittenHeartbeat { to, every, from_hour, until_hour }) = heartbeat.read()? {
        let (from_hour, until_hour) = (from_hour.unwrap_or(0), until_hour.unwrap_or(24));
        let action = (from_hour.max(until_hour) <= 24 && from_hour != until_hour)
            .then_some(Action::Heartbeat { from_hour, until_hour })
            .ok_or("`from_hour` and `until_hour` are two different hours from 0 to 24".into());
        jobs.insert(HEARTBEAT.into(), job(heartbeat, &to, When { every: Some(every), ..When::default() }, action)?);
    }
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Millis {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    #[test]
    fn a_job_runs_once_across_each_change_of_the_clocks() {
        let berlin = TimeZone::get("Europe/Berlin").unwrap();
        let schedule = When { cron: Some("30 2 * * *".into()), ..When::default() }.schedule(&berlin, 0).unwrap();
        let runs = |from: &str| {
            std::iter::successors(Some(at(from)), |now| schedule.next(*now, now + 40))
                .skip(1)
                .take(2)
                .collect::<Vec<_>>()
        };
        assert_eq!(runs("2027-03-27T12:00Z"), [at("2027-03-28T01:00Z"), at("2027-03-29T00:30Z")]);
        assert_eq!(runs("2027-10-30T12:00Z"), [at("2027-10-31T00:30Z"), at("2027-11-01T01:30Z")]);
        assert_eq!(schedule.local(at("2027-10-31T00:30Z")), "Sun 2027-10-31 02:30 Europe/Berlin");
    }

    #[test]
    fn downtime_is_not_made_up_and_a_time_is_local_unless_it_says_otherwise() {
        let (zone, hour) = (TimeZone::get("Asia/Shanghai").unwrap(), 3_600_000);
        let hourly = When { every: Some(Span::secs(3600)), ..When::default() }.schedule(&zone, 0).unwrap();
        assert_eq!(hourly.next(hour, 6 * hour + 5), Some(7 * hour));
        for written in ["2027-03-01 18:00", "2027-03-01T11:00+01:00"] {
            assert_eq!(
                When { at: Some(written.into()), ..When::default() }.schedule(&zone, 0).unwrap().rule,
                Rule::At(at("2027-03-01T10:00Z"))
            );
        }
        assert!(When { cron: Some("0 0 31 2 *".into()), ..When::default() }.schedule(&zone, 0).is_err());
    }
}
