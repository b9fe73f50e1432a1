//! Each kind of work at a usual size and at ten times that, in a new gateway. No ratio should pass ten.

use std::{pin::pin, time::Duration};

use futures_util::{FutureExt, StreamExt, future::join_all, stream};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::api::{self, COMPLETIONS};
use crate::{
    files::{LONG_PDF, SHORT_PDF, csv},
    measure::{Figures, RUN_FOR, repeat, row, table, timed},
    model::END,
    person::{PATIENCE, Person, WEBHOOK, Way, ask_about},
    rpc::Rpc,
    stage::Stage,
    text::sentence,
};

/// Milliseconds of time and of CPU, and the megabytes by which memory rose.
type Cost = [f64; 3];

pub async fn run() {
    let columns = ["Time, ms", "CPU, ms", "Added memory, MB"].map(|name| [name, "At 10×", "Ratio"]);
    table(&[&["Growth"], columns.as_flattened()].concat());
    compare("A reply of 2,000 tokens on Telegram", 2000, async |tokens| reply("telegram", tokens).await).await;
    compare("A reply of 2,000 tokens on IRC", 2000, async |tokens| reply("irc", tokens).await).await;
    compare("A reply of 2,000 tokens streamed by the API", 2000, async |tokens| api_call(0, tokens).await).await;
    compare("A turn after 1,000 messages in its session", 1000, long_session).await;
    compare("An API call with a history of 30 messages", 30, async |messages| api_call(messages, 200).await).await;
    compare("A response that continues 30 others", 30, chain).await;
    compare("500 sessions, a turn in each", 500, async |count| crowd(WEBHOOK, count).await).await;
    compare("500 open connections, a turn on each", 500, async |count| crowd(Way::Rpc, count).await).await;
    compare("900 waiting turns, five a session", 900, waiting_turns).await;
    compare("900 messages in the outbox, one a chat", 900, waiting_messages).await;
    let pdf = |pages| if pages == 10 { SHORT_PDF.clone() } else { LONG_PDF.clone() };
    compare("A PDF of 10 pages", 10, async |pages| attachment(pdf(pages)).await).await;
    compare("A CSV file of 10,000 rows", 10_000, async |rows| attachment(csv(rows)).await).await;
}

async fn compare(name: &str, size: usize, case: impl AsyncFn(usize) -> Cost) {
    let (usual, tenfold) = (case(size).await, case(size * 10).await);
    row(name, usual.into_iter().zip(tenfold).flat_map(|(usual, tenfold)| [usual, tenfold, tenfold / usual]));
}

/// Of one piece of work, of which `work` does one or several. Memory counts the parsers', and leaves out the code's.
async fn cost(stage: &Stage, work: impl Future<Output = Vec<Duration>>) -> Cost {
    let gateway = &stage.gateway;
    gateway.forget_peak();
    let (before, mut parsers) = (gateway.resident_mb() - gateway.code_mb(), 0f64);
    let mut measuring = pin!(Figures::of(stage, work));
    let Figures { mean, cpu, peak_mb, .. } = loop {
        tokio::select! {
            figures = &mut measuring => break figures,
            () = sleep(Duration::from_millis(10)) => parsers = parsers.max(gateway.parsers_mb()),
        }
    };
    [mean, cpu, peak_mb - gateway.code_mb() - before + parsers]
}

async fn cost_of_each(stage: &Stage, step: impl AsyncFnMut() -> Duration) -> Cost {
    cost(stage, repeat(RUN_FOR / 2, step)).await
}

async fn cost_of_all(stage: &Stage, work: impl Future<Output = ()>) -> Cost {
    cost(stage, async { vec![timed(timeout(PATIENCE, work).map(Result::unwrap)).await] }).await
}

async fn reply(platform: &str, tokens: usize) -> Cost {
    let stage = Stage::open_for(platform, tokens).await;
    cost_of_each(&stage, async || Person::new(&stage, Way::Platform).await.ask(&sentence()).await).await
}

async fn api_call(messages: usize, tokens: usize) -> Cost {
    let (stage, history) = (Stage::open(tokens).await, api::history(messages));
    cost_of_each(&stage, async || COMPLETIONS.ask(&stage, &history, json!({"stream": true})).await.0).await
}

/// The context fills after some 150 turns. From then on both sessions are compacted equally often.
async fn long_session(messages: usize) -> Cost {
    let mut stage = Stage::open(200).await;
    Person::in_chat(&stage, WEBHOOK, 1).await.talk(messages / 2, sentence).await;
    // So that what the session needs in memory is counted.
    stage.gateway.stop();
    stage.restart();
    cost(&stage, Person::in_chat(&stage, WEBHOOK, 1).await.talk(450, sentence)).await
}

async fn chain(length: usize) -> Cost {
    let (mut stage, mut last) = (Stage::open(50).await, None);
    for _ in 0..length {
        last = Some(api::continue_from(&stage, last).await.1);
    }
    stage.gateway.stop();
    stage.restart();
    cost_of_each(&stage, async || api::continue_from(&stage, last.clone()).await.0).await
}

/// Has `count` people join, 32 at a time, and take a turn each. They stay until all have.
async fn crowd(way: Way, count: usize) -> Cost {
    let stage = Stage::open(200).await;
    let join = async |_| {
        let mut person = Person::new(&stage, way).await;
        person.ask(&sentence()).await;
        person
    };
    let mut people = Vec::new();
    cost_of_all(&stage, async { people = stream::iter(0..count).map(join).buffer_unordered(32).collect().await }).await
}

/// From the first message, while the queue is paused, to the last reply.
async fn waiting_turns(turns: usize) -> Cost {
    let stage = Stage::open(200).await;
    let write = async |_| {
        let (mut person, mut replies) = (Person::new(&stage, WEBHOOK).await, Vec::new());
        for _ in 0..5 {
            replies.push(stage.stand_ins.expect_reply(person.chat));
            person.say(&sentence()).await;
        }
        replies
    };
    stage.call("queue.pause", json!({})).await;
    let work = async {
        let replies: Vec<_> = stream::iter(0..turns / 5).map(write).buffer_unordered(32).collect().await;
        stage.call("queue.resume", json!({})).await;
        join_all(replies.into_iter().flatten()).await;
    };
    cost_of_all(&stage, work).await
}

/// They are queued much faster than they can be sent.
async fn waiting_messages(count: usize) -> Cost {
    let stage = Stage::open(1).await;
    let (mut rpc, arrivals) = (Rpc::connect(&stage).await, (1..=count).map(|chat| stage.stand_ins.expect_reply(chat)));
    let arrivals = join_all(arrivals);
    let message = || json!([format!("webhook:{}", stage.new_chats(1)), format!("{} {END}", sentence())]);
    let work = async {
        rpc.call_often("messages.send", count, message).await;
        arrivals.await;
    };
    cost_of_all(&stage, work).await
}

async fn attachment(file: Vec<u8>) -> Cost {
    let stage = Stage::open(200).await;
    let url = stage.publish(file);
    cost_of_each(&stage, async || ask_about(&stage, WEBHOOK, &url).await).await
}
