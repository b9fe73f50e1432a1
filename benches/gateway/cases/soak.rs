//! A million messages as fast as they go, on three channels, while sessions and connections come and go.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::json;

use crate::{
    measure::table,
    model::use_tool,
    person::{PATIENCE, Person, WEBHOOK, Way},
    stage::Stage,
    text::sentence,
};

const MESSAGES: usize = 1_000_000;
const TENTH: usize = MESSAGES / 10;
const PEOPLE: usize = 64;
const WAYS: [Way; 3] = [Way::Platform, WEBHOOK, Way::Rpc];

pub async fn run() {
    table(&[
        "Soak, messages",
        "Turns/s",
        "CPU per turn, ms",
        "Resident, MB",
        "Descriptors",
        "Threads",
        "WAL, MB",
        "Database, MB",
    ]);
    let stage = Stage::open(20).await;
    let (sent, answered, last_row) = (Cell::new(0), Cell::new(0), Cell::new((Instant::now(), stage.gateway.cpu())));
    let converse = async |person: usize| {
        let (way, mut chats) = (WAYS[person % WAYS.len()], Vec::new());
        while sent.get() < MESSAGES {
            // One conversation in four is in an old chat, whose session has mostly left memory by then.
            let old = fastrand::choice(&chats).copied().filter(|_| fastrand::u8(..4) == 0);
            let chat = old.unwrap_or_else(|| *chats.push_mut(stage.new_chats(1)));
            let mut person = Person::in_chat(&stage, way, chat).await;
            for _ in (0..fastrand::usize(1..20)).take_while(|_| sent.get() < MESSAGES) {
                sent.update(|count| count + 1);
                person.ask(&question()).await;
                answered.update(|count| count + 1);
                if answered.get() % TENTH == 0 {
                    print_row(&stage, answered.get(), &last_row);
                }
            }
        }
    };
    join_all((0..PEOPLE).map(converse)).await;
    check(&stage).await;
}

fn question() -> String {
    match fastrand::u8(..40) {
        0 => use_tool("memory_search", json!({"query": sentence()})),
        1 => use_tool("memory_save", json!({"text": sentence()})),
        _ => sentence(),
    }
}

/// `last` holds the time and the CPU time at the row before.
fn print_row(stage: &Stage, messages: usize, last: &Cell<(Instant, Duration)>) {
    let (gateway, cpu) = (&stage.gateway, stage.gateway.cpu());
    let (then, cpu_then) = last.replace((Instant::now(), cpu));
    println!(
        "| {messages} | {:.0} | {:.2} | {:.0} | {} | {} | {:.1} | {:.0} |",
        TENTH as f64 / then.elapsed().as_secs_f64(),
        (cpu - cpu_then).as_secs_f64() * 1000.0 / TENTH as f64,
        gateway.resident_mb(),
        gateway.descriptors(),
        gateway.threads(),
        stage.megabytes("clawpost.db-wal"),
        stage.megabytes("clawpost.db"),
    );
}

/// Each person has had their replies. The store must say the same, once it has recorded the last deliveries.
async fn check(stage: &Stage) {
    let started = Instant::now();
    while stage.count("outbox WHERE state != 'delivered'") > 0 {
        assert!(started.elapsed() < PATIENCE, "some replies are not recorded as delivered");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!([stage.count("messages"), stage.count("messages WHERE outcome = 'answered'")], [MESSAGES; 2]);
    assert!(stage.count("memories WHERE is_note") > 0, "the tools did nothing");
    println!("\nAll {MESSAGES} messages were answered, in {} sessions.", stage.count("sessions"));
}
