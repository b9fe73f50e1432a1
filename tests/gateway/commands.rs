use crate::support::*;

/// The owner gives a command, and gets its answer.
fn command(world: &World, gateway: &Gateway, text: &str) -> String {
    gateway.hook("c", "boss", &fastrand::u64(..).to_string(), text);
    world.callback.text()
}

#[test]
fn commands_answer_without_the_model_and_other_slashes_reach_it() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let help = command(&world, &gateway, " /HELP ");
    ["help", "status", "reset", "stop", "model", "thinking", "queue", "whoami"]
        .iter()
        .for_each(|name| assert_has(&help, &format!("- /{name}:")));
    assert_eq!(command(&world, &gateway, "/whoami"), "- You: hook:boss\n- Role: owner\n- Session: hook:c");
    assert_eq!(command(&world, &gateway, "/stop"), "There is nothing to stop.");
    gateway.say("/etc/hosts is what?");
    assert_eq!(world.model.answer("A file."), ["/etc/hosts is what?"]);
    world.callback.reply();
    assert_has(command(&world, &gateway, "/status"), "Used: 11 tokens in, 7 out");
}

#[test]
fn settings_are_checked_and_outlive_a_restart() {
    let world = World::new(json!({}));
    let gateway = world.start();
    for (text, answer) in [
        ("/model tset/big", "did you mean \"test\"?"),
        ("/thinking loud", "no such level"),
        ("/queue interrupt sideways", "no such setting"),
        ("/queue", "Queue: enqueue, followup"),
        ("/model test/org/big", "Model: test/org/big"),
        ("/thinking High", "Thinking: high"),
        ("/queue discard steer", "Queue: discard, steer"),
    ] {
        assert_has(command(&world, &gateway, text), answer);
    }
    world.settle();
    drop(gateway);

    let gateway = world.start();
    assert_has(command(&world, &gateway, "/status"), "Queue: discard, steer");
    for (text, model, effort) in [("one", "org/big", json!("high")), ("two", "small", Value::Null)] {
        gateway.say(text);
        let call = world.model.call();
        assert_eq!((&call.http.body["model"], &call.http.body["reasoning_effort"]), (&json!(model), &effort));
        call.answer("ok");
        world.callback.reply();
        ["/model default", "/thinking default"].into_iter().for_each(|text| _ = command(&world, &gateway, text));
    }
}

#[test]
fn reset_stops_the_run_and_forgets_for_good_but_keeps_the_transcript() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("one");
    world.model.answer("1");
    world.callback.reply();
    gateway.say("two");
    let _run = world.model.call();
    assert_eq!(command(&world, &gateway, "/reset"), "Stopped. This is a new conversation.");
    gateway.say("three");
    assert_eq!(world.model.answer("3"), ["three"]);
    world.callback.reply();
    world.settle();
    drop(gateway);

    let gateway = world.start();
    gateway.say("four");
    assert_eq!(world.model.call().said(), ["three", "3", "four"]);
    assert_eq!(world.count("transcript"), 4);
}
