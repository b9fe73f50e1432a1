//! Traffic and latency over time, for charts.

use serde::Serialize;

use super::{Store, StoreError};
use crate::message::{Millis, Outcome};

/// An API call is recorded when it ends, so the rows are in the order of their arrival only to within this.
pub const DISORDER: Millis = 3_600_000;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Interval {
    at: Millis,
    messages: u64,
    failed: u64,
    refused: u64,
    /// From arrival to outcome, of those that were answered.
    median_ms: Option<Millis>,
    p95_ms: Option<Millis>,
    #[serde(skip)]
    waits: Vec<Millis>,
}

impl Interval {
    fn add(&mut self, outcome: Option<Outcome>, wait: Option<Millis>) {
        self.messages += 1;
        match outcome {
            Some(Outcome::Answered) => self.waits.extend(wait),
            Some(Outcome::Failed) => self.failed += 1,
            Some(Outcome::Refused) => self.refused += 1,
            _ => {}
        }
    }

    fn finish(&mut self) {
        self.waits.sort_unstable();
        let rank = |percent: usize| self.waits.get((self.waits.len() * percent).div_ceil(100).checked_sub(1)?).copied();
        (self.median_ms, self.p95_ms) = (rank(50), rank(95));
    }
}

impl Store {
    /// `count` intervals of `step` each, the last of which holds the present.
    pub async fn series(&self, step: Millis, count: Millis) -> Result<Vec<Interval>, StoreError> {
        self.report(move |tx| {
            let since = (tx.now / step + 1 - count) * step;
            let mut all: Vec<_> =
                (0..count).map(|n| Interval { at: since + n * step, ..Interval::default() }).collect();
            tx.until(
                "SELECT received_at, outcome, settled_at - received_at FROM messages ORDER BY seq DESC",
                [],
                |row| {
                    let at: Millis = row.get(0)?;
                    if let Some(interval) =
                        usize::try_from((at - since).div_euclid(step)).ok().and_then(|n| all.get_mut(n))
                    {
                        interval.add(row.get(1)?, row.get(2)?);
                    }
                    Ok((at > since - DISORDER).then_some(()))
                },
            )?;
            all.iter_mut().for_each(Interval::finish);
            Ok(all)
        })
        .await
    }
}
