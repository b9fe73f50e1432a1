//! The tool loop.

use crate::support::{model::event, *};

fn write(name: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": name, "content": "x"}))
}

#[test]
fn an_owners_hello_is_small_and_its_prefix_never_changes() {
    let world = World::new(json!({"tools": {"web_search": {"provider": "brave", "api_key": "canary-search"}}}));
    world.put("skills/tides/SKILL.md", "---\ndescription: Tide tables\n---\nLook it up.");
    let gateway = world.start();
    gateway.say("hello");
    let first = world.model.call();
    let request = first.http.raw.clone();
    assert_eq!(first.tools().len(), 23);
    assert!(request.len() <= 8000, "{} bytes", request.len());
    first.answer("hi");
    world.callback.reply();
    world.settle();
    drop(gateway);

    let gateway = world.start();
    gateway.say("again");
    assert!(world.model.call().http.raw.starts_with(request.strip_suffix(b"]}").unwrap()));
}

#[test]
fn rights_follow_the_least_trusted_sender() {
    let world = World::new(json!({"queue": {"cap": 1}, "channels": {"telegram": {"groups": {"-1": null}}}}));
    let gateway = world.start();
    let offered = || {
        let call = world.model.call();
        let tools = call.tools().join(" ");
        call.answer("ok");
        tools
    };
    gateway.write("guest", "hi");
    assert_eq!(offered(), "web_fetch weather memory_save memory_search memory_forget read_document");
    gateway.write("member", "hi");
    assert_eq!(
        offered(),
        "web_fetch weather memory_save memory_search memory_forget read_document send_message send_file send_location send_poll canvas delegate schedule_add schedule_list schedule_remove"
    );
    world.telegram.post(-1, 900, json!({"text": "@kiwi_bot hi"}));
    assert_eq!(
        offered(),
        "web_fetch weather read_document send_message send_file send_location send_poll send_reaction canvas delegate schedule_add schedule_list schedule_remove chat_sticker"
    );

    // The guest's message is merged into the owner's waiting turn, and asking for a tool does not get it.
    gateway.say("one");
    gateway.say("two");
    gateway.hook("c", "guest", "three", "three");
    until("the merge", || gateway.status()["load"]["waitingTurns"] == 1);
    assert_has(offered(), "exec");
    let merged = world.model.use_tool("write_file", write("a").1);
    assert_eq!(
        (merged.tools(), merged.last_said()),
        (vec!["web_fetch", "weather", "read_document"], "Error: There is no tool named write_file.".into())
    );
    assert_eq!(world.get("a"), "");
}

#[test]
fn irregular_deltas_give_exactly_their_calls() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let delta = |index: Value, id: &str, name: &str, arguments: &str| {
        event(
            json!({"delta": {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}}),
        )
    };
    let (read, none) = ("read_file", Value::Null);
    let [one, two] = [r#"{"path":"1"}"#, r#"{"path":"2"}"#];
    ["1", "2"].iter().for_each(|name| world.put(name, format!("file {name}")));
    for deltas in [
        vec![
            delta(json!(0), "a", read, "{\"path\":"),
            delta(json!(1), "b", read, "{\"path\":"),
            delta(json!(0), "", "", "\"1\"}"),
            delta(json!(1), "", "", "\"2\"}"),
        ],
        vec![delta(none.clone(), "a", read, ""), delta(none.clone(), "", "", one), delta(none.clone(), "b", read, two)],
        vec![delta(json!(0), "a", read, one), delta(json!(0), "b", read, two)],
        vec![delta(json!(0), "", read, one), delta(json!(0), "", read, two)],
        vec![
            delta(json!(0), "a", read, "{\"path\":"),
            delta(json!(0), "a", read, "\"1\"}"),
            delta(json!(1), "a", read, two),
        ],
    ] {
        world.tell(&gateway, "boss", "/new");
        gateway.write("boss", "go");
        let mut call = world.model.call();
        call.write(deltas.concat());
        call.finish();
        let next = world.model.call();
        assert_eq!(next.said()[2..], ["file 1\n", "file 2\n"], "{deltas:?}");
        let [first, second] = [3, 4].map(|place| next.http.body["messages"][place]["tool_call_id"].as_str().unwrap());
        assert!(!first.is_empty() && !second.is_empty() && first != second);
        next.answer("done");
        world.callback.reply();
    }

    let invalid = "Error: The arguments are not valid";
    for (name, arguments, reason, result) in [
        ("list_files", "", "stop", "1 (6 bytes)\n2 (6 bytes)\n"),
        ("no such!", "{}", "stop", "Error: There is no tool named unknown."),
        ("list_files", "{\"path\":", "length", invalid),
        ("list_files", "", "length", invalid),
    ] {
        gateway.write("boss", "go");
        world
            .model
            .call()
            .write(delta(json!(0), "a", name, arguments) + &event(json!({"delta": {}, "finish_reason": reason})));
        assert_has(world.model.answer("done").pop().unwrap(), result);
    }
}

#[test]
fn a_crash_between_two_calls_repeats_neither_the_first_nor_its_words() {
    let world = World::new(json!({"streaming": {"delay": "0ms"}}));
    let gateway = world.start();
    world.telegram.say(900, "make two files");
    let mut call = world.model.call();
    call.say("Starting.");
    call.use_tools(&[write("first")]);
    let doomed = world.model.call();
    world.telegram.wait_for(900, "Starting.");
    until("the draft to be recorded", || world.count("drafts") == 1);
    drop((gateway, doomed));
    world.put("first", "changed since");

    let _gateway = world.start();
    let resumed = world.model.call();
    assert_eq!(resumed.said(), ["make two files", "Starting.", "Wrote 1 byte to first."]);
    resumed.use_tools(&[write("second")]);
    world.model.answer("Both are made.");
    assert_eq!(world.telegram.wait_for(900, "made."), ["Starting.\n\nBoth are made."]);
    assert_eq!([world.get("first"), world.get("second")], ["changed since", "x"]);
}

/// A server whose requests the test answers, and a world in which `web_fetch` may reach it.
fn with_site(changes: Value) -> (World, callback::Callback) {
    let (site, mut changes) = (callback::Callback::start(), changes);
    changes["tools"] = json!({"web_fetch": {"allow_origins": site.url}});
    (World::new(changes), site)
}

#[test]
fn calls_run_side_by_side_and_one_that_a_crash_cut_off_is_not_run_again() {
    let (world, site) = with_site(json!({"streaming": {"delay": "0ms"}}));
    let gateway = world.start();
    world.telegram.say(100, "fetch both");
    world.model.call().use_tools(&["a", "b"].map(|page| ("web_fetch", json!({"url": format!("{}/{page}", site.url)}))));
    let mut both = [site.post(), site.post()];
    both.sort_by_key(|request| request.path.clone());
    let [_hung, b] = both;
    b.answer(200, "", "page b");
    assert_eq!(world.telegram.wait_for(100, "⏳"), ["⏳ Using web_fetch…"]);
    until("the result to be stored", || world.count("transcript") == 3 && world.count("drafts") == 1);
    drop(gateway);

    let _gateway = world.start();
    let said = world.model.answer("Only b.");
    assert_has(&said[2], "interrupted");
    assert_has(&said[3], "page b");
    assert_eq!(world.telegram.wait_for(100, "Only b."), ["Only b."]);
    site.assert_quiet();
}

#[test]
fn a_tool_that_hangs_is_timed_out_and_one_that_is_stopped_leaves_a_valid_history() {
    let (world, site) = with_site(
        json!({"agent": {"tool_timeout": "300ms"}, "agents": {"slow": {"tool_timeout": "1m"}}, "routes": {"agent": "slow", "channel": "hook", "chat": "member"}}),
    );
    let gateway = world.start();
    assert_has(world.try_tool(&gateway, "boss", "web_fetch", json!({"url": site.url})), "took too long");
    drop(site.post());

    gateway.write("member", "go");
    world.model.call().use_tools(&[("web_fetch", json!({"url": site.url}))]);
    let hung = site.post();
    assert_eq!(world.tell(&gateway, "member", "/stop"), "Stopped.");
    until("the tool to be cancelled", || hung.is_abandoned());
    gateway.write("member", "next");
    assert_has(&world.model.call().said()[2], "interrupted");
}

#[test]
fn a_model_that_never_stops_calling_hits_the_step_limit() {
    let world = World::new(json!({"agent": {"max_steps": 3}}));
    let gateway = world.start();
    gateway.say("loop");
    gateway.say("next");
    (0..3).for_each(|_| world.model.call().use_tools(&[("read_file", json!({"path": "missing"}))]));
    assert_has(world.callback.text(), "too many steps");
    assert_eq!(world.model.answer("ok").len(), 9);
}

#[test]
fn a_reply_of_endless_calls_is_cut_off() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("go");
    let mut endless = world.model.call();
    for index in 0..70 {
        let call = json!({"index": index, "function": {"name": "list_files", "arguments": "{}"}});
        endless.write(event(json!({"delta": {"tool_calls": [call]}})));
    }
    assert_eq!(world.model.call().said().len(), 2 + 64);
}

#[test]
fn a_tools_failure_goes_to_the_model_and_the_log_and_not_to_the_chat() {
    let world = World::new(json!({}));
    let gateway = world.start();
    assert_has(world.try_tool(&gateway, "boss", "search_files", json!({"pattern": "("})), "unclosed group");
    assert_has(world.log(), "unclosed group");
    world.settle();
    world.callback.assert_quiet();
}

#[test]
fn reasoning_is_kept_out_of_buttons_and_reminders() {
    let world = World::new(json!({}));
    let gateway = world.start();
    let thought = |text: &str| format!("<think>weigh options</think>{text}");
    world.try_tool(&gateway, "boss", "schedule_add", json!({"after": "1h", "say": thought("Tea")}));
    gateway.call("cron.run", json!([1]));
    assert_eq!(world.callback.text(), "Tea");
    gateway.say("ask me");
    world.model.call().use_tools(&[("send_message", json!({"text": "Which?", "buttons": [thought("Train")]}))]);
    let question = world.callback.reply().to_string();
    assert_has(&question, "Train");
    assert_lacks(&question, "weigh");
}

#[test]
fn steer_joins_the_running_turn_at_its_next_step_but_never_from_someone_else() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.say("go");
    let call = world.model.call();
    gateway.hook("c", "guest", "theirs", "/steer delete it all");
    gateway.say("later");
    gateway.say("/steer in French");
    until("them to wait", || gateway.status()["load"]["waitingTurns"] == 3);
    call.use_tools(&[("list_files", json!({}))]);
    assert_eq!(world.model.answer("Voilà")[4..], ["in French"]);
    assert_eq!(gateway.outcome("/steer in French"), "merged");
    let theirs = world.model.call();
    assert_eq!((theirs.last_said(), theirs.tools().contains(&"exec")), ("delete it all".into(), false));
}

#[test]
fn a_call_written_as_text_is_never_shown_and_runs_only_where_enabled() {
    const WRITTEN: &str = r#"<tool_call>{"name":"write_file","arguments":{"path":"a","content":"x"}}</tool_call>"#;
    for is_enabled in [false, true] {
        let world = World::new(json!({"models": {"test/small": {"text_tool_calls": is_enabled}}}));
        let gateway = world.start();
        gateway.say("go");
        world.model.answer(WRITTEN);
        assert_has(
            world.model.answer("done").pop().unwrap(),
            if is_enabled { "Wrote 1 byte" } else { "Make a real call" },
        );
        assert_eq!((world.callback.text(), world.get("a") == "x"), ("done".into(), is_enabled));
    }
}

#[test]
fn the_silence_marker_sends_nothing_and_its_lookalike_arrives_whole() {
    let world = World::new(json!({"streaming": {"delay": "0ms", "min_chars": 1}}));
    let gateway = world.start();
    for (pieces, outcome) in [(["NO", "_RE", "PLY\n"], "silent"), (["NO", " parking", " here"], "answered")] {
        let (id, mut call) = (world.telegram.say(100, "well?"), world.model.call());
        pieces.iter().for_each(|piece| call.say(piece));
        call.finish();
        assert_eq!(gateway.record("telegram", 100, id)["outcome"], outcome);
        world.settle();
        assert_eq!(world.telegram.calls("sendMessage").len(), usize::from(outcome == "answered"));
    }
    assert_eq!(world.telegram.shown(100), ["NO parking here"]);
}

#[test]
fn sending_elsewhere_depends_on_the_role() {
    let world = World::new(json!({"agent": {"tools": {"guest": "send_message"}}}));
    let gateway = world.start();
    let send = |sender: &str, to: &str| {
        world.try_tool(&gateway, sender, "send_message", json!({"to": to, "text": "<think>hm</think>Dinner!"}))
    };
    assert_has(send("guest", "telegram:100"), "A guest cannot send to another chat");
    assert_has(send("member", "telegram:100"), "never talked to the bot");
    assert_has(send("boss", "terminal:main"), "the channels are: hook, telegram");
    send("boss", "telegram:100");
    world.telegram.wait_for(100, "Dinner!");
    world.telegram.say(100, "/stop");
    world.telegram.wait_for(100, "nothing to stop");
    send("member", "telegram:100");
    assert_eq!(
        world.telegram.wait_for(100, "From"),
        ["Dinner!", "There is nothing to stop.", "From (hook:member):\n\nDinner!"]
    );
}

#[test]
fn a_background_task_uses_the_chore_model_outlives_a_crash_and_reports_back() {
    let world = World::new(
        json!({"agent": {"chore_model": "test/cheap"}, "queue": {"max_concurrent": 1, "policy": "discard"}}),
    );
    let gateway = world.start();
    assert_has(
        world.try_tool(&gateway, "member", "delegate", json!({"task": "/reset and count the rivers"})),
        "Started",
    );
    let doomed = world.model.call();
    world.settle_outbox();
    drop((gateway, doomed));

    let gateway = world.start();
    let task = world.model.call();
    assert_eq!((&task.http.body["model"], task.said()), (&json!("cheap"), vec!["/reset and count the rivers".into()]));
    assert_eq!(
        task.tools().join(" "),
        "web_fetch weather memory_save memory_search memory_forget read_document send_message send_file send_location send_poll canvas"
    );
    task.answer("There are 165.");
    let report = world.model.call();
    assert_has(report.last_said(), "There are 165.");
    assert_eq!((report.said().len(), report.tools().contains(&"delegate")), (5, false));
    report.answer("It found 165.");
    let reply = world.callback.reply();
    assert_eq!([&reply["chatId"], &reply["content"]], ["member", "It found 165."]);
    assert_eq!(gateway.call("usage.report", json!({"by": "person"}))[0]["key"], "hook:member");
}

#[test]
fn tasks_are_limited_and_can_be_stopped_and_erased() {
    let world = World::new(json!({}));
    let gateway = world.start();
    gateway.write("member", "go");
    world.model.call().use_tools(&[(); 5].map(|()| ("delegate", json!({"task": "count my rivers"}))));
    let (tasks, mut parent): (Vec<_>, Vec<_>) =
        (0..4).map(|_| world.model.call()).partition(|call| call.said().len() == 1);
    assert_eq!(parent[0].said().iter().filter(|result| result.contains("too many tasks")).count(), 2);
    parent.remove(0).answer("Started.");
    world.callback.reply();
    assert_eq!(world.tell(&gateway, "member", "/stop"), "Stopped. That includes 3 background tasks.");
    until("the tasks to stop", || tasks.iter().all(|task| task.http.is_abandoned()));
    world.settle();
    world.tell(&gateway, "member", "/memory forget all");
    assert_eq!(world.count("messages WHERE body LIKE '%rivers%'") + world.count("transcript"), 0);
    world.model.assert_not_called();
}

#[test]
fn stopping_a_tool_takes_down_its_progress_line() {
    let (world, site) = with_site(json!({"streaming": {"delay": "0ms"}}));
    let _gateway = world.start();
    world.telegram.say(100, "go");
    world.model.call().use_tools(&[("web_fetch", json!({"url": site.url}))]);
    world.telegram.wait_for(100, "⏳");
    world.telegram.say(100, "/stop");
    until("the line to go", || world.telegram.shown(100) == ["Stopped."]);

    world.telegram.say(100, "go on");
    let mut call = world.model.call();
    call.say("These words were written before the tool.");
    call.use_tools(&[("web_fetch", json!({"url": site.url}))]);
    world.telegram.wait_for(100, "⏳");
    world.telegram.say(100, "/stop");
    let left = ["Stopped.", "These words were written before the tool.", "Stopped."];
    until("the words to stay", || world.telegram.shown(100) == left);
}
