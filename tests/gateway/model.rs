//! Providers' streams and failures.

use crate::support::{model::event, *};

/// Answers one message with these bytes, written `size` at a time, and returns the reply.
fn reply_to(world: &World, gateway: &Gateway, stream: &str, size: usize) -> String {
    gateway.hook("c", "boss", &fastrand::u64(..).to_string(), "weather?");
    let mut call = world.model.call();
    stream.as_bytes().chunks(size).for_each(|piece| call.write(piece));
    drop(call);
    world.callback.text()
}

fn text(content: impl Into<Value>) -> String {
    event(json!({"delta": {"content": content.into()}, "finish_reason": ""}))
}

fn stop(reason: &str) -> String {
    event(json!({"delta": {}, "finish_reason": reason}))
}

#[test]
fn the_request_carries_the_key_a_stable_prefix_and_the_time() {
    let world = World::new(
        json!({"timezone": "Asia/Shanghai", "agent": {"system_prompt": "Be brief.", "tools": {"guest": [], "owner": []}}}),
    );
    let gateway = world.start();
    gateway.post(
        json!({"id": "1", "chatId": "c", "sender": {"id": "s"}, "content": "hi", "timestamp": 1_798_880_400_000i64}),
    );
    let first = world.model.call();
    assert_eq!(
        (first.http.path.as_str(), &first.http.headers["authorization"]),
        ("/v1/chat/completions", &format!("Bearer {}", model::KEY))
    );
    let messages = json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "[sent Sat 2027-01-02 17:00 +08:00]\nhi"}]);
    assert_eq!(
        first.http.body,
        json!({"model": "small", "messages": messages, "stream": true, "stream_options": {"include_usage": true}})
    );
    first.answer("hello");
    gateway.say("more");
    assert_eq!(world.model.call().http.body["messages"].as_array().unwrap()[..2], messages.as_array().unwrap()[..]);
}

#[test]
fn every_valid_stream_gives_the_same_text() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let body = text("晴天") + &text(" ☀");
    let usual = format!("{body}{}data: [DONE]\n\n", stop("stop"));
    let thought = event(json!({"delta": {"reasoning_content": "weigh", "reasoning": "options", "content": null}}));
    let parts =
        text(json!([{"type": "thinking", "thinking": [{"text": "weigh"}]}, {"type": "text", "text": "晴天 ☀"}]));
    for stream in [
        usual.clone(),
        usual.replace('\n', "\r\n"),
        usual.replace("data: ", "data:"),
        format!(
            ": hello\n\nevent: ping\ndata: {{}}\n\ndata: {{\"choices\":[]}}\n\ndata: {{\"type\":\"message_start\"}}\n\n{usual}"
        ),
        format!("{body}{}", stop("stop").trim_end()),
        format!("{body}data: [DONE]\n\n"),
        format!("{thought}{}{}{usual}", text("<thi"), text("nk>weigh options</think>")),
        parts + &stop("stop"),
        format!("\n{:#}", json!({"choices": [{"message": {"content": "晴天 ☀"}}]})),
    ] {
        for size in [1, usize::MAX] {
            assert_eq!(reply_to(&world, &gateway, &stream, size), "晴天 ☀", "{stream}");
        }
    }
    for reason in ["length", "content_filter", "sensitive", "model_context_window_exceeded"] {
        let reply = reply_to(&world, &gateway, &format!("{body}{}", stop(reason)), 9);
        assert_eq!(reply, "晴天 ☀\n\n(The reply was cut off here.)");
    }
}

#[test]
fn events_that_look_alike_lose_nothing_that_is_beside_their_text() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("go");
    let mut call = world.model.call();
    ["a", "\"b\"\n", "", "\\晴"].iter().for_each(|piece| call.say(piece));
    for piece in ["c", "d"] {
        call.write(event(json!({"delta": {"content": piece, "reasoning_content": "hm"}})));
    }
    call.say("e");
    call.use_tools(&[("list_files", json!({}))]);
    let step = world.model.call().http.body["messages"][2].clone();
    assert_eq!([&step["content"], &step["reasoning_content"]], ["a\"b\"\n\\晴cde", "hmhm"]);
}

#[test]
fn streaming_can_be_turned_off() {
    let world = World::new(json!({"providers": {"test": {"stream": false}}}));
    let gateway = world.start();
    gateway.say("hi");
    let call = world.model.call();
    assert_eq!((&call.http.body["stream"], &call.http.body["stream_options"]), (&json!(false), &Value::Null));
    call.http.answer(200, "", json!({"choices": [{"message": {"content": "hello"}, "finish_reason": "stop"}]}));
    assert_eq!(world.callback.text(), "hello");
}

#[test]
fn a_broken_answer_is_asked_for_again_and_never_kept() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let streams = [
        text("Half"),
        text("Half") + "data: {\"error\":{\"message\":\"overloaded\"}}\n\ndata: [DONE]\n\n",
        text("Half") + "data: {\"choices\":[{\"del\n\n" + &stop("stop"),
        text("Half") + &stop("error"),
        text("Half") + &stop("network_error"),
        text("Half") + &stop("insufficient_system_resource"),
        text("<think>only reasoning") + &stop("stop"),
        "<html>Bad gateway</html>".into(),
    ];
    for (n, stream) in streams.iter().enumerate() {
        gateway.say(&n.to_string());
        let mut call = world.model.call();
        let asked = call.http.raw.clone();
        call.write(stream);
        drop(call);
        let again = world.model.call();
        assert_eq!(again.http.raw, asked);
        assert_lacks(again.said().concat(), "Half");
        again.answer("Whole");
        assert_eq!(world.callback.text(), "Whole");
    }
}

#[test]
fn a_retry_replaces_the_draft_and_a_failure_does_too() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}}));
    let _gateway = world.start();
    for (status, ending) in [(503, "Second attempt."), (400, "I could not answer that")] {
        world.telegram.say(100, "go");
        let mut call = world.model.call();
        call.say("The first attempt gets as far as this");
        world.telegram.wait_for(100, "first attempt");
        drop(call);
        world.model.call().refuse(status, "", "no");
        if status == 503 {
            world.model.call().answer(ending)
        } else {
            world.model.call().refuse(status, "", "no")
        }
        assert_lacks(world.telegram.wait_for(100, ending).concat(), "first attempt");
    }
    assert_eq!(world.telegram.shown(100).len(), 2);
}

#[test]
fn after_three_retries_the_sender_gets_one_readable_notice() {
    let world = World::new(json!({}));
    let gateway = world.start();
    for (id, status, headers, calls, notice) in [
        ("outage", 500, "", 4, "not answering properly"),
        ("limit", 429, "retry-after: 0\r\n", 4, "limiting requests"),
        ("long wait", 429, "retry-after: 90000\r\n", 1, "limiting requests"),
        ("key", 401, "", 1, "refused the API key"),
        ("request", 400, "", 2, "refused the request"),
    ] {
        gateway.say(id);
        for _ in 0..calls {
            let call = world.model.call();
            assert_eq!(call.said(), [id]);
            call.refuse(status, headers, &format!("raw words about {}", model::KEY));
        }
        let told = world.callback.text();
        assert_has(&told, notice);
        assert_lacks(&told, "raw words");
        let record = gateway.record("hook", "c", id);
        assert_eq!(record["outcome"], "failed");
        assert_has(record["detail"].to_string(), "raw words about [secret]");
        world.model.assert_not_called();
    }
}

#[test]
fn keep_alives_are_not_progress_and_the_next_message_is_answered() {
    let world = World::new(json!({"agent": {"idle_timeout": "300ms"}}));
    let gateway = world.start();
    gateway.say("stuck");
    gateway.say("next");
    for _ in 0..4 {
        let mut call = world.model.call();
        until("the idle timeout", || {
            call.write(format!(": keep-alive\n\n{}", text("")));
            call.http.is_abandoned()
        });
    }
    assert_has(world.callback.text(), "I could not answer that");
    assert_eq!(world.model.call().said(), ["next"]);
}

#[test]
fn a_stream_that_keeps_producing_ends_only_at_the_turns_deadline() {
    let world = World::new(json!({"agent": {"idle_timeout": "1s", "turn_timeout": "1500ms"}}));
    let gateway = world.start();
    gateway.say("endless");
    let mut call = world.model.call();
    until("the deadline", || {
        call.say("more ");
        call.http.is_abandoned()
    });
    assert_has(world.callback.text(), "the model took too long");
    world.model.assert_not_called();
}

#[test]
fn a_history_too_long_for_the_model_is_shortened_and_never_jams_the_session() {
    let world = World::new(json!({}));
    let gateway = world.start();
    for n in 0..6 {
        gateway.say(&n.to_string());
        world.model.answer("x");
        world.callback.reply();
    }
    gateway.say("6");
    let overflow = || world.model.call().refuse(400, "", "the request exceeds the available context size");
    overflow();
    assert_eq!(world.model.answer("x"), ["4", "x", "5", "x", "6"]);
    world.callback.reply();
    gateway.hook("other", "boss", "1", "a novel");
    overflow();
    assert_has(world.callback.text(), "too long for the model");
}
