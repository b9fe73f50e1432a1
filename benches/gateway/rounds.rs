//! Chats at a steady pace beside a neighbour. Conditions take turns in short rounds, so the machine's drift cancels.

use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    measure::{percentile, row, table},
    person::{Person, TURNS_PER_CONVERSATION, WEBHOOK, Way},
    stage::{Stage, provider, webhook},
    text::sentence,
};

/// 200 turns a second take about a third of a core.
const PACE: Duration = Duration::from_millis(5);
const CHATS: usize = 20;

/// A channel, and a chat on the measured chats' own, whose model is the stand-in that is served aside.
pub const NEIGHBOURS: Way = Way::Webhook("neighbours");
pub const NEIGHBOUR: usize = 0;

/// Each has a gateway of its own, so that what a neighbour leaves behind does not reach the others.
pub struct Condition {
    pub name: String,
    pub stage: Stage,
    times: Vec<Duration>,
}

impl Condition {
    /// The neighbours' replies go to `callback`, or else to a stand-in that takes them.
    pub async fn new(name: &str, callback: Option<&str>) -> Self {
        let stage = Stage::open_with("telegram", 200, |config, aside| {
            config["providers"]["aside"] = provider(aside);
            config["agents"] = json!({"aside": {"model": "aside/m"}});
            config["channels"]["neighbours"] = webhook(callback.unwrap_or(aside));
            let flood = json!({"agent": "aside", "channel": "webhook", "chat": NEIGHBOUR.to_string()});
            config["routes"] = json!([{"agent": "aside", "channel": "neighbours"}, flood]);
        });
        let stage = stage.await;
        Person::new(&stage, WEBHOOK).await.talk(20, sentence).await;
        Self { name: name.into(), stage, times: Vec::new() }
    }

    /// The chats write for as long as the neighbour goes on, whether or not their last replies have come.
    pub async fn round(&mut self, neighbour: impl AsyncFnOnce(&Stage)) {
        let (stage, mut ticks) = (&self.stage, interval(PACE));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (first, batch) = (stage.new_chats(1 << 20), CHATS * TURNS_PER_CONVERSATION);
        let mut chats = (0..).map(|turn| first + turn / batch * CHATS + turn % CHATS);
        let ask = async |chat| Person::in_chat(stage, WEBHOOK, chat).await.ask(&sentence()).await;
        let (mut neighbour, mut turns) = (pin!(neighbour(stage)), FuturesUnordered::new());
        loop {
            tokio::select! {
                () = &mut neighbour => break,
                _ = ticks.tick() => turns.extend(chats.next().map(&ask)),
                Some(time) = turns.next() => self.times.push(time),
            }
        }
        self.times.extend(turns.collect::<Vec<_>>().await);
        stage.settle().await;
    }
}

/// The first is what the others are compared with.
pub fn compare<const N: usize>(title: &str, mut conditions: [Condition; N]) {
    table(&[title, "Turns", "Median, ms", "Ratio", "p99, ms", "Ratio", "Peak, MB"]);
    let [usual_median, usual_p99] = [50, 99].map(|percent| percentile(&mut conditions[0].times, percent));
    for Condition { name, stage, times } in &mut conditions {
        let [median, p99] = [50, 99].map(|percent| percentile(times, percent));
        row(name, [times.len() as f64, median, median / usual_median, p99, p99 / usual_p99, stage.gateway.peak_mb()]);
    }
}
