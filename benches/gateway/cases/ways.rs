//! Plain turns through each adapter, the webhook channel and RPC.

use crate::{
    measure::{Figures, row, table},
    person::{Person, WEBHOOK, Way, conversations},
    platforms,
    stage::Stage,
    text::sentence,
};

pub fn all() -> impl Iterator<Item = (&'static str, Way)> {
    platforms::ALL.iter().map(|(kind, _)| (*kind, Way::Platform)).chain([("webhook", WEBHOOK), ("rpc", Way::Rpc)])
}

pub async fn run(is_wanted: impl Fn(&str) -> bool) {
    let ways: Vec<_> = all().filter(|(name, _)| is_wanted(name)).collect();
    if !ways.is_empty() {
        let cpu = "CPU per turn, ms";
        table(&["Way in", "One: median, ms", "32: turns/s", cpu, "p99, ms", "Peak, MB", "Long: turns/s", cpu]);
    }
    for (name, way) in ways {
        let case = async |people: usize, tokens| {
            let stage = Stage::open_for(if way == Way::Platform { name } else { "telegram" }, tokens).await;
            Person::new(&stage, way).await.ask(&sentence()).await;
            let people = people.min(stage.stand_ins.platform.most_chats());
            Figures::of(&stage, conversations(&stage, way, people, sentence)).await
        };
        let (one, many, long) = (case(1, 200).await, case(32, 200).await, case(32, 5000).await);
        let p99 = many.p99.unwrap_or(f64::NAN);
        row(name, [one.median, many.rate, many.cpu, p99, many.peak_mb, long.rate, long.cpu]);
    }
}
