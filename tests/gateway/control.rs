//! The port and `/ws`: who gets in, and the protocol.

use std::fs;

use tokio_tungstenite::tungstenite::{
    Message,
    protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    },
};

use crate::{
    interop::certify,
    support::{
        gateway::{TOKEN, printed},
        rpc::Rpc,
        *,
    },
};

#[test]
fn loopback_still_needs_the_token() {
    let world = World::new(json!({}));
    let gateway = world.start();
    assert!(gateway.address.ip().is_loopback());
    assert_eq!(Rpc::open(gateway.address, &[("authorization", "Bearer wrong")]).err(), Some(401));
    for (method, params) in
        [("chat.send", json!({"chatId": "c", "content": "hi"})), ("connect", json!({"role": "admin"}))]
    {
        let mut rpc = Rpc::open(gateway.address, &[("x-forwarded-for", "127.0.0.1")]).unwrap();
        assert_eq!(rpc.call(method, params)["error"]["code"], -32001);
        assert_eq!(rpc.read(), Err(1008));
    }
    assert_eq!(world.count("messages"), 0);

    let mut rpc = Rpc::open(gateway.address, &[]).unwrap();
    assert!(rpc.call("connect", json!({"token": TOKEN}))["result"]["version"].is_string());
    assert_eq!(rpc.call("gateway.status", json!({}))["result"]["model"], "test/small");
}

#[test]
fn a_web_page_must_be_on_the_list_and_still_needs_the_token() {
    let world = World::new(json!({"gateway": {"allowed_origins": ["https://admin.example/"]}}));
    let gateway = world.start();
    let bearer = format!("Bearer {TOKEN}");
    for origin in ["https://other.example", "https://admin.example.other.example", "null"] {
        assert_eq!(Rpc::open(gateway.address, &[("origin", origin), ("authorization", &bearer)]).err(), Some(403));
    }
    let mut rpc = Rpc::open(gateway.address, &[("origin", "https://admin.example")]).unwrap();
    assert_eq!(rpc.call("pairing.list", json!({}))["error"]["code"], -32001);
}

#[test]
fn failed_logins_are_limited_whatever_address_they_claim() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let guess = |n: u8| {
        Rpc::open(gateway.address, &[("authorization", "Bearer no"), ("x-forwarded-for", &format!("192.0.2.{n}"))])
            .err()
    };
    assert_eq!((0..11).map(guess).collect::<Vec<_>>(), [vec![Some(401); 10], vec![Some(429)]].concat());
}

#[test]
fn the_protocol_is_json_rpc_2() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let mut rpc = gateway.rpc();
    for (text, code) in [
        ("{", -32700),
        ("[]", -32600),
        (r#"{"id": 1, "method": "gateway.status"}"#, -32600),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "nothing"}"#, -32601),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "chat.send", "params": {"chatId": "c"}}"#, -32602),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "chat.send", "params": {"chatId": "c", "content": ""}}"#, -32602),
    ] {
        rpc.send(text);
        assert_eq!(rpc.read().unwrap()["error"]["code"], code, "{text}");
    }
    let notification = json!({"jsonrpc": "2.0", "method": "outbox.list"});
    rpc.send(&notification);
    rpc.send(json!([notification, 7, {"jsonrpc": "2.0", "id": "a", "method": "chat.history", "params": ["c"]}]));
    let batch = rpc.read().unwrap();
    assert_eq!(
        (&batch[0]["error"]["code"], &batch[1], &batch[2]),
        (&json!(-32600), &json!({"jsonrpc": "2.0", "id": "a", "result": []}), &Value::Null)
    );
}

#[test]
fn fragments_are_joined_up_to_a_limit() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let mut rpc = gateway.rpc();
    let send = |rpc: &mut Rpc, text: String, kind, is_last| {
        rpc.0.send(Message::Frame(Frame::message(text, OpCode::Data(kind), is_last))).unwrap()
    };
    send(&mut rpc, r#"{"jsonrpc": "2.0", "id": 1,"#.into(), Data::Text, false);
    send(&mut rpc, r#""method": "outbox.list"}"#.into(), Data::Continue, true);
    assert_eq!(rpc.read().unwrap()["result"], json!([]));
    send(&mut rpc, " ".repeat(32 << 20), Data::Text, false);
    send(&mut rpc, " ".into(), Data::Continue, false);
    assert_eq!(rpc.read(), Err(1009));

    let mut stranger = Rpc::open(gateway.address, &[]).unwrap();
    stranger
        .send(json!({"jsonrpc": "2.0", "id": 1, "method": "connect", "params": [gateway::TOKEN, " ".repeat(2 << 20)]}));
    assert_eq!(stranger.read(), Err(1008));
}

#[test]
fn a_subscriber_hears_tokens_the_reply_and_the_outcome() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let mut listener = gateway.rpc();
    listener.call("chat.subscribe", json!({"chatId": "c"}));
    assert_eq!(
        gateway.call("chat.send", json!({"chatId": "c", "content": "hi", "id": "m"})),
        json!({"id": "m", "duplicate": false})
    );
    let mut call = world.model.call();
    call.say("Hel");
    assert_eq!(
        listener.read().unwrap(),
        json!({"jsonrpc": "2.0", "method": "chat.delta", "params": {"chatId": "c", "replyTo": "m", "text": "Hel"}})
    );
    call.finish();
    let mut ending = [(); 2].map(|()| listener.read().unwrap());
    ending.sort_by_key(|event| event["method"].to_string());
    let [message, outcome] = ending.map(|mut event| event["params"].take());
    assert_eq!(
        (&message["content"], &outcome["outcome"], &outcome["replyId"]),
        (&json!("Hel"), &json!("answered"), &message["id"])
    );
    assert_eq!(gateway.call("chat.history", json!({"chatId": "c"}))[1]["text"], "Hel");
}

#[test]
fn a_renewed_certificate_is_taken_up_and_half_a_renewal_is_not() {
    let world = World::new(json!({"gateway": {"tls": {"cert": "cert.pem", "key": "key.pem"}}}));
    let renewal = World::new(json!({}));
    certify(&world);
    certify(&renewal);
    fs::copy(world.path("cert.pem"), world.path("old.pem")).unwrap();
    let gateway = world.start();
    let url = format!("https://localhost:{}", gateway.address.port());
    let trusting = |file| {
        let mut status = world.command(&["status", "--url", &url, "--token", TOKEN]);
        printed(status.env("SSL_CERT_FILE", file).output().unwrap()).is_ok()
    };
    // By the old certificate, by the new one, and by whichever the home folder names.
    let reached =
        || [trusting(world.path("old.pem")), trusting(renewal.path("cert.pem")), world.run(&["status"]).is_ok()];

    // A mistake in the settings must not hold a renewal up.
    world.configure(json!({"gateway": {"tls": {"cert": "cert.pem", "key": "key.pem"}}, "misspelt": true}));
    fs::copy(renewal.path("cert.pem"), world.path("cert.pem")).unwrap();
    until("the refusal", || world.log().contains("the TLS certificate stays as it was"));
    assert_eq!(reached(), [true, false, true]);
    fs::copy(renewal.path("key.pem"), world.path("key.pem")).unwrap();
    until("the renewal", || world.log().contains("the TLS certificate was reloaded"));
    assert_eq!(reached(), [false, true, true]);
}

#[test]
fn the_command_line_takes_what_people_type_and_refuses_what_it_cannot_read() {
    let world = World::new(json!({}));
    let gateway = world.start();
    world.run(&["send", "hook:c", "-5", "degrees"]).unwrap();
    assert_eq!(world.callback.text(), "-5 degrees");
    let link: Value = serde_json::from_str(&world.run(&["console", "--json"]).unwrap()).unwrap();
    assert_has(link["url"].as_str().unwrap(), &format!("http://{}/#code=", gateway.address));
    assert_has(world.run(&["usage", "--since", "2027-1-1"]).unwrap_err(), "write the date as");
    assert_has(world.run(&["status", "--url", "localhost:1"]).unwrap_err(), "expected a URL such as");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(world.command(&["completions", "bash"]).stdout(writer).output().unwrap().stderr, b"");
}
