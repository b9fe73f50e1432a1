//! Polling, the webhook, and changing between them.

use super::*;

#[test]
fn a_poll_that_is_never_answered_is_abandoned() {
    let world = World::new(json!({"channels": {"telegram": {"poll_timeout": "1s"}}}));
    world.telegram.arrange("getUpdates", [Mishap::Hang]);
    let _gateway = world.start();
    world.telegram.say(100, "hello");
    assert_eq!(world.model.answer("hi"), ["hello"]);
}

#[test]
fn a_conflict_is_reported_and_recovered_from() {
    let world = World::new(json!({"delivery": {"retry_delay": "100ms"}}));
    let began = std::time::Instant::now();
    world
        .telegram
        .arrange("getUpdates", vec![Mishap::Refuse(409, "Conflict: terminated by other getUpdates request"); 3]);
    let gateway = world.start();
    until("recovery", || health(&gateway)["state"] == "connected");
    // Three pauses that double, each less a quarter at most.
    assert!(began.elapsed().as_millis() >= 75 + 150 + 300);
    assert_has(health(&gateway)["lastError"].to_string(), "another program is polling with this token");
    world.telegram.say(100, "hello");
    assert_eq!(world.model.answer("hi"), ["hello"]);
}

#[test]
fn a_rejected_token_or_an_outage_disturbs_no_other_channel_and_leaks_nothing() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let down = json!({"type": "telegram", "token": "7:canary-other", "api_root": format!("http://{}", closed.local_addr().unwrap())});
    std::thread::spawn(move || closed.incoming().for_each(drop));
    let world = World::new(json!({"channels": {"down": down}}));
    world.telegram.arrange("getMe", [Mishap::Refuse(401, "Unauthorized: 42:canary-token")]);
    let gateway = world.start();
    until("the channel to stop", || health(&gateway)["state"] == "stopped");
    until("the outage to show", || gateway.status()["channels"]["down"]["state"] == "retrying");
    assert_has(health(&gateway)["lastError"].to_string(), "check the channel's `token`");
    assert_lacks(gateway.status().to_string(), "canary");

    gateway.say("hello");
    world.model.answer("hi");
    assert_eq!(world.callback.text(), "hi");
    assert_eq!(world.telegram.screen.lock().requests.len(), 1);
}

#[test]
fn cursors_and_message_ids_belong_to_one_bot() {
    let world = World::new(json!({}));
    world.telegram.state().last_update = 880_000;
    let gateway = world.start();
    world.telegram.post(100, 100, json!({"message_id": 1, "text": "to A"}));
    world.model.answer("from A");
    world.settle();
    drop(gateway);

    let polls = world.telegram.calls("getUpdates").len();
    let gateway = world.start();
    until("the stored cursor", || {
        world.telegram.calls("getUpdates").iter().skip(polls).any(|poll| poll["offset"] == 880_002)
    });
    // Once confirmed it is dropped, since Telegram numbers updates afresh after a quiet week.
    until("an open poll", || world.telegram.calls("getUpdates").last().unwrap()["offset"].is_null());
    drop(gateway);

    world.configure(json!({"channels": {"telegram": {"token": "43:canary-b"}}}));
    world.telegram.state().last_update = 11;
    world.telegram.post(100, 100, json!({"message_id": 1, "text": "to B"}));
    let _gateway = world.start();
    assert_eq!(world.model.call().last_said(), "to B");
}

#[test]
fn a_plain_turn_makes_one_call_beside_its_polls() {
    let world = World::new(json!({}));
    let gateway = connected(&world);
    until("the menus", || world.telegram.calls("setMyCommands").len() == 2);
    world.telegram.say(100, "hello");
    let call = world.model.call();
    assert_has(call.system(), "You are on Telegram");
    call.answer("hi");
    world.settle();
    let mut requests = world.telegram.screen.lock().requests.clone();
    requests.retain(|(method, _)| method != "getUpdates");
    let reply =
        json!({"chat_id": 100, "text": "hi", "parse_mode": "HTML", "link_preview_options": {"is_disabled": true}});
    assert_eq!(requests[3..], [("sendMessage".to_owned(), reply)]);
    assert_eq!(world.count("channel_notes"), 0);
    assert_eq!(http::request(gateway.address, ROUTE, &[], "{}").0, 404);
}

#[test]
fn going_back_to_polling_removes_the_webhook_and_loses_nothing() {
    let world = World::new(by_webhook(WEBHOOK_URL));
    drop(connected(&world));
    // A second address that Telegram refuses leaves the first in place.
    world.configure(by_webhook("https://typo.example.org/"));
    world
        .telegram
        .arrange("setWebhook", vec![Mishap::Refuse(400, "Bad Request: bad webhook: Failed to resolve host"); 50]);
    let gateway = world.start();
    until("the refusal", || health(&gateway)["lastError"].to_string().contains("check the channel's `webhook_url`"));
    drop(gateway);

    world.telegram.say(100, "sent meanwhile");
    world.configure(json!({}));
    let gateway = connected(&world);
    assert_eq!(answer(&world, "hi").0, "sent meanwhile");
    assert_eq!(
        (world.telegram.calls("deleteWebhook"), &health(&gateway)["lastError"]),
        (vec![json!({})], &Value::Null)
    );
    let kinds = json!([
        "message",
        "edited_message",
        "callback_query",
        "message_reaction",
        "poll_answer",
        "inline_query",
        "chosen_inline_result"
    ]);
    for method in ["setWebhook", "getUpdates"] {
        assert_eq!(world.telegram.calls(method)[0]["allowed_updates"], kinds);
    }
    drop(gateway);

    drop(connected(&world));
    assert_eq!(world.telegram.calls("getWebhookInfo").len(), 1);
}

#[test]
fn another_programs_webhook_is_reported_and_left_alone() {
    for had_its_own in [false, true] {
        let world = World::new(by_webhook(WEBHOOK_URL));
        if had_its_own {
            drop(connected(&world));
        }
        world.telegram.state().webhook = Some(json!({"url": "https://other.example.org/hook"}));
        world.configure(json!({}));
        let gateway = world.start();
        until("the conflict", || {
            health(&gateway)["lastError"].to_string().contains("another program has set a webhook")
        });
        assert_eq!(world.telegram.calls("deleteWebhook").len(), 0);
        world.telegram.state().webhook = None;
        until("recovery", || health(&gateway)["state"] == "connected");
    }
}

#[test]
fn a_derived_secret_outlasts_a_restart_and_a_bad_update_is_not_sent_again() {
    let world = World::new(by_webhook(WEBHOOK_URL));
    drop(connected(&world));
    let gateway = connected(&world);
    let [first, second] = &world.telegram.calls("setWebhook")[..] else { panic!("not two registrations") };
    let secret = first["secret_token"].as_str().unwrap();
    assert_eq!((first, secret.len()), (second, 64));
    assert_eq!(http::request(gateway.address, ROUTE, &[(SECRET_HEADER, secret)], "not JSON").0, 400);

    world.telegram.update(json!({"message": {"message_id": "seven"}}));
    world.telegram.update(json!({"something_new": {}}));
    world.telegram.update(inline_query(100, "tides"));
    world.telegram.forward(gateway.address);
    assert_eq!(world.telegram.state().updates.len(), 0);
    assert_eq!(gateway.record("telegram", "", "update-1")["outcome"], "failed");
    assert_eq!(world.telegram.calls("answerInlineQuery")[0]["results"][0]["description"], "tides");
    assert_eq!(world.telegram.calls("getUpdates").len(), 0);
}

#[test]
fn mistakes_in_the_webhooks_settings_are_named() {
    let world = World::new(json!({}));
    let _gateway = world.start();
    for (mut settings, key, advice) in [
        (json!({}), "webhook_url", "the public address of"),
        (json!({"webhook_url": "http://example.org/", "api_root": null}), "webhook_url", "only https://"),
        (json!({"webhook_url": "https://example.org:18789/", "api_root": null}), "webhook_url", "8443"),
        (json!({"webhook_url": WEBHOOK_URL, "webhook_secret": "two words"}), "webhook_secret", "letters, digits"),
    ] {
        // The proxy keeps every call here, should a mistake pass.
        gateway::merge(&mut settings, json!({"transport": "webhook", "proxy": world.telegram.url}));
        world.configure(json!({"channels": {"telegram": settings}}));
        let complaint = world.run(&["config", "plan"]).unwrap_err();
        [&format!("channels.telegram.{key}"), advice].iter().for_each(|part| assert_has(&complaint, part));
    }
}
