//! Changing the configuration of a running gateway.

use std::fs;

use crate::support::{gateway::TOKEN, rpc::Rpc, *};

#[test]
fn changing_one_channel_disturbs_neither_the_others_reply_nor_its_own_queue() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}}));
    let gateway = world.start();
    world.telegram.say(100, "go");
    let mut streaming = world.model.call();
    streaming.say("This is the beginning of a long reply");
    world.telegram.wait_for(100, "beginning");
    gateway.say("one");
    gateway.say("two");
    let running = world.model.call();

    let moved = callback::Callback::start();
    let changes = json!({"streaming": {"delay": "0ms"}, "agent": {"model": "test/new"}, "owners": "hook:boss", "channels": {"hook": {"callback_url": moved.url}}});
    world.configure(changes);
    let plan = gateway.call("config.reload", json!({}));
    assert_eq!(
        plan,
        json!({"changed": ["agent", "channels.hook", "owners"], "channels": ["hook"], "needsRestart": []})
    );

    // The turn that was running keeps its model, and the one that was waiting gets the new one.
    let retried = (running.refuse(503, "", "busy"), world.model.call()).1;
    assert_eq!(retried.http.body["model"], "small");
    retried.answer("1");
    let waited = world.model.call();
    assert_eq!(waited.http.body["model"], "new");
    waited.answer("2");
    assert_eq!([moved.text(), moved.text()], ["1", "2"]);
    streaming.say(", its middle");
    world.telegram.wait_for(100, "middle");
    streaming.answer(" and its end.");
    assert_eq!(world.telegram.wait_for(100, "end.").len(), 1);
    assert_eq!(gateway.record("telegram", 900, world.telegram.say(900, "/whoami"))["outcome"], "refused");
    assert_eq!(world.telegram.calls("getMe").len(), 1);
    assert_eq!(gateway.call("config.reload", json!({}))["changed"], json!([]));
}

#[test]
fn a_channel_that_is_restarted_in_mid_reply_never_polls_twice_and_finishes_its_draft() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}}));
    let gateway = world.start();
    world.telegram.say(100, "go");
    let mut call = world.model.call();
    call.say("This is the beginning of a long reply");
    world.telegram.wait_for(100, "beginning");
    world.configure(json!({"streaming": {"delay": "0ms"}, "channels": {"telegram": {"allow_from": [100, 300]}}}));
    assert_eq!(gateway.call("config.reload", json!({}))["channels"], json!(["telegram"]));
    call.answer(", and its end.");
    assert_eq!(world.telegram.wait_for(100, "end.").len(), 1);
    world.telegram.say(300, "hello");
    assert_eq!(world.model.answer("hi"), ["hello"]);
}

#[test]
fn a_bad_file_changes_nothing_and_a_good_one_is_noticed_after_each_rename() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let good = fs::read_to_string(world.path("config.yaml")).unwrap();
    for (bad, complaint) in [
        ("", "it has no settings"),
        (good.split_at(good.len() / 2).0, "not valid YAML"),
        (&good.replace("\"queue\"", "\"qeueu\""), "did you mean `queue`?"),
        (&good.replace(TOKEN, "${UNSET}"), "gateway.auth.token: `UNSET` is not set"),
        (&good.replace(TOKEN, "new").replace("\"webhook\"", "\"webhok\""), "channels.hook.type"),
    ] {
        fs::write(world.path("config.yaml"), bad).unwrap();
        assert_has(gateway.rpc().call("config.reload", json!({}))["error"]["message"].to_string(), complaint);
        assert_has(gateway.status()["config"]["error"].to_string(), complaint);
    }
    assert_has(world.tell(&gateway, "boss", "/whoami"), "owner");

    let mut client = gateway.rpc();
    for token in ["canary-second", "canary-third"] {
        fs::write(world.path("next"), good.replace(TOKEN, token).replace("\"port\": 0", "\"port\": 1")).unwrap();
        fs::rename(world.path("next"), world.path("config.yaml")).unwrap();
        assert_eq!(client.read(), Err(1008));
        client = Rpc::open(gateway.address, &[("authorization", &format!("Bearer {token}"))]).unwrap();
    }
    assert_eq!(Rpc::open(gateway.address, &[("authorization", &format!("Bearer {TOKEN}"))]).err(), Some(401));
    let pending = json!({"error": null, "needsRestart": ["gateway.port, since the port is bound once"]});
    until("the status", || client.call("gateway.status", json!({}))["result"]["config"] == pending);
}

#[test]
fn secrets_from_files_and_commands_change_together_or_not_at_all() {
    let world = World::new(json!({}));
    let (key, secret) = (world.path("key"), world.path("secret"));
    fs::write(&key, "canary-key-1\r\n").unwrap();
    fs::write(&secret, gateway::HOOK_SECRET).unwrap();
    world.configure(json!({
        "providers": {"test": {"api_keys": format!("${{file:{}}}", key.display())}},
        "channels": {"hook": {"secret": format!("${{cmd:cat {}}}", secret.display())}},
    }));
    let gateway = world.start();
    let key_in_use = || {
        gateway.write("boss", "hello");
        let call = world.model.call();
        let header = call.http.headers["authorization"].clone();
        call.answer("hi");
        header
    };
    fs::write(&key, "canary-key-2").unwrap();
    fs::remove_file(&secret).unwrap();
    assert_has(
        gateway.rpc().call("config.reload", json!({})).to_string(),
        "channels.hook.secret: its command failed (exit status: 1)",
    );
    assert_eq!(key_in_use(), "Bearer canary-key-1");

    fs::write(&secret, gateway::HOOK_SECRET).unwrap();
    assert_eq!(gateway.call("config.plan", json!({}))["changed"], json!(["providers"]));
    assert_eq!(key_in_use(), "Bearer canary-key-1");
    gateway.call("config.reload", json!({}));
    assert_eq!(key_in_use(), "Bearer canary-key-2");
}

#[test]
fn a_channel_that_is_removed_and_put_back_loses_nothing() {
    let world = World::new(json!({"owners": []}));
    let gateway = world.start();
    gateway.say("hello");
    let running = world.model.call();
    let whole = fs::read_to_string(world.path("config.yaml")).unwrap();
    let mut without: Value = serde_json::from_str(&whole).unwrap();
    without["channels"].as_object_mut().unwrap().remove("hook");
    fs::write(world.path("config.yaml"), format!("{without:#}")).unwrap();
    gateway.call("config.reload", json!({}));
    running.answer("hi");
    assert_eq!((gateway.outcome("hello"), gateway.post("{}").0), (json!("answered"), 404));
    world.callback.assert_quiet();

    fs::write(world.path("config.yaml"), whole).unwrap();
    gateway.call("config.reload", json!({}));
    assert_eq!(world.callback.text(), "hi");
}
