//! Through rust-nostr's relay, which asks for authentication, with nostr-tools as the person's client.

use super::{blossom::Blossom, *};
use crate::support::puppet::Puppet;

#[test]
#[ignore = "needs PyPI's nostr-sdk and nostr-tools: run tests/interop/run"]
fn a_conversation_goes_through_a_real_relay_and_outlasts_a_crash_and_a_restart() {
    let (world, port) = (World::new(json!({})), http::lasting_port().to_string());
    let (url, secret) = (format!("ws://127.0.0.1:{port}"), |person| keys(person).secret_key().to_secret_hex());
    let ready = |puppet: Puppet| (puppet.next("ready"), puppet);
    let start_relay = || ready(Puppet::start("nostr_relay.py", &[&port, world.path("relay").to_str().unwrap()])).1;
    let blossom = Blossom::start().url;
    let start_olga = || ready(Puppet::start("nostr.mjs", &[&url, &secret(OLGA), &npub(BOT), &blossom]));
    let nostr = json!({
        "secret_key": keys(BOT).secret_key().to_bech32().unwrap(), "relays": url, "blossom": blossom, "rate_limit": false,
    });
    world.configure(json!({"owners": format!("nostr:{}", npub(OLGA)), "channels": {"nostr": nostr}}));
    let (relay, gateway) = (start_relay(), world.start());
    until("the channel to connect", || gateway.status()["channels"]["nostr"]["state"] == "connected");
    let (found, olga) = start_olga();
    assert_eq!(found["relays"], json!([url]));

    olga.call("你好 \"bot\"".into());
    assert_eq!(world.model.answer("**Hello**\u{1f980}"), ["你好 \"bot\""]);
    let reply = olga.next("message");
    assert_eq!([&reply["from"], &reply["text"]], [&npub(BOT), "Hello🦀"]);

    world.put("mine.txt", "from the bot");
    olga.call(json!({"file": "seven pears"}));
    let call = world.model.call();
    assert_has(call.last_said(), "seven pears");
    call.use_tools(&[("send_file", json!({"file": "mine.txt"}))]);
    world.model.answer("Sent.");
    assert_eq!(olga.next("message")["file"], "from the bot");
    assert_eq!(olga.next("message")["text"], "Sent.");

    olga.call("go on".into());
    let (long, mut heard) = ((0..2000).map(|n| format!("第{n}句话🦀。")).collect::<String>(), String::new());
    world.model.answer(&long);
    while heard.len() < long.len() {
        heard += olga.next("message")["text"].as_str().unwrap();
    }
    assert_eq!(heard, long);
    world.settle();

    drop(gateway);
    olga.call("missed".into());
    olga.next("sent");
    let gateway = world.start();
    let call = world.model.call();
    assert_eq!(call.last_said(), "missed");
    drop((relay, olga));
    until("the channel to notice", || gateway.status()["channels"]["nostr"]["state"] == "retrying");
    call.answer("Found.");
    let (_relay, (_, olga)) = (start_relay(), start_olga());
    while olga.next("message")["text"] != "Found." {}
    olga.call("thanks".into());
    assert_eq!(world.model.answer("Welcome.").pop().unwrap(), "thanks");
    while olga.next("message")["text"] != "Welcome." {}
    assert_eq!(world.count("messages"), 5);
}
