//! What happens to messages that arrive while a run is active.

use crate::support::*;

#[test]
fn past_the_cap_messages_join_the_last_waiting_turn() {
    let world = World::new(json!({}));
    let gateway = world.start();
    (0..8).for_each(|n| gateway.say(&format!("m{n}")));
    for n in 0..5 {
        assert_eq!(world.model.answer("ok").pop(), Some(format!("m{n}")));
        assert_eq!(world.callback.reply()["replyTo"], format!("m{n}"));
    }
    assert_eq!(world.model.answer("ok").pop().unwrap(), "m5\n\nm6\n\nm7");
    assert_eq!(world.callback.reply()["metadata"]["webhook"]["answers"], json!(["m5", "m6", "m7"]));
    let record = gateway.record("hook", "c", "m7");
    assert_eq!([&gateway.outcome("m5"), &record["outcome"], &record["mergedInto"]], ["answered", "merged", "m5"]);
}

#[test]
fn a_merged_turn_has_a_limit_too() {
    let world = World::new(json!({"queue": {"cap": 1}}));
    let gateway = world.start();
    (0..4).for_each(|n| gateway.hook("c", "boss", &n.to_string(), &"x".repeat(15_000)));
    assert_has(world.callback.text(), "1 message was not accepted, because too many were already waiting");
    assert_eq!(gateway.outcome("3"), "refused");
}

#[test]
fn overflow_gets_one_notice_and_commands_skip_the_queue() {
    let world = World::new(json!({"queue": {"overflow": "discard", "quiet_window": "1m", "max_window": "1m"}}));
    let gateway = world.start();
    (0..8).for_each(|n| gateway.say(&format!("m{n}")));
    let run = world.model.call();
    gateway.say("/status");
    assert_has(world.callback.text(), "2 messages were not accepted");
    assert_has(world.callback.text(), "answering, with 5 messages waiting");
    gateway.say("/stop");
    assert_eq!(world.callback.text(), "Stopped, and discarded 5 waiting messages.");
    until("the model's request to be cancelled", || run.http.is_abandoned());
    assert_eq!(
        ["m0", "m5", "m6", "m7", "/stop"].map(|id| gateway.outcome(id)),
        ["cancelled", "cancelled", "refused", "refused", "answered"]
    );

    gateway.say("next");
    assert_eq!(world.model.answer("ok"), ["next"]);
    assert_eq!(world.callback.text(), "ok");
    until("the slot to be free", || {
        gateway.status()["load"]
            == json!({"activeSessions": 1, "runningTurns": 0, "waitingTurns": 0, "maxConcurrent": 16, "isPaused": false})
    });
}

#[test]
fn commands_skip_the_quiet_window_and_stop_discards_what_it_holds() {
    let world = World::new(json!({"queue": {"mode": "collect", "quiet_window": "10m", "max_window": "10m"}}));
    let gateway = world.start();
    ["one", "two", "/status", "/stop"].into_iter().for_each(|text| gateway.say(text));
    assert_has(world.callback.text(), "idle, with 2 messages waiting");
    assert_eq!(world.callback.text(), "Stopped, and discarded 2 waiting messages.");
    assert_eq!(["one", "two"].map(|id| gateway.outcome(id)), ["cancelled"; 2]);
    world.model.assert_not_called();
}

#[test]
fn a_summary_that_hangs_holds_up_nobody() {
    let world = World::new(json!({"agent": {"turn_timeout": "6s"}, "queue": {"max_concurrent": 1}}));
    let gateway = world.start();
    world.converse(&gateway, "one", "1");
    gateway.say("/compact");
    let stuck = world.model.call();
    gateway.say("two");
    assert_has(world.callback.text(), "I could not answer that: the model took too long");
    until("the summary's request to be cancelled", || stuck.http.is_abandoned());
    assert_eq!(world.model.answer("2"), ["one", "1", "two"]);
}

#[test]
fn stop_drops_the_blocks_that_have_not_gone() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}, "delivery": {"retry_delay": "100ms"}}));
    let gateway = world.start();
    gateway.say("go");
    let mut run = world.model.call();
    run.say("The first paragraph is long enough to go.\n\nAnd");
    let block = world.callback.post();
    gateway.say("/stop");
    assert_eq!(gateway.outcome("go"), "cancelled");
    block.answer(503, "", "");
    assert_eq!(world.callback.text(), "Stopped.");
    world.settle();
    world.callback.assert_quiet();
    assert_eq!(gateway.status()["channels"]["hook"]["undelivered"], 0);
}

#[test]
fn discard_refuses_what_comes_during_a_run() {
    let world = World::new(json!({"queue": {"policy": "discard"}}));
    let gateway = world.start();
    gateway.say("one");
    let run = world.model.call();
    gateway.say("two");
    assert_eq!(
        world.callback.text(),
        "1 message was not accepted, because I was busy with an earlier one. Please send it again later."
    );
    run.answer("1");
    world.callback.reply();
    gateway.say("three");
    assert_eq!(world.model.answer("3"), ["one", "1", "three"]);
}

#[test]
fn interrupt_cancels_the_run_and_keeps_its_question_but_not_its_words() {
    let world = World::new(json!({"queue": {"policy": "interrupt"}}));
    let gateway = world.start();
    gateway.say("write a parser");
    let mut run = world.model.call();
    run.say("In Rust,");
    gateway.say("in Python");
    assert_eq!(world.model.answer("def"), ["write a parser\n\nin Python"]);
    assert_eq!(world.callback.text(), "def");
    assert_eq!(gateway.outcome("write a parser"), "cancelled");
    until("the model's request to be cancelled", || run.http.is_abandoned());
}

#[test]
fn collect_makes_one_turn_of_a_burst() {
    let world = World::new(json!({"queue": {"mode": "collect"}}));
    ["so", "about lunch", "where?"].into_iter().for_each(|text| _ = world.telegram.say(100, text));
    let _gateway = world.start();
    assert_eq!(world.model.answer("Here."), ["so\n\nabout lunch\n\nwhere?"]);
}

#[test]
fn steer_hands_one_message_to_each_model_call_and_the_rest_follow_up() {
    let world = World::new(json!({"queue": {"mode": "steer"}}));
    let gateway = world.start();
    gateway.say("one");
    let run = world.model.call();
    ["two", "three", "four"].into_iter().for_each(|text| gateway.say(text));
    until("the messages to wait", || gateway.status()["load"]["waitingTurns"] == 3);
    run.use_tools(&[("list_files", json!({}))]);
    assert_eq!(world.model.answer("1+2")[4..], ["two"]);
    assert_eq!(world.model.answer("3")[4..], ["two", "1+2", "three"]);
    assert_eq!(world.model.call().last_said(), "four");
    assert_eq!(gateway.outcome("two"), "merged");
}

#[test]
fn sessions_share_the_global_lane_in_turn() {
    let world = World::new(json!({"queue": {"max_concurrent": 1}}));
    let gateway = world.start();
    for (waiting, text) in ["a1", "a2", "b1", "c1"].into_iter().enumerate() {
        gateway.hook(text.split_at(1).0, "boss", text, text);
        until("it to be queued", || {
            gateway.status()["load"]["waitingTurns"] == waiting && gateway.status()["load"]["runningTurns"] == 1
        });
    }
    for text in ["a1", "b1", "c1", "a2"] {
        let run = world.model.call();
        assert_eq!((run.last_said(), &gateway.status()["load"]["runningTurns"]), (text.into(), &json!(1)));
        run.answer("ok");
    }
}
