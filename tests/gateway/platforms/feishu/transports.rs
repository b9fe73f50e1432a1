//! The webhook, the long connection, the token and the quota.

use std::{thread::sleep, time::Duration};

use super::{push::*, *};

fn challenge(token: &str) -> Value {
    json!({"type": "url_verification", "challenge": "c-42", "token": token})
}

#[test]
fn the_address_is_checked_without_a_signature_and_every_failure_looks_alike() {
    let (stage, gateway) = staged(json!({}));
    let (genuine, echo) = (challenge(VERIFICATION_TOKEN), (200, json!({"challenge": "c-42"})));
    assert_eq!(post(&gateway, &[], &encrypt(&genuine, ENCRYPT_KEY)), echo);
    assert_eq!(post_event(&gateway, &genuine), echo);
    let wrong = [
        encrypt(&challenge("another"), ENCRYPT_KEY),
        encrypt(&genuine, "another key"),
        encrypt(&json!("well padded"), ENCRYPT_KEY),
        genuine.to_string(),
        r#"{"encrypt": "AAAA"}"#.into(),
        String::new(),
    ];
    let answers = wrong.map(|body| post(&gateway, &[], &body));
    assert!(answers.iter().all(|answer| answer.0 == 401 && *answer == answers[0]), "{answers:?}");
    assert_eq!(stage.world.count("messages"), 0);
}

#[test]
fn a_retry_after_seven_hours_is_taken() {
    let (stage, gateway) = staged(json!({}));
    let (body, then) = (encrypt(&text("om_1", "late"), ENCRYPT_KEY), (seconds() - 7 * 3600).to_string());
    assert_eq!(post_signed(&gateway, &body, ENCRYPT_KEY, &then, "n").0, 200);
    assert_eq!(stage.world.model.answer("ok"), ["late"]);
}

#[test]
fn without_a_key_the_token_is_the_proof() {
    let (stage, gateway) = staged(json!({"channels": {"feishu": {"encrypt_key": null}}}));
    assert_eq!(post(&gateway, &[], &challenge(VERIFICATION_TOKEN).to_string()).1, json!({"challenge": "c-42"}));
    for token in [json!("another"), Value::Null] {
        let mut forged = text("om_0", "forged");
        forged["header"]["token"] = token;
        assert_eq!(post(&gateway, &[], &forged.to_string()).0, 401);
    }
    assert_has(post_event(&gateway, &text("om_0", "encrypted")).1.to_string(), "needs an `encrypt_key`");
    assert_eq!(post(&gateway, &[], &text("om_1", "hello").to_string()).0, 200);
    assert_eq!(stage.world.model.answer("hi"), ["hello"]);
}

#[test]
fn a_mistake_in_the_settings_is_named_at_its_key() {
    for (key, value) in [("verification_token", Value::Null), ("app_id", json!("a1b2")), ("transport", json!("poll"))] {
        let stage = Stage::new(by_webhook(), json!({"channels": {"feishu": {key: value}}}));
        assert_has(stage.world.run(&["serve"]).unwrap_err(), &format!("channels.feishu.{key}"));
    }
}

#[test]
fn a_mention_waits_with_feishu_until_the_bot_knows_its_own_id() {
    let stage = Stage::new(by_webhook(), json!({"delivery": {"retry_delay": "1m"}}));
    (0..2).for_each(|_| stage.platform.refuse("/bot/v3/info", 2200));
    let (gateway, mention) = (stage.world.start(), in_group("om_1", "@_user_1 hi", json!({})));
    until("the first failure", || stage.health(&gateway)["state"] == "retrying");
    assert_eq!(post_event(&gateway, &mention).0, 503);
    stage.platform.push(&gateway, mention);
    assert_eq!(stage.world.model.answer("hello"), ["ou_owner: hi"]);
}

#[test]
fn pieces_are_joined_in_any_order_and_a_bad_frame_costs_only_itself() {
    let stage = Stage::new(by_socket(), json!({}));
    let (gateway, connections) = (stage.start(), stage.platform.server.connections());
    assert_eq!(post_event(&gateway, &text("om_0", "by the other way")).0, 404);
    let (peer, whole) = (connections.newest(), text("om_1", &"早上好".repeat(100)).to_string());
    let pieces: Vec<_> = whole.as_bytes().chunks(whole.len() / 3 + 1).collect();
    let broken = event("im.message.receive_v1", json!({"message": 7}));
    peer.send(piece("long", 2, 3, pieces[2]));
    peer.send(vec![0xff; 9]);
    peer.send(piece("never whole", 0, usize::MAX, b"{"));
    peer.send(piece("long", 0, 3, pieces[0]));
    let others =
        [("junk", "{".into()), ("broken", broken.to_string()), ("other", event("task.v1", json!({})).to_string())];
    for (id, payload) in others {
        peer.send(piece(id, 0, 1, payload.as_bytes()));
        assert_eq!(connections.verdict(id), 200);
    }
    assert!(connections.state().verdicts.is_empty());
    peer.send(piece("long", 1, 3, pieces[1]));
    assert_eq!(connections.verdict("long"), 200);
    assert_eq!(stage.world.model.answer("ok"), ["早上好".repeat(100)]);
    assert_eq!((stage.world.count("messages WHERE outcome = 'failed'"), connections.state().peers.len()), (1, 1));
}

#[test]
fn what_cannot_be_stored_is_left_with_feishu() {
    let stage = Stage::new(by_socket(), json!({}));
    let (gateway, database) = (stage.start(), stage.world.database());
    let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON messages BEGIN SELECT RAISE(ABORT, 'full'); END";
    for (change, code) in [(refusal, 500), ("DROP TRIGGER refuse", 200)] {
        database.execute_batch(change).unwrap();
        stage.say(&gateway, 1, "hello");
        assert_eq!(stage.platform.server.connections().verdict("1"), code);
    }
    assert_eq!(stage.world.model.answer("hi"), ["hello"]);
}

#[test]
fn pings_go_as_often_as_a_pong_asks_and_a_deaf_connection_is_replaced() {
    let stage = Stage::new(by_socket(), json!({}));
    let connections = stage.platform.server.connections();
    connections.state().ping_seconds = Some(1);
    let _gateway = stage.start();
    until("a second ping", || connections.state().pings >= 2);
    connections.newest().go_deaf();
    until("another connection", || connections.state().peers.len() == 2);
    assert_eq!(stage.screen().requests("/callback/ws/endpoint").len(), 2);
}

#[test]
fn a_refused_connection_says_why_and_only_a_wrong_secret_ends_the_retries() {
    let stage = Stage::new(by_socket(), json!({}));
    let connections = stage.platform.server.connections();
    stage.platform.refuse("/callback/ws/endpoint", 1000040343);
    connections.state().is_full = true;
    let gateway = stage.world.start();
    until("the advice", || stage.health(&gateway)["lastError"].to_string().contains("too many connections"));
    connections.state().is_full = false;
    let peer = connections.newest();
    stage.screen().lock().refuses_credentials = true;
    peer.cut();
    until("the channel to stop", || stage.health(&gateway)["state"] == "stopped");
    assert_has(stage.health(&gateway)["lastError"].to_string(), "`app_secret`");
}

fn in_chat(number: usize) -> Value {
    message(
        &format!("om_{number}"),
        "text",
        json!({"text": "hi"}),
        json!({"message": {"chat_id": format!("oc_{number}")}}),
    )
}

#[test]
fn ten_refused_sends_share_one_new_token() {
    let (stage, gateway) = staged(json!({}));
    let mut state = stage.platform.server.state();
    (state.is_token_revoked, state.gathers) = (true, 10);
    drop(state);
    for number in 0..10 {
        stage.platform.push(&gateway, in_chat(number));
        stage.world.model.answer("hello");
    }
    stage.world.settle();
    assert_eq!(stage.screen().texts(), ["hello"; 10]);
    assert_eq!(["/auth/", "/messages"].map(|call| stage.screen().requests(call).len()), [2, 20]);
}

#[test]
fn a_token_is_renewed_before_it_is_refused() {
    let stage = Stage::new(by_webhook(), json!({}));
    stage.platform.server.state().token_seconds = Some(1);
    let gateway = stage.start();
    sleep(Duration::from_millis(860));
    let before = stage.platform.server.calls().len();
    stage.say(&gateway, 1, "hi");
    stage.world.model.answer("hello");
    stage.world.settle();
    let calls = [
        "POST /open-apis/auth/v3/tenant_access_token/internal",
        "POST /open-apis/im/v1/messages?receive_id_type=chat_id",
    ];
    assert_eq!(stage.platform.server.calls()[before..], calls);
}

#[test]
fn idling_makes_no_calls_even_once_the_token_has_expired() {
    let started = [by_webhook(), by_socket()].map(|platform| {
        platform.server.state().token_seconds = Some(1);
        let stage = Stage::new(platform, json!({}));
        (stage.start(), stage.platform.server.calls(), stage)
    });
    for _ in 0..12 {
        for (gateway, _, stage) in &started {
            assert_eq!(http::request(gateway.address, "GET /health", &[], "").0, 200);
            assert_eq!(stage.health(gateway)["state"], "connected");
        }
        sleep(Duration::from_millis(100));
    }
    started.iter().for_each(|(_, calls, stage)| assert_eq!(*calls, stage.platform.server.calls()));
}

#[test]
fn a_used_up_quota_shows_in_the_status_and_holds_back_every_chat() {
    let (stage, gateway) = staged(json!({}));
    stage.platform.refuse("/messages", 99991403);
    for number in 1..=3 {
        stage.platform.push(&gateway, in_chat(number));
        stage.world.model.answer("hello");
        until("the reply to wait", || {
            let health = stage.health(&gateway);
            health["undelivered"] == number && health["lastError"].is_string()
        });
    }
    // Longer than the pause after any other refusal.
    sleep(Duration::from_millis(1300));
    assert_has(stage.world.run(&["status"]).unwrap(), "quota of API calls is used up, so retries are hourly");
    assert_eq!(
        (stage.screen().requests("/messages").len(), stage.world.count("outbox WHERE state = 'pending'")),
        (1, 3)
    );

    drop(gateway);
    let _gateway = stage.start();
    stage.world.settle();
    assert_eq!((stage.screen().texts().len(), stage.screen().requests("/bot/v3/info").len()), (3, 1));
}

#[test]
fn a_send_whose_answer_is_lost_shows_once() {
    let (stage, gateway) = staged(json!({}));
    stage.platform.server.state().loses_answer = true;
    stage.say(&gateway, 1, "hi");
    stage.world.model.answer("hello");
    stage.world.settle();
    assert_eq!((stage.screen().texts(), stage.screen().requests("/messages").len()), (vec!["hello".into()], 2));
}
