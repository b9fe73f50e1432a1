//! What the gateway does for the console, seen without a browser.

use std::fs;

use crate::support::{gateway::TOKEN, rpc::Rpc, *};

fn sign_in(gateway: &Gateway, token: &str) -> Result<Rpc, Value> {
    let mut rpc = Rpc::open(gateway.address, &[("origin", &format!("http://{}", gateway.address))]).unwrap();
    let error = rpc.call("connect", json!({"token": token}))["error"].take();
    if error.is_null() { Ok(rpc) } else { Err(error) }
}

fn code_in(link: &str) -> &str {
    link.trim().split_once("/#code=").unwrap().1
}

fn fetch(gateway: &Gateway, path: &str, header: &str) -> String {
    request(gateway, &format!("GET {path}"), header)
}

fn request(gateway: &Gateway, line: &str, header: &str) -> String {
    use std::io::{Read, Write};
    let (mut stream, mut response) = (std::net::TcpStream::connect(gateway.address).unwrap(), String::new());
    write!(stream, "{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{header}\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn the_files_come_from_the_binary_under_a_strict_policy_and_weigh_under_200_kb() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let page = fetch(&gateway, "/", "");
    assert_has(&page, "content-security-policy: default-src 'none'; script-src 'self';");
    let tag = page.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap();
    for known in [tag, &format!("W/{tag}")] {
        assert_has(fetch(&gateway, "/", &format!("if-none-match: {known}\r\n")), "304 Not Modified");
    }
    assert_has(fetch(&gateway, "/console/main.js", &format!("if-none-match: {tag}\r\n")), "200 OK");
    for line in ["HEAD /", "HEAD /health"] {
        assert_has(request(&gateway, line, ""), "200 OK");
    }
    assert_has(fetch(&gateway, "/console/../Cargo.toml", ""), "404 Not Found");

    let mut bytes = 0;
    for folder in ["console", "console/ui", "console/pages"] {
        for file in fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            if file.path().is_file() && name != "tsconfig.json" {
                let text = fs::read_to_string(file.path()).unwrap();
                assert!(fetch(&gateway, &format!("/{folder}/{name}"), "").ends_with(&text), "{name}");
                bytes += text.len();
            }
        }
    }
    assert!(bytes < 200_000, "{bytes}");
}

#[test]
fn a_link_works_once_and_its_pass_until_the_token_changes() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let link = world.link();
    let pass = sign_in(&gateway, code_in(&link)).unwrap().call("tokens.pass", json!({}))["result"]["token"].take();
    assert!(sign_in(&gateway, code_in(&link)).is_err());
    assert!(sign_in(&gateway, code_in(&world.run(&["console"]).unwrap())).is_ok());

    let admin = gateway.call("tokens.create", json!(["admin", ["admin"]]));
    let mut admin = sign_in(&gateway, admin["token"].as_str().unwrap()).unwrap();
    for method in ["tokens.link", "tokens.pass"] {
        assert_eq!(admin.call(method, json!({}))["error"]["code"], -32005);
    }

    drop(gateway);
    let gateway = world.start_with(world.command(&["serve", "--no-link"]));
    assert_lacks(world.log(), "#code=");
    let mut browser = sign_in(&gateway, pass.as_str().unwrap()).unwrap();
    assert_eq!(browser.call("tokens.whoami", json!({}))["result"]["name"], "owner");
    world.configure(json!({"gateway": {"auth": {"token": "canary-renewed"}}}));
    until("the new token", || world.log().contains("was reloaded"));
    assert!(sign_in(&gateway, pass.as_str().unwrap()).is_err());
}

#[test]
fn the_file_is_edited_as_text_without_its_secrets_and_never_over_a_newer_one() {
    let world = World::new(json!({}));
    let file = format!("# Mine.\ngateway:\n  port: 0\n  auth:\n    token: {TOKEN} # Long.\nqueue: {{ cap: 2 }}\n");
    fs::write(world.path("config.yaml"), &file).unwrap();
    let gateway = world.start();
    let read = gateway.call("config.read", json!({}));
    assert_eq!(read["yaml"], file.replace(TOKEN, "<secret-1>"));
    let edit = json!([read["yaml"].as_str().unwrap().replace("cap: 2", "cap: 3"), read["revision"]]);
    assert_eq!(gateway.call("config.plan", edit.clone())["changed"], json!(["queue"]));
    let misplaced = json!([read["yaml"].as_str().unwrap().to_owned() + "log: <secret-1>", read["revision"]]);
    assert_has(gateway.rpc().call("config.plan", misplaced).to_string(), "unknown value `[secret]`");
    let endless = json!([format!("{file}#{}", "x".repeat(1 << 20)), read["revision"]]);
    assert_has(gateway.rpc().call("config.write", endless).to_string(), "larger than 1 MiB");
    gateway.call("config.write", edit.clone());
    assert_eq!(fs::read_to_string(world.path("config.yaml")).unwrap(), file.replace("cap: 2", "cap: 3"));
    assert_has(gateway.rpc().call("config.write", edit).to_string(), "has changed since");

    let half_wrong = json!([{"queue.cap": 4, "queue.mode": "sideways"}]);
    assert_eq!(gateway.rpc().call("config.patch", half_wrong)["error"]["code"], -32004);
    gateway.call("config.patch", json!([{"queue.mode": "steer", "queue.cap": null}]));
    assert_eq!(gateway.call("config.get", json!({}))["queue"], json!({"mode": "steer"}));
}

#[test]
fn reports_find_sessions_messages_and_people() {
    let world = World::new(json!({}));
    let gateway = world.start();
    world.converse(&gateway, "Good morning", "And to you.");
    world.telegram.say(555, "Let me in");
    until("the stranger's message", || world.count("messages") == 2);
    let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150)
                INSERT INTO sessions (key, is_group, updated_at) SELECT 'old:' || i, 0, i / 100 FROM n";
    world.database().execute(many, []).unwrap();

    let first = gateway.call("sessions.recent", json!({}));
    assert_eq!([&first[0]["key"], &first[0]["lastSaid"]], ["hook:c", "Good morning"]);
    let rest = gateway.call("sessions.recent", json!({"before": [first[99]["updatedAt"], first[99]["key"]]}));
    assert_eq!(rest.as_array().unwrap().len(), 51);
    assert_eq!(gateway.call("sessions.recent", json!(["D:150"]))[0]["key"], "old:150");
    assert_eq!(gateway.call("sessions.search", json!({"text": "TO YOU"}))[0]["session"], "hook:c");
    assert_eq!(gateway.call("memory.people", json!({})), json!([{"person": "hook:boss", "notes": 0, "sayings": 1}]));

    let found = gateway.call("messages.list", json!({"about": "boss"}));
    assert_eq!(
        [&found[0]["excerpt"], &found[0]["delivery"], &found[1]],
        [&json!("Good morning"), &json!("delivered"), &Value::Null]
    );
    let times = "UPDATE messages SET received_at = unixepoch() * 1000, settled_at = unixepoch() * 1000 + 70";
    world.database().execute(times, []).unwrap();
    let mut decade = gateway.call("messages.series", json!([315_360_000, 2]));
    decade[1]["at"].take();
    assert_eq!(decade[1], json!({"at": null, "messages": 2, "failed": 0, "refused": 1, "medianMs": 70, "p95Ms": 70}));
    assert_eq!([&decade[0]["messages"], &decade[0]["medianMs"]], [&json!(0), &Value::Null]);
    assert_eq!(gateway.call("markdown.parse", json!([["*a*"]])), json!([["div", {}, ["p", {}, ["em", {}, "a"]]]]));
}

#[test]
fn only_a_token_that_may_read_sees_the_tools_in_its_chat() {
    let world = World::new(json!({}));
    let gateway = world.start();
    for (name, scopes, lines) in [("talker", json!(["chat"]), 2), ("reader", json!(["chat", "read"]), 4)] {
        let issued = gateway.call("tokens.create", json!([name, scopes]));
        let mut rpc = sign_in(&gateway, issued["token"].as_str().unwrap()).unwrap();
        rpc.call("chat.send", json!(["main", "Remember this"]));
        world.model.use_tool("memory_save", json!({"text": "this"})).answer("I will.");
        world.settle();
        assert_eq!(rpc.call("chat.history", json!(["main", true]))["result"].as_array().unwrap().len(), lines);
    }
}

#[test]
fn a_message_knows_that_its_reply_was_sent_again_or_deleted() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("hello");
    world.model.answer("hi");
    world.callback.post().answer(400, "", "");
    world.settle();
    let last = || gateway.call("messages.trace", json!([1])).as_array_mut().unwrap().pop().unwrap();
    assert_eq!(last()["event"], "failed");
    gateway.call("outbox.retry", json!([last()["entry"]]));
    world.callback.reply();
    world.settle();
    assert_eq!(last()["event"], "delivered");

    gateway.say("again");
    world.model.answer("never sent");
    world.callback.post().answer(400, "", "");
    world.settle();
    gateway.call("outbox.purge", json!(["hook"]));
    assert_eq!(gateway.call("messages.list", json!({}))[0]["delivery"], "deleted");
}

#[test]
fn a_transcript_can_be_erased_after_its_channel_has_gone() {
    let world = World::new(json!({}));
    let gateway = world.start();
    world.converse(&gateway, "hello", "hi");
    gateway.call("config.patch", json!([{"channels.hook": null, "owners": null}]));
    gateway.call("sessions.delete", json!(["hook:c"]));
    assert_eq!(world.count("transcript"), 0);
}
