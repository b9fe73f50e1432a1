//! What one bad neighbour does to the other chats.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    net::TcpListener,
    sync::oneshot,
    time::{interval, sleep, timeout},
};

use crate::{
    person::{Person, message},
    rounds::{Condition, NEIGHBOUR, NEIGHBOURS, compare},
    rpc::Rpc,
    stage::{NICENESS_ASIDE, SECRET, Stage, client, send},
    text::sentence,
};

const ROUNDS: usize = 16;
const ROUND: Duration = Duration::from_millis(500);
const STALLED_CHATS: usize = 200;
const FLOODS_CONNECTIONS: u32 = 8;

pub async fn run() {
    let mut alone = Condition::new("Nothing", None).await;
    let mut flooded = Condition::new("One chat that floods at a steady pace", None).await;
    let mut swamped = Condition::new("One chat that floods as fast as it is acknowledged", None).await;
    let mut stalled = Condition::new("A stalled platform", Some(&never_answer().await)).await;
    let mut watched = Condition::new("A console that does not read", None).await;
    let _console = stop_reading(&watched.stage).await;
    for _ in 0..ROUNDS {
        alone.round(async |_| sleep(ROUND).await).await;
        flooded.round(async |stage| flood(stage, Duration::from_millis(1)).await).await;
        swamped.round(async |stage| flood(stage, Duration::from_micros(1)).await).await;
        // Most of the outbox grows between the rounds, or they would measure the turns that fill it.
        join_all((1..=STALLED_CHATS).map(|chat| write_to_stalled(&stalled.stage, chat))).await;
        stalled.stage.settle().await;
        stalled.round(async |stage| drop(timeout(ROUND, trickle(stage)).await)).await;
        watched.round(async |_| sleep(ROUND).await).await;
    }
    for Condition { name, stage, .. } in [&mut flooded, &mut swamped] {
        let sent = stage.count(&format!("messages WHERE chat_id = '{NEIGHBOUR}'"));
        *name += &format!(", {:.0} messages a second", sent as f64 / (ROUND.as_secs_f64() * ROUNDS as f64));
    }
    assert!(stalled.stage.count("outbox WHERE state = 'pending'") >= ROUNDS * STALLED_CHATS);
    compare("Chats beside", [alone, flooded, swamped, stalled, watched]);
}

/// From a thread of its own, on the channel of the measured chats.
async fn flood(stage: &Stage, pace: Duration) {
    let (url, (done, is_done)) = (stage.webhook_url("webhook"), oneshot::channel());
    std::thread::spawn(move || {
        rustix::process::nice(NICENESS_ASIDE).unwrap();
        let (http, started) = (client(), Instant::now());
        let connection = async |_| {
            let mut ticks = interval(pace * FLOODS_CONNECTIONS);
            while started.elapsed() < ROUND {
                ticks.tick().await;
                let message = message(fastrand::u64(..), NEIGHBOUR, NEIGHBOUR, &sentence());
                send(http.post(&url).bearer_auth(SECRET).json(&message)).await;
            }
        };
        actix::System::new().block_on(join_all((0..FLOODS_CONNECTIONS).map(connection)));
        done.send(())
    });
    is_done.await.unwrap();
}

/// The URL of a server that accepts connections, and does nothing with them.
async fn never_answer() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    actix::spawn(async move {
        let mut connections = Vec::new();
        while let Ok(connection) = listener.accept().await {
            connections.push(connection);
        }
    });
    url
}

async fn write_to_stalled(stage: &Stage, chat: usize) {
    Person::in_chat(stage, NEIGHBOURS, chat).await.say(&sentence()).await;
}

async fn trickle(stage: &Stage) {
    loop {
        sleep(Duration::from_millis(100)).await;
        write_to_stalled(stage, fastrand::usize(1..=STALLED_CHATS)).await;
    }
}

/// Subscribes to everything. Megabytes of answers then fill the kernel's buffers, which would hide it for a long time.
async fn stop_reading(stage: &Stage) -> Rpc {
    let mut console = Rpc::connect(stage).await;
    for method in ["events.subscribe", "logs.subscribe"] {
        console.call(method, json!({})).await;
    }
    let size = console.call("rpc.discover", json!({})).await.len();
    for _ in 0..(8 << 20) / size {
        console.send("rpc.discover", json!({})).await;
    }
    console
}
