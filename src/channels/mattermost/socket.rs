//! The WebSocket, and catching up on what was posted without one.
//!
//! Nothing is acknowledged here. Instead the cursor is a time on the server's clock up to which all posts are stored.

use std::{convert::Infallible, time::Duration};

use serde_json::json;
use tokio::time::sleep;

use super::{api, inbound::Reader, wire};
use crate::{
    channels::{
        Arrival, Fault, FaultKind,
        shared::{Answer, Frame, Socket, raw},
    },
    message::{self, Millis},
    net,
};

const HEARTBEAT: Duration = Duration::from_secs(30);
/// Posts are not announced quite in the order of their times, so the cursor stays this far behind the newest.
const OVERLAP: Millis = 60_000;
/// No older post is fetched, since the store may have forgotten that it was answered.
const MAX_GAP: Millis = 24 * 3600 * 1000;
/// The most that the server returns of one channel.
const MAX_POSTS: usize = 1000;
const BATCH: usize = 100;
const MAX_PAUSE: Duration = Duration::from_secs(5);

pub async fn listen(reader: &Reader<'_>) -> Result<Infallible, Fault> {
    let api = &reader.mattermost.api;
    let url = net::join(&api.server.root, ["api", "v4", "websocket"]);
    let mut socket = Socket::open(&api.server, url, HEARTBEAT, api::refusal).await?;
    let challenge = json!({"seq": 1, "action": "authentication_challenge", "data": {"token": api.token.expose()}});
    socket.send([challenge.to_string()]).await?;
    // From the greeting on, every post comes here. So nothing falls between catching up and listening.
    let mut frames = Answer::in_time(greeting(&mut socket)).await?;
    let mut cursor = catch_up(reader).await?;
    reader.inbox.connected();
    loop {
        let mut arrivals = Vec::new();
        for frame in &frames {
            match frame {
                Frame::Text(text) => reader.event(text, &mut arrivals).await?,
                Frame::Beat => socket.ping().await?,
                Frame::Binary(_) | Frame::Closed(_) => {}
            }
        }
        if !arrivals.is_empty() {
            cursor = arrivals.iter().filter_map(time).fold(cursor, |cursor, time| cursor.max(time - OVERLAP));
            reader.inbox.deliver(arrivals, Some(cursor.to_string())).await?;
        }
        frames = socket.read().await?;
    }
}

/// An import or an integration can give a post any time, so one in the future counts as now.
fn time(arrival: &Arrival) -> Option<Millis> {
    let (Arrival::Message(message) | Arrival::Noise(message, _)) = arrival else { return None };
    Some(message.timestamp.clamp(0, message::now()))
}

/// The frames that came with it.
async fn greeting(socket: &mut Socket) -> Result<Vec<Frame>, Fault> {
    let is_hello = |text: &str| serde_json::from_str(text).is_ok_and(|it: wire::Event<'_>| it.event == "hello");
    loop {
        let frames = socket.read().await?;
        if frames.iter().any(|frame| matches!(frame, Frame::Text(text) if is_hello(text))) {
            return Ok(frames);
        }
    }
}

/// Returns the new cursor, which is stored only once every channel has been read.
async fn catch_up(reader: &Reader<'_>) -> Result<Millis, Fault> {
    let (api, inbox, now) = (&reader.mattermost.api, reader.inbox, message::now());
    let stored = inbox.cursor(Duration::MAX).await?.and_then(|cursor| cursor.parse::<Millis>().ok());
    let channels = api.channels().await?;
    channels.iter().for_each(|channel| reader.note_channel(&channel.id, &channel.r#type));
    let newest = channels.iter().map(|channel| channel.last_post_at.clamp(0, now)).max().unwrap_or(0);
    // The first time, what has been said so far is history.
    let since = stored.unwrap_or(newest).max(now - MAX_GAP);
    for channel in channels.iter().filter(|channel| channel.last_post_at > since) {
        let posts = match posts_since(reader, channel, since).await {
            Err(fault) if fault.kind == FaultKind::Permanent => {
                inbox.warn("catching up", &fault);
                continue;
            }
            posts => posts?,
        };
        for batch in posts.chunks(BATCH) {
            let mut arrivals = Vec::new();
            for post in batch {
                reader.post(post, &channel.r#type, &mut arrivals).await?;
            }
            inbox.deliver(arrivals, None).await?;
        }
    }
    let cursor = since.max(newest - OVERLAP);
    inbox.deliver(Vec::new(), Some(cursor.to_string())).await?;
    Ok(cursor)
}

/// Oldest first.
async fn posts_since(reader: &Reader<'_>, channel: &wire::Channel, since: Millis) -> Result<Vec<wire::Post>, Fault> {
    let (path, query) = (["channels", &channel.id, "posts"], [("since", since)]);
    let fetch = || reader.mattermost.api.get(&path, &query);
    let wire::Posts { posts } = match fetch().await {
        // Starting over would meet the rate limit at the same channel each time.
        Err(Fault { kind: FaultKind::Throttled(pause), .. }) if pause <= MAX_PAUSE => {
            sleep(pause).await;
            fetch().await?
        }
        result => result?,
    };
    let warn = |why: String| reader.inbox.warn("catching up", &FaultKind::Permanent.because(why));
    if posts.len() >= MAX_POSTS {
        warn(format!("only {MAX_POSTS} of the posts in channel {} could be fetched", channel.id));
    }
    let read = |(id, json): (&String, &Box<_>)| raw::parse(json).map_err(|why| warn(format!("post {id}: {why}"))).ok();
    // It also returns what was edited or deleted since, and the roots of threads.
    let is_new = |post: &wire::Post| post.create_at > since && post.delete_at == 0;
    let mut posts: Vec<_> = posts.iter().filter_map(read).filter(is_new).collect();
    posts.sort_by_key(|post| post.create_at);
    Ok(posts)
}
