//! Drives the release binary from outside, through each way in. `cargo bench -- NAME` runs the cases that match.
//! It reads CPU time and memory from `/proc`, so it needs Linux.
#![allow(clippy::unwrap_used)]

mod stage;
mod stand_ins;

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use self::stage::{Person, Stage, Way};

const RUN_FOR: Duration = Duration::from_secs(4);
const TURNS_PER_CONVERSATION: usize = 5;

#[actix::main]
async fn main() {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    println!("| Case | Turns/s | CPU per turn, ms | Median, ms | p99, ms | Peak, MB |\n|---|--:|--:|--:|--:|--:|");
    for way in [Way::Telegram, Way::Webhook, Way::Rpc] {
        for (people, tokens) in [(1, 200), (32, 200), (32, 5000)] {
            let name = format!("{way:?}, {people} at once, {tokens} tokens");
            if name.contains(&filter) {
                conversations(&name, way, people, tokens).await;
            }
        }
    }
}

/// Each person asks, waits for the whole reply and asks again. The model answers at once.
async fn conversations(name: &str, way: Way, people: usize, tokens: usize) {
    let stage = Stage::open(tokens).await;
    let (started, cpu) = (Instant::now(), stage.cpu());
    let converse = async |person: usize| {
        let mut times = Vec::new();
        for chat in (person + 1..).step_by(people).take_while(|_| started.elapsed() < RUN_FOR) {
            let mut person = Person::new(&stage, way, chat).await;
            for _ in 0..TURNS_PER_CONVERSATION {
                times.push(person.ask().await);
            }
        }
        times
    };
    let times = join_all((0..people).map(converse)).await.concat();
    report(name, times, started.elapsed(), stage.cpu() - cpu, stage.peak_mb());
}

fn report(name: &str, mut times: Vec<Duration>, wall: Duration, cpu: Duration, peak_mb: u64) {
    times.sort();
    let ms = |time: Duration| time.as_secs_f64() * 1000.0;
    let [median, p99] = [50, 99].map(|percent| ms(times[times.len() * percent / 100]));
    let (rate, cost) = (times.len() as f64 / wall.as_secs_f64(), ms(cpu) / times.len() as f64);
    println!("| {name} | {rate:.0} | {cost:.2} | {median:.1} | {p99:.1} | {peak_mb} |");
}
