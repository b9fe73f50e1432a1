use super::*;
use crate::support::socket::Peer;

fn staged() -> (Stage<Twitch>, Gateway) {
    let stage = stage(json!({"whispers": true}));
    stage.platform.server.state().scopes.push("user:manage:whispers");
    let gateway = stage.start();
    (stage, gateway)
}

/// The connection that subscribed after so many others.
fn listener(stage: &Stage<Twitch>, place: usize) -> Peer {
    eventually("a subscription", || stage.platform.server.state().listeners.get(place).cloned())
}

fn tell(peer: &Peer, kind: &str, payload: Value) {
    peer.send(json!({"metadata": {"message_type": kind}, "payload": payload}).to_string());
}

fn whisper(peer: &Peer, text: &str) {
    let event = json!({"from_user_id": "900", "from_user_name": "Olga", "whisper_id": text, "whisper": {"text": text}});
    tell(peer, "notification", json!({"event": event}));
}

#[test]
fn a_whisper_is_a_direct_chat_and_is_answered_once_although_the_store_refuses_it_at_first() {
    let (stage, gateway) = staged();
    let peer = listener(&stage, 0);
    tell(&peer, "session_keepalive", json!({}));
    stage.while_refusing("messages", || {
        whisper(&peer, "one");
        stage.wait_for_complaint(&gateway, "storing a whisper");
    });
    assert_eq!(stage.heard(), "one");
    ["one", "two"].iter().for_each(|text| whisper(&peer, text));
    assert_eq!(stage.heard(), "two");
    assert_eq!(Vec::from_iter(stage.screen().lock().bubbles.iter().map(|bubble| &bubble.chat)), ["900", "900"]);
    assert_eq!(stage.world.count("messages WHERE role = 'owner'"), 2);
}

#[test]
fn their_connection_is_replaced_without_disturbing_the_chats() {
    let (stage, _gateway) = staged();
    tell(&listener(&stage, 0), "session_reconnect", json!({"session": {"id": "0"}}));
    listener(&stage, 1).cut();
    whisper(&listener(&stage, 2), "hello");
    assert_eq!(stage.heard(), "hello");
    assert_eq!(stage.platform.server.state().wires.len(), 1);
}

#[test]
fn a_refused_whisper_and_a_missing_scope_are_named() {
    let (running, gateway) = staged();
    let cases = [("900", vec![json!(503)], "delivered", "503"), ("900", vec![json!(401)], "failed", "No phone")];
    let refuse = |statuses: Vec<Value>| {
        running.platform.server.state().whisper_refusal = statuses[0].as_u64().map(|it| it as u16)
    };
    running.assert_remedies(&gateway, cases, refuse);

    let lacking = stage(json!({"whispers": true}));
    lacking.wait_for_complaint(&lacking.world.start(), "lacks the scope user:manage:whispers");
}
