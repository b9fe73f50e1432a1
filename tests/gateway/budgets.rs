//! Usage, cost and daily budgets. The stand-in reports 11 tokens in and 7 out for each call.

use crate::support::*;

#[test]
fn every_call_is_counted_and_priced_even_one_that_broke_off_or_said_nothing() {
    let price = json!({"input": 1000, "output": 2000, "cache_read": 100});
    let world = World::new(json!({"models": {"test/small": {"price": price}}}));
    let gateway = world.start();
    gateway.write("ann", "hello");
    let mut cached = world.model.call();
    cached.say("NO_REPLY");
    cached.write("data: {\"usage\":{\"prompt_tokens\":100,\"completion_tokens\":5,\"prompt_tokens_details\":{\"cached_tokens\":90}}}\n\ndata: [DONE]\n\n");
    drop(cached);
    world.settle();
    let today = gateway.call("usage.report", json!({"by": "session"}))[0].take();
    assert_eq!(
        [&today["key"], &today["inputTokens"], &today["cachedTokens"]],
        [&json!("hook:ann"), &json!(100), &json!(90)]
    );
    assert!((today["dollars"].as_f64().unwrap() - 0.029).abs() < 1e-9);

    gateway.write("bob", "hello");
    world.model.call().say("Half of it");
    world.model.answer("Whole");
    world.callback.reply();
    let bobs = gateway.call("usage.report", json!({"by": "model", "person": "hook:bob"}))[0].take();
    assert_eq!([&bobs["calls"], &bobs["outputTokens"]], [2, 4 + 7]);
    let anns = world.tell(&gateway, "ann", "/usage");
    assert_has(&anns, "You, today:\n- test/small: 100 tokens in, 5 out, $0.0290");
    assert_lacks(&anns, "bob");
    assert_has(world.tell(&gateway, "boss", "/usage"), "- hook:bob: ");
}

#[test]
fn a_budget_is_checked_before_each_call_outlives_a_restart_and_is_told_once() {
    let world = World::new(json!({"budgets": {"person": {"tokens": 18}, "gateway": {"tokens": 36}}}));
    let gateway = world.start();
    gateway.say("go");
    world.model.call().use_tools(&[("list_files", json!({}))]);
    assert_has(world.callback.text(), "your budget for today is used up");
    world.settle();
    drop(gateway);

    let gateway = world.start();
    gateway.say("again");
    assert_eq!(gateway.outcome("again"), "refused");
    gateway.write("ann", "hello");
    assert_eq!((world.model.answer("hi"), world.callback.text()), (vec!["hello".into()], "hi".into()));
    assert_has(world.tell(&gateway, "bob", "hello"), "the gateway's budget for today is used up");

    world
        .database()
        .execute_batch("UPDATE usage SET day = '2000-01-01'; UPDATE daily_usage SET day = '2000-01-01'")
        .unwrap();
    gateway.say("tomorrow");
    assert_eq!(world.model.call().last_said(), "tomorrow");
}

#[test]
fn a_call_that_is_stopped_before_its_first_word_still_counts() {
    let world = World::new(json!({"budgets": {"person": {"tokens": 1000}}}));
    let gateway = world.start();
    gateway.write("ann", &"word ".repeat(1000));
    let call = world.model.call();
    world.tell(&gateway, "ann", "/stop");
    until("the call to be dropped", || call.http.is_abandoned());
    assert_has(world.tell(&gateway, "ann", "again"), "your budget for today is used up");
}

#[test]
fn reasoning_that_is_only_in_the_total_is_counted() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("think");
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 405});
    world.model.call().http.answer(200, "", json!({"choices": [{"message": {"content": "So."}}], "usage": usage}));
    world.callback.reply();
    assert_eq!(gateway.call("usage.report", json!({"by": "model"}))[0]["outputTokens"], 305);
}

#[test]
fn the_heartbeat_neither_reads_nor_grows_its_chats_conversation() {
    let world = World::new(json!({"heartbeat": {"to": "hook:c", "every": "1h"}}));
    world.put("HEARTBEAT.md", "- Is the door locked?");
    let gateway = world.start();
    world.converse(&gateway, "a long story", "indeed");
    gateway.call("cron.run", json!([1]));
    assert_lacks(world.model.answer("HEARTBEAT_OK").concat(), "story");
    world.settle();
    gateway.say("next");
    assert_eq!(world.model.call().said(), ["a long story", "indeed", "next"]);
}
