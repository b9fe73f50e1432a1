//! The same work on a store of 10 sessions and on one of 100,000 with a million messages.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    measure::{Figures, RUN_FOR, percentile, repeat, row, table, timed},
    person::{Person, WEBHOOK, conversations},
    rpc::Rpc,
    seed,
    stage::Stage,
    text::sentence,
};

const STARTS: usize = 5;

type Rows = Vec<(String, f64)>;

pub async fn run([small, large]: &mut [Stage; 2]) {
    table(&["Store", "10 sessions", "100,000 sessions", "Ratio"]);
    for ((name, small), (_, large)) in rows(small).await.into_iter().zip(rows(large).await) {
        row(&name, [small, large, large / small]);
    }
}

/// New sessions come last, since they make the small store larger.
async fn rows(stage: &mut Stage) -> Rows {
    [starts(stage).await, lookups(stage).await, new_sessions(stage).await].concat()
}

async fn starts(stage: &mut Stage) -> Rows {
    let (mut starts, mut turns, mut idle) = (Vec::new(), Vec::new(), 0.0);
    for _ in 0..STARTS {
        stage.gateway.stop();
        starts.push(timed(async { stage.restart() }).await);
        tokio::time::sleep(Duration::from_millis(300)).await;
        idle = stage.gateway.resident_mb();
        for chat in (0..seed::CHATS).map(seed::chat) {
            turns.push(Person::in_chat(stage, WEBHOOK, chat).await.ask(&sentence()).await);
        }
    }
    vec![
        ("Database, MB".into(), stage.megabytes("clawpost.db")),
        ("Start, ms".into(), percentile(&mut starts, 50)),
        ("Idle memory, MB".into(), idle),
        ("A stored session's first turn after a start, ms".into(), percentile(&mut turns, 50)),
    ]
}

async fn lookups(stage: &Stage) -> Rows {
    // The oldest session, which is the last that a scan from the newest finds.
    let (chat, absent) = (seed::chat(0).to_string(), "no such words");
    let session = format!("webhook:{chat}");
    let calls: [(&str, &str, Value); _] = [
        ("gateway.status", "", json!({})),
        ("sessions.list", "", json!({})),
        ("sessions.recent", "", json!({})),
        ("sessions.recent", " that match a text", json!({"search": chat})),
        ("sessions.transcript", "", json!({"session": session})),
        ("sessions.search", " in one session", json!({"session": session, "text": absent})),
        ("sessions.search", " in all, for a common word", json!({"text": "the"})),
        ("sessions.search", " in all, with no match", json!({"text": absent})),
        ("messages.list", "", json!({})),
        ("messages.list", " about one chat", json!({"about": chat})),
        ("messages.list", " of those that failed", json!({"outcome": "failed"})),
        ("messages.stats", "", json!({})),
        ("messages.series", " for a day", json!({"stepSeconds": 3600, "count": 24})),
        ("outbox.list", "", json!({})),
        ("memory.people", "", json!({})),
        ("memory.search", "", json!({"person": session, "query": "what is the plan for next week"})),
        ("usage.report", " by person", json!({"by": "person"})),
        ("store.stats", "", json!({})),
    ];
    let (mut rpc, mut rows) = (Rpc::connect(stage).await, Vec::new());
    for (method, detail, params) in calls {
        let mut times = repeat(RUN_FOR / 10, async || timed(rpc.call(method, params.clone())).await).await;
        rows.push((format!("`{method}`{detail}, ms"), percentile(&mut times, 50)));
    }
    rows.push(("Peak memory after those, MB".into(), stage.gateway.peak_mb()));
    rows
}

async fn new_sessions(stage: &Stage) -> Rows {
    let one = Figures::of(stage, conversations(stage, WEBHOOK, 1, sentence)).await;
    let many = Figures::of(stage, conversations(stage, WEBHOOK, 32, sentence)).await;
    vec![
        ("One person: median, ms".into(), one.median),
        ("32 people: turns/s".into(), many.rate),
        ("32 people: CPU per turn, ms".into(), many.cpu),
        ("32 people: p99, ms".into(), many.p99.unwrap_or(f64::NAN)),
    ]
}
