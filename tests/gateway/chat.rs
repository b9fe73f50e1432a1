//! `clawpost chat`, and the first run.

use std::{
    fs,
    io::{Read, Write},
    process::Stdio,
};

use crate::support::{
    gateway::{printed, signal},
    *,
};

#[test]
fn the_first_run_needs_nothing_and_says_what_to_do() {
    let world = World::new(json!({}));
    let home = world.path("new/home");
    let command = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        command.env("CLAWPOST_HOME", &home).env("CLAWPOST__GATEWAY__PORT", "0");
        command
    };
    let _gateway = world.start_with(command(&[]));
    assert_has(world.log(), "clawpost chat");
    assert_lacks(world.log(), fs::read_to_string(home.join("token")).unwrap().trim());
    assert!(home.join("config.yaml").exists());
    let reply = printed(command(&["chat", "hello", "there"]).output().unwrap()).unwrap();
    ["You said: hello there", "not an LLM", "OPENAI_API_KEY"].iter().for_each(|part| assert_has(&reply, part));
}

#[test]
fn a_key_in_the_environment_is_enough() {
    let world = World::new(json!({"providers": null, "agent": null}));
    let chat = world
        .command(&["chat", "hi"])
        .env("OPENAI_API_KEY", "sk-1")
        .env("OPENAI_BASE_URL", &world.model.url)
        .spawn()
        .unwrap();
    let call = world.model.call();
    assert_eq!(call.http.headers["authorization"], "Bearer sk-1");
    call.answer("hello");
    assert_eq!(printed(chat.wait_with_output().unwrap()).unwrap(), "hello\n");
}

#[test]
fn it_streams_through_the_running_gateway_and_cannot_be_made_to_drive_the_terminal() {
    let world = World::new(json!({}));
    let _gateway = world.start();
    let mut chat = world.command(&["chat", "hi"]).spawn().unwrap();
    let mut call = world.model.call();
    call.say("Hel");
    let mut first = [0; 3];
    chat.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    assert_eq!(&first, b"Hel");
    call.answer("lo\u{1b}]0;title\u{7}");
    assert_eq!(printed(chat.wait_with_output().unwrap()).unwrap(), "lo]0;title\n");
}

#[test]
fn with_no_gateway_it_starts_one_without_channels_or_their_secrets() {
    let world = World::new(json!({"channels": {"telegram": {"token": "${UNSET}"}}}));
    let mut chat = world.command(&["chat"]).stdin(Stdio::piped()).spawn().unwrap();
    chat.stdin.take().unwrap().write_all(b"one\n\n/whoami\n").unwrap();
    world.model.answer("1");
    assert_has(printed(chat.wait_with_output().unwrap()).unwrap(), "1\n\n- You: terminal:owner\n- Role: owner");

    let chat = world.command(&["chat", "two"]).spawn().unwrap();
    let call = world.model.call();
    assert_eq!(call.said(), ["one", "1", "two"]);
    call.refuse(401, "", "no");
    assert_has(printed(chat.wait_with_output().unwrap()).unwrap_err(), "refused the API key");
    assert_eq!(world.telegram.screen.lock().requests.len(), 0);
}

#[test]
fn ctrl_c_stops_the_reply() {
    let world = World::new(json!({}));
    let chat = world.command(&["chat", "hi"]).spawn().unwrap();
    let _call = world.model.call();
    signal(&chat, "INT");
    assert_has(printed(chat.wait_with_output().unwrap()).unwrap_err(), "Stopped.");
}

#[test]
fn a_mistake_in_a_channel_stops_the_start_and_names_its_key() {
    for (channels, complaint) in [
        (json!({"hook": {"secret": " "}}), "channels.hook.secret: a secret cannot be blank"),
        (json!({"hook": {"secret": "whsec_!"}}), "channels.hook.secret: `whsec_` must be followed"),
        (
            json!({"hook": {"alow_from": []}}),
            "channels.hook.alow_from: unknown key `alow_from`; did you mean `allow_from`?",
        ),
        (json!({"telgram": {}}), "channels.telgram.type: unknown channel type `telgram`; did you mean `telegram`?"),
        (json!({"pager": {}}), "channels.pager.type: the extension `pager` is installed but not enabled"),
        (json!({"other": {"type": "telegram"}}), "channels.other: `token` is missing"),
        (json!({"other": {"type": "telegram", "token": "42:x"}}), "`other` uses the same account"),
        (json!({"telegram": {"token": "canary"}}), "channels.telegram.token: expected the token that @BotFather gave"),
    ] {
        let world = World::new(json!({"channels": channels}));
        std::fs::create_dir_all(world.path("extensions/pager")).unwrap();
        let error = world.run(&["serve"]).unwrap_err();
        assert_has(&error, &format!("{}: channels.", world.path("config.yaml").display()));
        assert_has(&error, complaint);
        assert_lacks(&error, "canary");
    }
}
