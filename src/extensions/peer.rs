//! JSON-RPC with one process of an extension, with one object on each line and any number of calls under way.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::{sleep, timeout},
};

use super::process;
use crate::{
    config::Extension,
    process::{Diary, tidy},
};

const PROTOCOL: u32 = 1;
/// Room for an attachment in a `data:` URL.
const MAX_LINE_BYTES: u64 = 32 << 20;
const MAX_QUEUED_LINES: usize = 256;
/// The answers that a program writes wait behind its calls only once it has this many unanswered, or as large.
const MAX_QUEUED_REQUESTS: usize = 4096;
const MAX_QUEUED_BYTES: usize = 2 * MAX_LINE_BYTES as usize;
pub const START_TIMEOUT: Duration = Duration::from_secs(30);
const PING_EVERY: Duration = Duration::from_secs(60);
/// What a program wrote as it ended is still read for this long.
const LAST_WORDS: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// The call has had no effect.
    #[error("{0}")]
    Unsent(String),
    #[error("it ended before it answered")]
    Unanswered,
    #[error("{message}")]
    Refused { code: i64, message: String, data: Value },
}

#[derive(Deserialize)]
struct Frame {
    #[serde(default)]
    id: Value,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    /// Null is a result, and lets a message through. An answer that has none must not.
    #[serde(default, deserialize_with = "present")]
    result: Option<Value>,
    error: Option<Refusal>,
}

fn present<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(field).map(Some)
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(default)]
    code: i64,
    message: String,
    #[serde(default)]
    data: Value,
}

/// A call that the program has made.
pub struct Request {
    id: Value,
    pub method: String,
    pub params: Box<RawValue>,
    _room: Option<OwnedSemaphorePermit>,
}

pub struct Peer {
    lines: mpsc::Sender<String>,
    calls: Mutex<Calls>,
    /// A caller has stopped waiting, so the program may have hung.
    doubt: Notify,
}

#[derive(Default)]
struct Calls {
    made: u64,
    answered: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Value, Failure>>>,
}

struct Waiting<'a>(&'a Peer, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.calls.lock().waiting.remove(&self.1).inspect(|_| self.0.doubt.notify_one());
    }
}

/// Fails the calls that are under way, however the process ends.
struct Ending(Arc<Peer>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.calls.lock().waiting.clear();
    }
}

impl Peer {
    /// Starts the program, greets it, and does `work` until that or the program fails. Dropping this kills it.
    pub async fn run<T>(
        extension: &Arc<Extension>,
        settings: &Value,
        channel: Value,
        work: impl AsyncFnOnce(&Arc<Self>, mpsc::Receiver<Request>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let spawned = process::spawn(extension.clone(), &extension.manifest.run, settings).await;
        let (mut group, stdin, stdout, stderr) = spawned.map_err(|error| Failure::Unsent(format!("{error:#}")))?;
        let ((lines, unwritten), (requests, asked)) =
            (mpsc::channel(MAX_QUEUED_LINES), mpsc::channel(MAX_QUEUED_REQUESTS));
        let Ending(peer) = &Ending(Arc::new(Self { lines, calls: Mutex::default(), doubt: Notify::new() }));
        let diary = Diary::of(&extension.name);
        let working = async {
            let greeting = peer.call("initialize", json!({"protocol": PROTOCOL, "channel": channel}));
            let late = |_| Failure::Unsent("it did not answer `initialize`; flush the output after each line".into());
            timeout(START_TIMEOUT, greeting).await.map_err(late)??;
            work(peer, asked).await
        };
        let exited = async {
            let status = group.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            sleep(LAST_WORDS).await;
            format!("it ended ({status}){}", diary.last_words())
        };
        let why = tokio::select! {
            biased;
            done = working => return done,
            why = peer.read(stdout, requests) => why,
            why = peer.watch(extension.timeout.0) => why,
            why = exited => why,
            () = write(stdin, unwritten) => "it has closed its input".into(),
            why = diary.keep(stderr).then(|()| std::future::pending()) => why,
        };
        Err(Failure::Unsent(why))
    }

    /// The caller sets the deadline.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let (answer, answered) = oneshot::channel();
        let waiting = {
            let mut calls = self.calls.lock();
            calls.made += 1;
            let id = calls.made;
            calls.waiting.insert(id, answer);
            Waiting(self, id)
        };
        self.say(line(json!({"id": waiting.1, "method": method}), "params", params)).await?;
        answered.await.unwrap_or(Err(Failure::Unanswered))
    }

    /// Waits for nothing. A program that has fallen far behind misses it.
    pub fn notify(&self, method: &str, params: Value) -> bool {
        self.lines.try_send(line(json!({"method": method}), "params", params)).is_ok()
    }

    pub async fn answer(&self, request: &Request, result: Result<Value, String>) -> Result<(), Failure> {
        let head = json!({"id": request.id});
        match result {
            _ if request.id.is_null() => Ok(()),
            Ok(result) => self.say(line(head, "result", result)).await,
            Err(why) => self.say(line(head, "error", json!({"code": -32602, "message": why}))).await,
        }
    }

    async fn say(&self, line: String) -> Result<(), Failure> {
        self.lines.send(line).await.map_err(|_| Failure::Unsent("it is not running".into()))
    }

    /// Anything but JSON-RPC ends the program, which is also what stops a flood.
    async fn read(&self, stdout: ChildStdout, requests: mpsc::Sender<Request>) -> String {
        let (mut stdout, room) = (BufReader::new(stdout), Arc::new(Semaphore::new(MAX_QUEUED_BYTES)));
        loop {
            let mut line = Vec::new();
            let _ = (&mut stdout).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await;
            if line.len() as u64 == MAX_LINE_BYTES {
                return "it wrote a line of more than 32 MiB".into();
            } else if !line.ends_with(b"\n") {
                // If it has ended, its exit status says more.
                sleep(LAST_WORDS * 10).await;
                return "it has closed its output".into();
            }
            match serde_json::from_slice(&line) {
                Ok(Frame { id, method: Some(method), params, .. }) => {
                    let _room = room.clone().acquire_many_owned(line.len() as u32).await.ok();
                    let _ = requests.send(Request { id, method, params: params.unwrap_or_default(), _room }).await;
                }
                Ok(frame) => {
                    if !self.settle(frame) {
                        return "it answered a call that was not made, such as a notification".into();
                    }
                }
                Err(_) => {
                    let start = String::from_utf8_lossy(&line[..line.len().min(4096)]);
                    return format!("it wrote {:?}, which is no JSON-RPC; log to standard error", tidy(&start));
                }
            }
        }
    }

    /// Says whether an answer was owed. Its caller may have stopped waiting.
    fn settle(&self, Frame { id, result, error, .. }: Frame) -> bool {
        let mut calls = self.calls.lock();
        let Some(id) = id.as_u64() else { return false };
        let refused = |Refusal { code, message, data }| Err(Failure::Refused { code, message: tidy(&message), data });
        let result = result.ok_or_else(|| Failure::Refused {
            code: 0,
            message: "its answer has no `result`".into(),
            data: Value::Null,
        });
        calls.waiting.remove(&id).map(|caller| caller.send(error.map_or(result, refused)));
        calls.answered += 1;
        calls.answered <= calls.made
    }

    /// Tells a slow call from a program that no longer answers anything. An error is an answer.
    async fn watch(&self, patience: Duration) -> String {
        loop {
            let is_in_doubt = timeout(PING_EVERY, self.doubt.notified()).await.is_ok();
            let is_idle = self.calls.lock().waiting.is_empty();
            if (is_in_doubt || is_idle) && timeout(patience, self.call("ping", json!({}))).await.is_err() {
                return "it has stopped answering".into();
            }
        }
    }
}

async fn write(mut stdin: ChildStdin, mut lines: mpsc::Receiver<String>) {
    let mut batch = Vec::new();
    while lines.recv_many(&mut batch, MAX_QUEUED_LINES).await > 0
        && stdin.write_all(std::mem::take(&mut batch).concat().as_bytes()).await.is_ok()
    {}
    drop(lines);
    sleep(LAST_WORDS * 10).await;
}

fn line(mut frame: Value, key: &str, value: Value) -> String {
    (frame["jsonrpc"], frame[key]) = ("2.0".into(), value);
    frame.to_string() + "\n"
}
