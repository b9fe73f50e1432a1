//! The check of the webhook's address, and the gateway's sessions.

use super::*;

fn check(gateway: &Gateway, time: &str, token: &str) -> (u16, Value) {
    let body = json!({"op": 13, "d": {"plain_token": token, "event_ts": time}});
    http::request(gateway.address, "POST /api/channels/qq/webhook", &[], body.to_string())
}

#[test]
fn the_check_of_the_address_signs_a_word_and_never_an_event() {
    let ((stage, gateway), now) = (staged(), seconds_ago(0));
    let proof = json!({"plain_token": "Arq0D5A6", "signature": sign(SECRET, &now, "Arq0D5A6")});
    assert_eq!(check(&gateway, &now, "Arq0D5A6"), (200, proof));
    let event = direct(1, json!({"content": "hi"})).to_string();
    for (time, token) in [(&*now, &*event), (&format!("{now}{event}"), "a"), (&now, "")] {
        assert_eq!(check(&gateway, time, token).0, 401);
    }
    assert_eq!(post(&gateway, &now, &sign(SECRET, &now, "Arq0D5A6"), "Arq0D5A6").0, 400);
    assert_eq!(stage.world.count("messages"), 0);
}

#[test]
fn there_is_no_webhook_beside_the_gateway() {
    let (_stage, gateway) = Stage::running(by_socket(), json!({}));
    assert_eq!(check(&gateway, &seconds_ago(0), "word").0, 404);
}

#[test]
fn what_came_during_a_restart_is_replayed() {
    let (stage, gateway) = Stage::running(by_socket(), json!({}));
    stage.converse(&gateway, 1);
    drop(gateway);
    let missed = direct(2, json!({"content": "missed"}));
    stage.platform.open_window(&missed["d"]);
    stage.platform.server.dispatch(2, missed);
    let _gateway = stage.start();
    assert_eq!(stage.heard(), "missed");
    assert_eq!((stage.screen().texts().len(), stage.platform.server.state().sessions), (2, 1));
}

#[test]
fn what_the_store_refused_is_replayed() {
    let (stage, gateway) = Stage::running(by_socket(), json!({}));
    stage.while_refusing("messages", || {
        stage.say(&gateway, 1, "hello");
        stage.wait_for_complaint(&gateway, "full");
    });
    assert_eq!(stage.heard(), "hello");
}

#[test]
fn a_lost_session_or_token_is_replaced_and_a_ban_stops_the_channel() {
    let (stage, gateway) = Stage::running(by_socket(), json!({}));
    let server = &stage.platform.server;
    server.state().sessions += 1;
    stage.platform.replace_connection(|| server.newest().send(json!({"op": 7}).to_string()));
    stage.converse(&gateway, 1);
    server.state().tokens += 1;
    stage.platform.replace_connection(|| server.newest().close(4004));
    stage.converse(&gateway, 2);
    assert_eq!(stage.screen().requests("op 2").len(), 2);
    server.newest().close(4915);
    until("the channel to stop", || stage.health(&gateway)["state"] == "stopped");
    stage.wait_for_complaint(&gateway, "banned");
}

#[test]
fn a_silent_connection_is_left_and_after_three_failed_resumes_a_new_session_begins() {
    let (stage, gateway) = Stage::running(by_socket(), json!({}));
    let server = &stage.platform.server;
    server.state().drops_resumes = true;
    stage.platform.replace_connection(|| server.newest().go_deaf());
    assert_eq!(["op 6", "op 2"].map(|op| stage.screen().requests(op).len()), [3, 2]);
    stage.converse(&gateway, 1);
}
