//! Has the binary write rows of every kind, and kills it with work of every kind unfinished.

use super::*;
use crate::support::telegram::Mishap;

pub fn sample() -> (World, Sample) {
    let embedder = http::serve(|request| {
        let vector = |index| json!({"index": index, "embedding": [0.6, -0.8]});
        let vectors: Vec<_> = (0..request.body["input"].as_array().unwrap().len()).map(vector).collect();
        request.answer(200, "", json!({"data": vectors}));
    });
    let mut settings = json!({
        "providers": {"vectors": {"base_url": format!("http://{embedder}")}},
        "memory": {"embedding_model": "vectors/e"},
        "queue": {"cap": 1},
    });
    let world = World::new(settings.clone());
    let gateway = world.start();
    each_outcome(&world, &gateway);
    people(&world, &gateway);
    let mut facts = belongings(&world, &gateway);
    world.settle();
    drop(gateway);

    settings["streaming"] = json!({"delay": "0ms"});
    world.configure(settings);
    facts["draft"] = unfinished_work(&world).into();
    facts["offset"] = (world.telegram.state().last_update + 1).into();
    world.database().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let database = fs::read(world.path("clawpost.db")).unwrap();
    (world, Sample { database, facts })
}

/// Each message is named for its outcome.
fn each_outcome(world: &World, gateway: &Gateway) {
    gateway.say("answered");
    let run = world.model.call();
    ["next", "merged"].iter().for_each(|text| gateway.say(text));
    until("the merge", || gateway.call("queue.get", json!(["hook:c"])).to_string().contains("merged"));
    run.answer("One.");
    world.model.answer("Two and three.");
    assert_eq!([world.callback.text(), world.callback.text()], ["One.", "Two and three."]);
    gateway.say("silent");
    world.model.answer("NO_REPLY");
    world.settle();
    gateway.say("cancelled");
    let _run = world.model.call();
    world.tell(gateway, "boss", "/stop");
    gateway.say("failed");
    (0..2).for_each(|_| world.model.call().refuse(400, "", "no"));
    world.callback.reply();
    world.settle();
}

fn people(world: &World, gateway: &Gateway) {
    world.telegram.say(300, "let me in");
    let offer = world.telegram.wait_for(300, "pairing").remove(0);
    gateway.call("pairing.approve", json!([offer.rsplit(' ').next()]));
    world.telegram.say(301, "me too");
    world.telegram.wait_for(301, "pairing");
    world.telegram.post(-5, 100, json!({"migrate_to_chat_id": -1005}));
    world.telegram.wait_until_confirmed();
    world.settle();
    world.telegram.arrange("sendMessage", [Mishap::Refuse(403, "Forbidden: bot was blocked by the user")]);
    gateway.call("messages.send", json!(["telegram:200", "Are you there?"]));
}

fn belongings(world: &World, gateway: &Gateway) -> Value {
    // A search indexes the first, and the second is left waiting for that.
    gateway.call("memory.save", json!(["hook:boss", "The locker is 47"]));
    gateway.call("memory.search", json!(["hook:boss", "locker"]));
    gateway.call("memory.save", json!(["hook:boss", "储物柜是四十七号"]));
    world.try_tool(gateway, "boss", "canvas", json!({"title": "Tides", "html": "<p>low tide"}));
    let approval = ask_to_run(world, gateway, "echo always");
    gateway.call("approvals.resolve", json!([approval, "always"]));
    world.model.answer("Done.");
    world.callback.reply();
    until("the vectors", || world.count("memory_vectors") == world.count("memories"));
    gateway.call("sessions.configure", json!({"session": "hook:member", "model": "test/other"}));
    let when = json!({"at": "2200-01-01 09:00", "timezone": "Asia/Shanghai"});
    gateway.call("cron.add", json!({"to": "hook:c", "when": when, "say": "Happy new year"}));
    let response = respond(world, gateway, "remember this", &Value::Null).0;
    json!({"response": response["id"], "token": gateway.call("tokens.create", json!(["editor"]))["token"]})
}

/// Returns the request's id.
fn ask_to_run(world: &World, gateway: &Gateway, command: &str) -> Value {
    gateway.write("boss", "run it");
    world.model.call().use_tools(&[("exec", json!({"command": command}))]);
    assert_has(world.callback.text(), "May I run");
    gateway.call("approvals.list", json!({}))["open"][0]["id"].take()
}

/// Returns the id of the draft.
fn unfinished_work(world: &World) -> String {
    let gateway = world.start();
    ask_to_run(world, &gateway, "echo later");
    gateway.say("waiting");
    world.telegram.say(100, "list three rivers");
    let mut run = world.model.call();
    run.say("This is the beginning of a long reply");
    until("the draft", || world.count("drafts") == 1);
    world.settle_outbox();
    let draft = world.telegram.screen.lock().bubbles.last().unwrap().id.clone();

    let sent = world.telegram.calls("sendMessage").len();
    world.telegram.arrange("sendMessage", [Mishap::None, Mishap::Hang]);
    gateway.call("messages.send", json!(["telegram:900", long_reply().join("\n\n")]));
    until("the second part", || world.telegram.calls("sendMessage").len() == sent + 2);
    gateway.call("messages.send", json!(["hook:member", "unsent"]));
    let _send = world.callback.post();
    drop(gateway);
    draft
}
