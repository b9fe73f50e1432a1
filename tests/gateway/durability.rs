//! Stored before acknowledged, answered once, and through `kill -9`.

use std::{fs, os::unix::fs::PermissionsExt, thread};

use crate::support::{gateway::signal, telegram::Mishap, *};

fn message(id: &str) -> Value {
    json!({"id": id, "chatId": "c", "sender": {"id": "boss"}, "content": "list three rivers"})
}

#[test]
fn nothing_is_acknowledged_while_the_writer_is_blocked() {
    let world = World::new(json!({}));
    let gateway = world.start();
    until("polling", || world.telegram.calls("getUpdates").len() == 2);
    let blocker = world.database();
    blocker.execute_batch("BEGIN IMMEDIATE").unwrap();

    world.telegram.say(100, "list three rivers");
    // The refusal comes when the store gives up on the lock, long after any early acknowledgement would have.
    assert_eq!(gateway.post(message("m")).0, 503);
    assert_eq!(http::request(gateway.address, "GET /health", &[], ""), (503, json!({"status": "store_unavailable"})));
    assert!(world.telegram.calls("getUpdates").iter().all(|poll| poll["offset"].is_null()));
    world.model.assert_not_called();

    drop(blocker);
    world.model.answer("Nile");
    assert_eq!(world.telegram.wait_for(100, "Nile").len(), 1);
    world.telegram.wait_until_confirmed();
    assert_eq!(gateway.post(message("m")), (202, json!({"duplicate": false})));
    assert_eq!(http::request(gateway.address, "GET /health", &[], ""), (200, json!({"status": "ok"})));
}

#[test]
fn running_and_waiting_turns_resume_in_order_with_their_history() {
    let world = World::new(json!({"queue": {"policy": "enqueue"}}));
    let gateway = world.start();
    for text in ["one", "two", "three"] {
        world.telegram.say(100, text);
    }
    world.model.answer("1");
    let doomed = world.model.call();
    world.telegram.wait_until_confirmed();
    until("the first reply to be recorded", || world.count("outbox WHERE state = 'delivered'") == 1);
    drop((gateway, doomed));

    // What was accepted is not refused later, even by a stricter policy.
    world.configure(json!({"queue": {"policy": "discard"}}));
    let _gateway = world.start();
    assert_eq!(world.model.answer("2"), ["one", "1", "two"]);
    assert_eq!(world.model.answer("3"), ["one", "1", "two", "2", "three"]);
    assert_eq!(world.telegram.wait_for(100, "3"), ["1", "2", "3"]);
}

#[test]
fn a_finished_reply_is_sent_after_a_crash_without_asking_again() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let parts = ["a", "b", "c"].map(|letter| letter.repeat(3000));
    world.telegram.arrange("sendMessage", [Mishap::None, Mishap::Hang]);
    world.telegram.say(100, "list three rivers");
    world.model.answer(&parts.join("\n\n"));
    until("the second part", || world.telegram.calls("sendMessage").len() == 2);
    drop(gateway);

    let _gateway = world.start();
    assert_eq!(world.telegram.wait_for(100, "c"), parts);
    world.model.assert_not_called();
}

#[test]
fn a_draft_is_finished_in_place_after_a_crash() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}}));
    let gateway = world.start();
    world.telegram.say(100, "list three rivers");
    let mut doomed = world.model.call();
    doomed.say("The first of the three rivers is the");
    until("the draft to be recorded", || world.count("drafts") == 1);
    drop(gateway);

    let _gateway = world.start();
    assert_eq!(world.model.answer("Nile, Rhine, Po."), ["list three rivers"]);
    assert_eq!(world.telegram.wait_for(100, "Po."), ["Nile, Rhine, Po."]);
    world.settle();
    assert_eq!(world.count("drafts"), 0);
}

#[test]
fn a_half_sent_reply_starts_again_after_a_marked_break() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}}));
    let gateway = world.start();
    gateway.say("list three rivers");
    let mut doomed = world.model.call();
    doomed.say("The first of the three rivers is the Nile.\n\nThe second");
    assert_eq!(world.callback.text(), "The first of the three rivers is the Nile.");
    until("the block to be recorded", || world.count("outbox WHERE state = 'delivered'") == 1);
    drop(gateway);

    let _gateway = world.start();
    world.model.answer("Nile, Rhine, Po.");
    assert_eq!(world.callback.text(), "(That reply broke off, so I am starting it again.)\n\nNile, Rhine, Po.");
}

#[test]
fn a_message_delivered_again_starts_one_turn() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let mut answers = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| gateway.post(message("m-7")))).map(|post| post.join().unwrap())
    });
    answers.sort_by_key(|(_, body)| body["duplicate"] == true);
    assert_eq!(answers, [(202, json!({"duplicate": false})), (202, json!({"duplicate": true}))]);
    world.model.answer("Nile");
    world.callback.reply();
    world.settle();
    drop(gateway);

    world.database().execute("UPDATE messages SET settled_at = settled_at - 8 * 3600 * 1000", []).unwrap();
    let gateway = world.start();
    assert_eq!(gateway.post(message("m-7")), (202, json!({"duplicate": true})));
    // The same words under another id are another message.
    assert_eq!(gateway.post(message("m-8")), (202, json!({"duplicate": false})));
    assert_eq!(world.model.answer("Po"), ["list three rivers", "Nile", "list three rivers"]);
    assert_eq!(world.callback.reply()["replyTo"], "m-8");
}

#[test]
fn old_keys_and_delivered_entries_are_pruned_and_the_transcript_is_kept() {
    let world = World::new(json!({}));
    let gateway = world.start();
    for text in ["old", "new"] {
        gateway.say(text);
        world.model.answer("ok");
        world.callback.reply();
    }
    world.settle();
    drop(gateway);
    let age = "UPDATE messages SET settled_at = 0 WHERE id = 'old'; UPDATE outbox SET created_at = 0 WHERE id = 1";
    world.database().execute_batch(age).unwrap();

    let _gateway = world.start();
    until("pruning", || world.count("outbox") == 1);
    assert_eq!(["messages", "messages WHERE id = 'new'", "transcript"].map(|rows| world.count(rows)), [1, 1, 4]);
}

#[test]
fn stopping_waits_for_a_send_and_leaves_the_run_for_the_next_start() {
    let world = World::new(json!({}));
    let mut gateway = world.start();
    let mut client = gateway.rpc();
    gateway.say("one");
    gateway.say("two");
    world.model.answer("1");
    let (send, run) = (world.callback.post(), world.model.call());

    let mut child = gateway.child.take().unwrap();
    signal(&child, "TERM");
    assert_eq!(client.read().unwrap()["params"], json!({"reason": "SIGTERM", "restartExpected": false}));
    until("the run to be dropped", || run.http.is_abandoned());
    send.answer(200, "", "");
    assert!(child.wait().unwrap().success());

    let _gateway = world.start();
    world.model.answer("2");
    assert_eq!(world.callback.text(), "2");
}

#[test]
fn a_second_gateway_and_a_newer_database_are_refused() {
    let world = World::new(json!({}));
    let gateway = world.start();
    assert_has(world.run(&["serve"]).unwrap_err(), "another gateway (or `clawpost chat`) is already using");
    assert_has(world.run(&["rpc", "gateway.status"]).unwrap(), "test/small");
    drop(gateway);

    world.database().pragma_update(None, "user_version", 999).unwrap();
    assert_has(world.run(&["serve"]).unwrap_err(), "written by a newer Clawpost (format 999");
    fs::write(world.path("clawpost.db"), "not a database, but long enough to look like the start of one").unwrap();
    assert_has(world.run(&["serve"]).unwrap_err(), "cannot open the database");
}

#[test]
fn state_files_are_private() {
    let world = World::new(json!({"gateway": {"auth": null}}));
    let _gateway = world.start();
    for name in ["clawpost.db", "clawpost.db-wal", "clawpost.db-shm", "token", "gateway.lock"] {
        assert_eq!(fs::metadata(world.path(name)).unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
}
