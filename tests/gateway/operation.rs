//! Running a gateway: its command line, its metrics, a password, and stopping.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::support::{
    gateway::{TOKEN, printed},
    rpc::Rpc,
    *,
};

#[test]
fn the_command_line_needs_only_an_address_and_a_token() {
    let world = World::new(json!({}));
    let gateway = world.start();
    world.converse(&gateway, "hello", "hi \u{1b}[2J");
    let (elsewhere, url) = (tempfile::tempdir().unwrap(), format!("http://{}", gateway.address));
    let run = |line: &str| {
        let mut command = world.command(&line.split(' ').collect::<Vec<_>>());
        command.env("CLAWPOST_HOME", elsewhere.path()).env("CLAWPOST_URL", &url).env("CLAWPOST_TOKEN", TOKEN);
        printed(command.output().unwrap())
    };
    for (line, shows) in [
        ("status", "test/small"),
        ("status --json", "\"model\": \"test/small\""),
        ("logs", "DEBUG"),
        ("sessions", "hook:c"),
        ("sessions hook:c", "hello"),
        ("trace", "answered"),
        ("trace 1", "outbox entry 1"),
        ("channels", "webhook"),
        ("usage --by model", "test/small"),
        ("send hook:c good news", "2"),
        ("outbox list", "pending"),
        ("cron add hook:c --every 1h --say Tea", "Tea"),
        ("cron list", "hook:c"),
        ("config set agent.max_steps 3", "agent"),
        ("config get --json", "\"max_steps\": 3"),
        ("tokens create editor --scopes chat,read", "editor"),
        ("tokens list", "read"),
        ("backup", "backups"),
        ("rpc models.resolve [\"test/a\"]", "contextTokens"),
        ("completions bash", "clawpost"),
    ] {
        let output = run(line).unwrap();
        assert_has(&output, shows);
        assert_lacks(output, "\u{1b}");
    }
    assert_eq!(world.callback.text(), "good news");
    assert_has(run("trace 99").unwrap_err(), "such message");
}

#[test]
fn metrics_count_what_happened_and_need_the_token() {
    let world = World::new(json!({}));
    let gateway = world.start();
    world.converse(&gateway, "hello", "hi");
    assert_eq!(http::request(gateway.address, "GET /metrics", &[], "").0, 401);
    let (mut socket, mut page) = (TcpStream::connect(gateway.address).unwrap(), String::new());
    write!(socket, "GET /metrics HTTP/1.0\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\n\r\n").unwrap();
    socket.read_to_string(&mut page).unwrap();
    for line in [
        r#"clawpost_messages_total{channel="hook",outcome="answered"} 1"#,
        "clawpost_run_seconds_count 1",
        "clawpost_lane_wait_seconds_count 1",
        "clawpost_waiting_turns 0",
        r#"clawpost_undelivered{channel="hook"} 0"#,
    ] {
        assert_has(&page, line);
    }
}

#[test]
fn a_password_takes_the_place_of_the_token() {
    let world = World::new(json!({"gateway": {"auth": {"mode": "password", "password": "canary horse"}}}));
    let gateway = world.start();
    let refusal = |header: &str| Rpc::open(gateway.address, &[("authorization", header)]).err();
    assert_eq!(["Bearer canary horse", "Basic YTpjYW5hcnkgaG9yc2U="].map(refusal), [None; 2]);
    assert_eq!([&format!("Bearer {TOKEN}"), "Basic YTpi"].map(refusal), [Some(401); 2]);
    assert_has(world.run(&["status"]).unwrap(), "test/small");
}

#[test]
fn stopping_finishes_the_running_turn_and_keeps_the_waiting_one() {
    let world = World::new(json!({"gateway": {"drain": "1m"}}));
    let mut gateway = world.start();
    gateway.say("one");
    let running = world.model.call();
    gateway.say("two");
    let mut client = gateway.rpc();
    gateway.call("gateway.stop", json!({"reason": "an upgrade", "restartExpected": true}));
    until("the drain", || world.log().contains("an upgrade"));
    running.answer("1");
    assert_eq!(world.callback.text(), "1");
    assert_eq!(client.read().unwrap()["params"], json!({"reason": "an upgrade", "restartExpected": true}));
    assert!(gateway.child.take().unwrap().wait().unwrap().success());
    let _gateway = world.start();
    assert_eq!(world.model.answer("2"), ["one", "1", "two"]);
}

#[test]
fn one_connection_too_many_is_refused_at_once() {
    let world = World::new(json!({"gateway": {"max_connections": 2}}));
    let gateway = world.start();
    let (mut first, second) = (gateway.rpc(), gateway.rpc());
    let (status, body) = http::request(gateway.address, "GET /health", &[], "");
    assert_eq!((status, &body["error"]["message"]), (503, &json!("all of gateway.max_connections are in use")));
    assert_eq!(first.call("tokens.whoami", json!({}))["result"]["role"], "owner");
    drop(second);
    until("a free seat", || http::request(gateway.address, "GET /health", &[], "").0 == 200);
}

#[test]
fn the_types_of_channel_are_listed_with_no_gateway_and_whatever_the_settings() {
    let world = World::new(json!({"misspelt": true}));
    let table = world.run(&["channels", "types"]).unwrap();
    assert!(
        regex::Regex::new(r"(?m)^irc +when finished +350 bytes +real server +typing, reactions$")
            .unwrap()
            .is_match(&table)
    );
    let types: Value = world.run(&["channels", "types", "--json"]).unwrap().parse().unwrap();
    assert_eq!(types.as_array().unwrap().len(), table.lines().count() - 1);
    assert_eq!(types[1]["connectsBy"], "The gateway");
}

#[test]
#[cfg(target_os = "linux")]
fn a_start_reads_no_more_of_a_large_store_and_waits_for_no_channel() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let api_root = format!("http://{}", silent.local_addr().unwrap());
    let world = World::new(json!({"channels": {"telegram": {"api_root": api_root}}}));
    let bytes_read_by_a_start = || {
        let gateway = world.start();
        gateway.call("store.prune", json!({}));
        let (status, page) = (gateway.status(), gateway.call("sessions.list", json!({})));
        assert_eq!(status["channels"]["telegram"]["state"], "starting");
        assert_eq!(status["load"]["activeSessions"], 0);
        let io = std::fs::read_to_string(format!("/proc/{}/io", gateway.child.as_ref().unwrap().id())).unwrap();
        (io.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap(), page.as_array().unwrap().len())
    };
    let (empty, _) = bytes_read_by_a_start();
    let fill = "CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
                SELECT i, 'hook:' || i AS key, unixepoch() * 1000 AS at, hex(randomblob(100)) AS text FROM n;
                INSERT INTO sessions (key, is_group, updated_at) SELECT key, 0, at FROM n;
                INSERT INTO transcript (session, turn, speaker, at, text) SELECT key, i, 'user', at, text FROM n;
                INSERT INTO messages (channel, account, chat_id, id, session, sender, detail, received_at, outcome, settled_at)
                SELECT 'hook', '', i, i, key, i, text, at, 'answered', at FROM n";
    world.database().execute_batch(fill).unwrap();
    let (large, listed) = bytes_read_by_a_start();
    // Its messages and its transcripts take over 2 MB each.
    assert!(large < empty + 500_000, "{empty} bytes, and then {large}");
    assert_eq!(listed, 100);
}
