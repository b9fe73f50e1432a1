//! Keys and fallback models, from the outside. The whole table of cases is tested beside its code.

use crate::support::{model::event, *};

fn world() -> World {
    let world = World::new(json!({}));
    let providers = json!({"test": {"api_keys": ["canary-1", "canary-2"]}, "spare": {"base_url": world.model.url, "api_keys": "canary-3"}});
    world.configure(json!({"providers": providers, "agent": {"fallbacks": "spare/q"}}));
    world
}

#[track_caller]
fn call_with(world: &World, key: u8) -> model::Call {
    let call = world.model.call();
    assert_eq!(call.http.headers["authorization"], format!("Bearer canary-{key}"));
    call
}

#[test]
fn rotation_is_silent_and_a_change_of_model_is_announced_once() {
    let world = world();
    let gateway = world.start();
    gateway.say("one");
    call_with(&world, 1).refuse(401, "", "bad key canary-1");
    call_with(&world, 2).answer("1");
    assert_eq!(world.callback.text(), "1");
    assert_eq!([&gateway.status()["keys"][0]["of"], &gateway.status()["keys"][0]["trouble"]], ["test", "refused"]);

    gateway.say("two");
    call_with(&world, 2).refuse(429, "retry-after: 90000\r\n", "slow down");
    call_with(&world, 3).answer("2");
    assert_eq!(world.callback.text(), "2\n\n(The usual model is not available, so spare/q is answering.)");
    gateway.say("three");
    let call = call_with(&world, 3);
    assert_eq!(call.said(), ["one", "1", "two", "2", "three"]);
    call.answer("3");
    assert_eq!(world.callback.text(), "3");
    let status = world.tell(&gateway, "boss", "/status");
    ["the last answer was by spare/q", "Key 1 of test: refused", "Key 2 of test/small: rate limited"]
        .iter()
        .for_each(|part| assert_has(&status, part));
}

#[test]
fn a_failure_after_a_tool_does_not_repeat_it_and_reasoning_goes_only_to_its_own_model() {
    let world = world();
    let gateway = world.start();
    gateway.say("go");
    let mut call = call_with(&world, 1);
    ["weigh ", "options"].iter().for_each(|piece| call.write(event(json!({"delta": {"reasoning_content": piece}}))));
    call.use_tools(&[("write_file", json!({"path": "a", "content": "x"}))]);
    drop((call_with(&world, 1), gateway));
    world.put("a", "changed");

    let _gateway = world.start();
    let own = call_with(&world, 1);
    assert_eq!(
        [&own.http.body["messages"][2]["reasoning_content"], &own.http.body["messages"][3]["tool_call_id"]],
        ["weigh options", "c0"]
    );
    own.refuse(400, "", "malformed");
    // The repair is the same request in words alone, with the same key.
    let repaired = call_with(&world, 1);
    assert_has(&repaired.said()[0], "[Your call of write_file with");
    repaired.refuse(400, "", "malformed");
    let other = call_with(&world, 3);
    assert_lacks(other.http.body.to_string(), "weigh");
    assert_eq!(
        (other.last_said(), other.http.body["messages"][3]["tool_call_id"].as_str().unwrap().len()),
        ("Wrote 1 byte to a.".into(), 9)
    );
    assert_eq!(world.get("a"), "changed");
}

#[test]
fn a_turn_that_every_model_refuses_does_not_poison_the_next() {
    let world = world();
    let gateway = world.start();
    gateway.say("poison");
    world.model.call().use_tools(&[("list_files", json!({}))]);
    [1, 1, 3, 3].into_iter().for_each(|key| call_with(&world, key).refuse(400, "", "content policy"));
    assert_has(world.callback.text(), "refused the request");
    gateway.say("thanks");
    assert_eq!(
        call_with(&world, 1).said(),
        ["[A request that is left out here failed after these tools had run: list_files.]\n\nthanks"]
    );
}

#[test]
fn a_model_without_tools_or_eyes_still_answers() {
    let world = World::new(json!({}));
    let gateway = crate::media::start_bare(&world);
    let picture = samples::data_url(samples::png(9, 9));
    gateway
        .post(json!({"id": "1", "chatId": "c", "sender": {"id": "s"}, "content": "what?", "media": {"url": picture}}));
    for has_picture in [true, false] {
        let call = world.model.call();
        assert_eq!(call.http.body["messages"][1]["content"].is_array(), has_picture);
        call.refuse(400, "", "this model does not support tools");
    }
    let plain = world.model.call();
    assert!(plain.tools().is_empty() && plain.last_said().contains("what?"));
}

#[test]
fn a_reply_that_a_filter_stops_rests_no_model() {
    let world = world();
    let gateway = world.start();
    gateway.say("something forbidden");
    for _ in 0..2 {
        call_with(&world, 1).write(event(json!({"delta": {}, "finish_reason": "content_filter"})));
    }
    call_with(&world, 3).answer("No.");
    world.callback.reply();
    assert_eq!(gateway.status()["keys"], json!([]));
}

#[test]
fn a_key_rests_as_long_as_its_provider_asks_wherever_it_says_so() {
    let google =
        |quota: &str| json!({"error": {"details": [{"violations": [{"quotaId": quota}]}, {"retryDelay": "900.5s"}]}});
    for (headers, body, seconds) in [
        ("retry-after-ms: 900000\r\nretry-after: 1\r\n", json!({}), 800..=900),
        ("", google("RequestsPerMinute"), 800..=900),
        ("", google("RequestsPerDay"), 0..=30),
    ] {
        let world = world();
        let gateway = world.start();
        gateway.say("go");
        call_with(&world, 1).http.answer(429, headers, &body);
        call_with(&world, 2).answer("ok");
        assert!(seconds.contains(&gateway.status()["keys"][0]["secondsLeft"].as_u64().unwrap()), "{headers}{body}");
    }
}

#[test]
fn deepseek_gets_another_models_call_with_empty_reasoning() {
    let world = World::new(json!({"agent": {"fallbacks": "test/deepseek-flash"}}));
    let gateway = world.start();
    gateway.say("go");
    let mut call = world.model.call();
    call.write(event(json!({"delta": {"reasoning_content": "weigh"}})));
    call.use_tools(&[("list_files", json!({}))]);
    world.model.call().refuse(429, "", "slow down");
    assert_eq!(world.model.call().http.body["messages"][2]["reasoning_content"], "");
}
