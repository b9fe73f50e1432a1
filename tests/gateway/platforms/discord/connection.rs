//! Sessions: keeping one, losing one, and what is missed between two.

use std::time::{Duration, Instant};

use super::{stand_in::*, *};

const HEARTBEAT: u8 = 1;
const IDENTIFY: u8 = 2;
const RESUME: u8 = 6;

#[test]
fn a_socket_that_stops_answering_is_left_within_two_heartbeats() {
    let (stage, period) = (stage(), Duration::from_millis(600));
    stage.configure(json!({"delivery": {"retry_delay": "1m"}}));
    stage.platform.state().heartbeat = period.as_millis() as u64;
    let gateway = stage.start();
    until("three heartbeats", || stage.platform.frames(HEARTBEAT).len() >= 3);
    // A quiet socket is left alone, and costs no calls.
    assert_eq!((stage.platform.state().connections, stage.screen().requests("GET").len()), (1, 1));

    let (peer, since) = (stage.platform.state().peer.take().unwrap(), Instant::now());
    peer.go_deaf();
    until("the channel to notice", || stage.health(&gateway)["state"] == "retrying");
    assert!(since.elapsed() < period * 3, "{:?}", since.elapsed());
    stage.wait_for_complaint(&gateway, "stopped answering");
}

#[test]
fn a_socket_is_closed_before_it_is_replaced_and_when_the_gateway_stops() {
    let stage = stage();
    stage.configure(json!({"delivery": {"retry_delay": "1m"}}));
    let gateway = stage.start();
    let sockets = || {
        let state = stage.platform.state();
        (state.opened, state.closed)
    };
    stage.platform.state().peer.as_ref().unwrap().send(r#"{"op":7,"d":null}"#);
    until("the socket to close while its successor is not yet due", || sockets() == (1, 1));
    drop(gateway);

    let gateway = stage.start();
    gateway.call("gateway.stop", json!({"reason": "done"}));
    until("the second socket to close", || sockets() == (2, 2));
}

#[test]
fn a_session_outlives_a_restart_and_replays_what_came_meanwhile() {
    let stage = stage();
    let gateway = stage.start();
    stage.say(&gateway, 1, "one");
    stage.answer("first");
    until("the commands to be set", || stage.world.count("channel_notes WHERE name = 'commands'") == 1);
    drop(gateway);

    // The new process has not been told of this thread or of the bot's role.
    let by_role = json!({"content": format!("<@&{BOT_ROLE}> two"), "mention_roles": [BOT_ROLE]});
    let id = stage.platform.post(2, THREADS[0], OWNER, by_role);
    let gateway = stage.start();
    assert_eq!(stage.answer("second"), "user900: two");
    assert_eq!(gateway.record("discord", CHANNEL, id)["session"], "discord:60:61");
    assert_eq!((stage.platform.frames(IDENTIFY).len(), stage.platform.frames(RESUME).len()), (1, 1));
    assert_eq!(stage.screen().requests("PUT applications").len(), 1);
}

#[test]
fn a_resume_never_skips_what_was_not_stored() {
    let stage = stage();
    let (gateway, lock) = (stage.start(), stage.world.database());
    stage.say(&gateway, 1, "one");
    stage.answer("first");
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    stage.say(&gateway, 2, "two");
    drop(gateway);
    drop(lock);
    let _gateway = stage.start();
    assert_eq!(stage.answer("second"), "two");
    assert_eq!(stage.screen().requests("?after=").len(), 0);
}

#[test]
fn three_failed_resumes_lead_to_a_fresh_session_that_fetches_what_was_missed() {
    let stage = stage();
    let gateway = stage.start();
    stage.platform.post(1, THREADS[0], OWNER, calling("one"));
    stage.answer("first");
    stage.platform.upset(|peer, state| {
        for (number, fields) in [(2, json!({"content": "two"})), (3, calling("three"))] {
            state.keep(message(&state.id(number), THREADS[0], OWNER, fields));
        }
        state.breaks_resumes = true;
        peer.cut();
    });
    assert_has(stage.answer("second"), "user900: two\n[Now, to you:]\n\nuser900: three");
    assert_eq!(stage.platform.state().broken_resumes, 3);
    assert_eq!(stage.platform.frames(IDENTIFY).len(), 2);
    assert_eq!(stage.sent_to(THREADS[0]).len(), 2);
    assert_eq!(stage.health(&gateway)["state"], "connected");
}

#[test]
fn an_outage_does_not_cost_the_session() {
    let stage = stage();
    let _gateway = stage.start();
    (0..40).for_each(|_| stage.platform.befall("GET gateway/bot", Mishap::Refusal(502, Value::Null)));
    let mut state = stage.platform.state();
    state.breaks_resumes = true;
    state.peer.take().unwrap().cut();
    drop(state);
    until("a fourth resume", || stage.platform.state().broken_resumes > 3);
    stage.platform.state().breaks_resumes = false;
    until("the session to resume", || stage.platform.state().connections == 2);
    assert_eq!(stage.platform.frames(IDENTIFY).len(), 1);
}

#[test]
fn each_ending_leads_to_a_resume_or_a_fresh_session_as_it_should() {
    let stage = stage();
    let gateway = stage.start();
    let endings = [
        (json!({"op": 7, "d": null}), "session1"),
        (json!({"op": 9, "d": true}), "session1"),
        (json!(4000), "session1"),
        (json!({"op": 9, "d": false}), "session5"),
        (json!(4009), "session6"),
    ];
    for (ending, session) in endings {
        stage.platform.upset(|peer, _| match ending.as_u64() {
            Some(code) => peer.close(code as u16),
            None => peer.send(ending.to_string()),
        });
        assert_eq!(stage.platform.state().session.as_deref(), Some(session), "after {ending}");
    }
    stage.say(&gateway, 1, "hello");
    stage.answer("hi");
}

#[test]
fn missed_messages_are_fetched_within_bounds_and_again_after_a_fault() {
    let stage = stage();
    let gateway = stage.start();
    let strangers: Vec<_> = (100..120).map(|chat| chat.to_string()).collect();
    for (chat, number) in strangers.iter().zip(1..) {
        stage.platform.post(number, chat, chat, json!({"content": "hello"}));
    }
    stage.platform.post(30, CHANNEL, OWNER, json!({"content": "chatter"}));
    until("the acknowledgement", || stage.screen().lock().acknowledged.contains(&30));
    stage.world.settle();
    (0..2).for_each(|_| stage.platform.refuse("GET channels/60/messages", 503, 0));
    stage.platform.upset(|peer, state| {
        (31..181).for_each(|number| state.keep(message(&state.id(number), CHANNEL, OWNER, json!({"content": "more"}))));
        peer.close(4009);
    });
    until("the fault", || stage.screen().requests("GET channels/60/messages").len() >= 2);
    stage.platform.state().peer.as_ref().unwrap().send(r#"{"op":1}"#);
    stage.wait_for_complaint(&gateway, "only the first 100 in 60 were read");
    until("the messages", || stage.world.count("messages WHERE chat_id = '60'") == 101);
    let was_fetched = |chat: &&String| !stage.screen().requests(&format!("GET channels/{chat}/messages")).is_empty();
    assert!(strangers.iter().filter(was_fetched).eq(&strangers[4..]));
}

#[test]
fn a_missing_intent_stops_the_channel_with_advice_that_works() {
    let stage = stage();
    stage.platform.state().forbids_content = true;
    let gateway = stage.world.start();
    until("the channel to stop", || stage.health(&gateway)["state"] == "stopped");
    stage.wait_for_complaint(&gateway, "; check that Message Content Intent is on");
    drop(gateway);

    stage.configure(json!({"channels": {"discord": {"message_content": false, "slash_commands": false}}}));
    let gateway = stage.start();
    stage.say(&gateway, 1, "hello");
    stage.answer("hi");
    let intents: Vec<_> = stage.platform.frames(IDENTIFY).iter().map(|it| it["intents"].clone()).collect();
    assert_eq!(intents, [50_378_241, 50_345_473]);
    assert_eq!(stage.screen().requests("PUT applications").len(), 0);
}

#[test]
fn a_token_that_is_revoked_later_stops_the_channel() {
    let stage = stage();
    let gateway = stage.start();
    stage.screen().lock().refuses_credentials = true;
    stage.platform.state().peer.take().unwrap().cut();
    until("the channel to stop", || stage.health(&gateway)["state"] == "stopped");
    stage.wait_for_complaint(&gateway, "4004 the token was rejected; check the channel's `token`");
}

#[test]
fn identifying_is_rationed_across_restarts() {
    let stage = stage();
    stage.configure(json!({"delivery": {"retry_delay": "1ms"}}));
    stage.platform.state().spurns_identifies = true;
    for _ in 0..2 {
        stage.wait_for_complaint(&stage.world.start(), "too many sessions have been started");
        assert_eq!(stage.platform.frames(IDENTIFY).len(), 10);
    }
}

#[test]
fn the_last_of_the_days_sessions_are_left_unused() {
    let stage = stage();
    stage.platform.state().identifies_left = 20;
    stage.wait_for_complaint(&stage.world.start(), "nearly used up");
    assert_eq!(stage.platform.frames(IDENTIFY).len(), 0);
}

#[test]
fn an_unreadable_event_costs_only_itself() {
    let stage = stage();
    let gateway = stage.start();
    stage.platform.state().peer.as_ref().unwrap().send("not JSON");
    stage.platform.dispatch("MESSAGE_CREATE", json!({"id": "1", "content": 7}));
    stage.platform.dispatch("SOMETHING_NEW", json!([1]));
    stage.say(&gateway, 1, "hello");
    assert_eq!(stage.answer("hi"), "hello");
    assert_eq!(gateway.record("discord", "", "event-session1-3")["outcome"], "failed");
    assert_eq!(stage.platform.state().connections, 1);
}

#[test]
fn a_secret_that_is_no_bot_token_is_a_mistake_at_its_key() {
    let stage = stage();
    stage.configure(json!({"channels": {"discord": {"token": "canary-client-secret"}}}));
    let printed = stage.world.run(&["serve"]).unwrap_err();
    ["channels.discord.token", "Bot page"].iter().for_each(|part| assert_has(&printed, part));
    assert_lacks(printed, "canary");
}
