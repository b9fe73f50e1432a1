//! As much of Telegram, Slack and a webhook's other end as a conversation needs.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use super::{
    ledger::{Channel, Ledger, Said},
    outside::Shared,
};
use crate::support::{http::Exchange, socket::Peer, *};

/// The chat that a call writes to.
pub fn chat_of(body: &Value) -> Option<u64> {
    let named = body["channel"].as_str().or(body["chatId"].as_str());
    body["chat_id"].as_u64().or_else(|| named?.trim_start_matches('D').parse().ok())
}

pub fn telegram(ledger: &mut Ledger, method: &str, params: &Value, has_lost_answer: bool) -> Value {
    let text = params["text"].as_str().unwrap_or_default();
    let result = match method {
        "getMe" => json!({"id": 42, "is_bot": true, "username": "kiwi_bot"}),
        "getUpdates" => {
            let offset = params["offset"].as_u64().unwrap_or(0) as usize;
            let waiting = Vec::from_iter(ledger.unacknowledged(Channel::Telegram).map(|said| said.number));
            waiting.into_iter().filter(|number| *number < offset).for_each(|number| ledger.acknowledge(number));
            let update = |said: &Said| {
                let (id, chat) = (said.number as i64, said.chat as i64);
                json!({"update_id": id, "message": telegram::message(id, chat, chat, json!({"text": said.text()}))})
            };
            ledger.unacknowledged(Channel::Telegram).map(update).collect()
        }
        "sendMessage" => json!({"message_id": ledger.send(chat_of(params).unwrap(), text, has_lost_answer)}),
        "editMessageText" | "deleteMessage" => {
            ledger.edit(params["message_id"].as_u64().unwrap() as usize, text);
            true.into()
        }
        _ => true.into(),
    };
    json!({"ok": true, "result": result})
}

pub fn slack(ledger: &mut Ledger, method: &str, call: &Exchange, has_lost_answer: bool) -> Value {
    let text = call.body["markdown_text"].as_str().unwrap_or_default();
    match method {
        "auth.test" => json!({"ok": true, "user_id": "UBOT"}),
        "apps.connections.open" => json!({"ok": true, "url": format!("ws://{}/socket", call.headers["host"])}),
        "users.info" => json!({"ok": true, "user": {"name": "member"}}),
        "chat.postMessage" => {
            json!({"ok": true, "ts": ledger.send(chat_of(&call.body).unwrap(), text, has_lost_answer).to_string()})
        }
        "chat.update" => {
            ledger.edit(call.body["ts"].as_str().unwrap().parse().unwrap(), text);
            json!({"ok": true})
        }
        _ => json!({"ok": false, "error": "unknown_method"}),
    }
}

/// Socket Mode: each connection is given all that has not been acknowledged, and may break at any message.
pub fn socket(peer: &Peer, outside: &Shared) {
    peer.send(json!({"type": "hello", "num_connections": 1}).to_string());
    thread::scope(|scope| {
        let reader = scope.spawn(|| {
            while let Some(frame) = peer.read() {
                let receipt: Value = serde_json::from_str(frame.to_text().unwrap()).unwrap();
                outside.lock().unwrap().ledger.acknowledge(receipt["envelope_id"].as_str().unwrap().parse().unwrap());
            }
        });
        let mut sent = 0;
        while !reader.is_finished() {
            let mut outside = outside.lock().unwrap();
            let next = outside.ledger.unacknowledged(Channel::Slack).find(|said| said.number > sent).cloned();
            let breaks = next.is_some() && outside.strikes(10);
            drop(outside);
            if let Some(said) = next {
                peer.send(envelope(&said).to_string());
                sent = said.number;
            }
            thread::sleep(Duration::from_millis(2));
            breaks.then(|| peer.cut());
        }
    });
}

fn envelope(said: &Said) -> Value {
    static BEGAN: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| UNIX_EPOCH.elapsed().unwrap().as_secs());
    let (ts, chat) = (format!("{}.{:06}", *BEGAN, said.number), format!("D{}", said.chat));
    let event = json!({"type": "message", "user": "U1", "channel": chat, "channel_type": "im", "text": said.text(), "ts": ts, "event_ts": ts});
    let payload = json!({"type": "event_callback", "team_id": "T1", "event_id": ts, "event": event});
    json!({"envelope_id": said.number.to_string(), "type": "events_api", "payload": payload})
}

pub fn callback(ledger: &mut Ledger, post: &Exchange) -> Value {
    ledger.send_once(chat_of(&post.body).unwrap(), post.body["content"].as_str().unwrap(), &post.headers["webhook-id"]);
    Value::Null
}

/// Offers the webhook chats' messages in order, until one is not acknowledged.
pub fn offer(outside: &Shared, gateway: SocketAddr) {
    loop {
        let Some(said) = outside.lock().unwrap().ledger.unacknowledged(Channel::Hook).next().cloned() else { return };
        let message =
            json!({"id": said.number, "chatId": said.chat, "sender": {"id": "member"}, "content": said.text()});
        if !post(gateway, &message).unwrap_or(false) {
            return;
        }
        outside.lock().unwrap().ledger.acknowledge(said.number);
    }
}

/// Whether the gateway, which may be dead, has acknowledged it.
fn post(gateway: SocketAddr, message: &Value) -> std::io::Result<bool> {
    let (mut socket, body, mut status) = (TcpStream::connect(gateway)?, message.to_string(), [0; 12]);
    let head = format!("authorization: Bearer {}\r\ncontent-length: {}", gateway::HOOK_SECRET, body.len());
    socket.set_read_timeout(Some(PATIENCE))?;
    socket
        .write_all(format!("POST /api/channels/hook/webhook HTTP/1.1\r\nhost: x\r\n{head}\r\n\r\n{body}").as_bytes())?;
    socket.read_exact(&mut status).map(|()| status.ends_with(b"202"))
}
