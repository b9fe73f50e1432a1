//! Long conversations in a window of about 8,000 tokens.

use crate::support::*;

const WINDOW_BYTES: usize = 24_000;

fn small_window() -> Value {
    json!({"agent": {"chore_model": "test/cheap", "context_tokens": 8000}, "channels": {"hook": {"streaming": false}}})
}

fn talk(world: &World, gateway: &Gateway, turns: usize) {
    for n in 0..turns {
        gateway.write("boss", &format!("question {n}"));
        world.model.answer(&"word ".repeat(800));
        world.callback.reply();
    }
}

#[test]
fn old_turns_become_a_summary_that_outlives_a_restart_and_the_transcript_is_kept() {
    let mut settings = small_window();
    (settings["agent"]["context_tokens"], settings["agent"]["tools"]) = (json!(7000), json!({"owner": ["weather"]}));
    let world = World::new(settings);
    let gateway = world.start();
    talk(&world, &gateway, 5);
    gateway.say("now");
    let summary = world.model.call();
    assert_eq!((&summary.http.body["model"], summary.tools().len()), (&json!("cheap"), 0));
    assert_has(summary.last_said(), "user: question 0");
    summary.answer("First part.");
    let rest = world.model.call();
    assert_has(rest.last_said(), "First part.");
    rest.answer("They asked things.");
    let said = world.model.answer("ok");
    assert_eq!(
        (&*said[0], said.len()),
        ("[A summary of our conversation so far:]\nThey asked things.\n\nquestion 4", 3)
    );
    world.callback.reply();
    world.settle();
    drop(gateway);

    let gateway = world.start();
    gateway.say("later");
    assert_eq!(world.model.call().said()[..3], said);
    assert_eq!(world.count("transcript"), 12);
}

#[test]
fn when_a_summary_fails_the_oldest_turns_are_left_out_once_and_for_all() {
    let world = World::new(
        json!({"channels": {"hook": {"streaming": false}}, "models": {"test/tiny": {"context_tokens": 8000}}}),
    );
    let gateway = world.start();
    talk(&world, &gateway, 18);
    world.tell(&gateway, "boss", "/model test/tiny");
    gateway.say("now");
    for _ in 0..2 {
        let summary = world.model.call();
        assert!(summary.http.raw.len() < WINDOW_BYTES && summary.tools().is_empty());
        summary.refuse(400, "", "no");
    }
    assert_eq!(world.model.answer("ok")[0], "question 17");
    gateway.say("again");
    assert_eq!(world.model.call().said().len(), 5);
    assert_eq!(gateway.status()["keys"], json!([]));
}

#[test]
fn a_summary_that_hangs_leaves_the_turn_time_to_answer() {
    let mut settings = small_window();
    settings["agent"]["turn_timeout"] = "12s".into();
    settings["agent"]["tools"] = json!({"owner": []});
    let world = World::new(settings);
    let gateway = world.start();
    talk(&world, &gateway, 6);
    gateway.say("now");
    let hung = world.model.call();
    assert_eq!(hung.http.body["model"], "cheap");
    assert_eq!(world.model.answer("ok")[0], "question 5");
    assert_eq!(world.callback.text(), "ok");
    until("the summary to be given up", || hung.http.is_abandoned());
}

#[test]
fn a_huge_result_is_capped_and_each_retry_after_an_overflow_is_smaller() {
    let mut settings = small_window();
    settings["agent"]["tools"] = json!({"owner": ["read_file"]});
    let world = World::new(settings);
    world.put("big", "x".repeat(3 << 20));
    let gateway = world.start();
    let result = world.try_tool(&gateway, "boss", "read_file", json!({"path": "big"}));
    assert!(result.len() < WINDOW_BYTES / 3 && result.contains("bytes left out"));
    talk(&world, &gateway, 2);

    gateway.say("too much");
    let refuse = |call: model::Call| {
        let size = call.http.raw.len();
        assert!(call.system().contains("helpful") && call.last_said() == "too much");
        call.refuse(400, "", "maximum context length exceeded");
        size
    };
    let sizes = [(); 3].map(|()| refuse(world.model.call()));
    assert!(sizes.is_sorted_by(|a, b| a > b));
    assert_has(world.callback.text(), "too long for the model");
    assert_eq!((gateway.outcome("too much"), &gateway.status()["keys"]), (json!("refused"), &json!([])));
    gateway.say("thanks");
    assert_eq!(world.model.call().said().len(), 9);
}

#[test]
fn compact_summarises_on_request() {
    let world = World::new(small_window());
    let gateway = world.start();
    assert_eq!(world.tell(&gateway, "boss", "/compact"), "There is nothing to compact.");
    talk(&world, &gateway, 1);
    gateway.say("/compact keep the numbers");
    let summary = world.model.call();
    assert_has(summary.system(), "keep the numbers");
    summary.answer("Zero.");
    assert_has(world.callback.text(), "Compacted about 1363 tokens into 1.");
    assert_has(world.tell(&gateway, "boss", "/usage"), "test/cheap: 11 tokens in, 7 out");
    gateway.say("next");
    assert_eq!(world.model.call().said(), ["[A summary of our conversation so far:]\nZero.\n\nnext"]);
}
