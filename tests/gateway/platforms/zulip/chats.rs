//! Channels, topics, quotes and reactions.

use super::*;

fn last_chat(stage: &Stage) -> String {
    stage.screen().lock().bubbles.last().unwrap().chat.clone()
}

#[test]
fn each_topic_and_each_group_of_people_is_a_session() {
    let (stage, _gateway) = staged(json!({}));
    stage.platform.publish(in_channel(1, "@**Kiwi Bot** ask @**Bo|4**", "a: b & 午饭", &["mentioned"]));
    assert_eq!((stage.heard(), last_chat(&stage)), ("Ann: ask @Bo".into(), "12 > a: b & 午饭".into()));
    stage.platform.publish(in_channel(2, "@**Renamed|9** hello", "other", &["mentioned"]));
    assert_eq!(stage.world.model.answer("Hi."), ["Ann: hello"]);
    stage.world.settle();

    let people = json!({"display_recipient": [{"id": 20}, {"id": BOT}, {"id": 1}], "flags": ["mentioned"]});
    stage.platform.publish(message(3, "@**Kiwi Bot** hello", people));
    assert_eq!((stage.heard(), last_chat(&stage)), ("Ann: hello".into(), "[1,20]".into()));
}

#[test]
fn a_quote_of_the_bot_addresses_it() {
    let (stage, _gateway) = staged(json!({}));
    let words = "@_**Kiwi Bot|9** [说](https://example.org/#narrow/near/5):\n````quote\n```\nTea or coffee?\n```\n````\nthe second";
    stage.platform.publish(in_channel(1, words, "lunch", &[]));
    let said = stage.heard();
    ["Tea or coffee?", "the second"].iter().for_each(|part| assert_has(&said, part));
    assert_lacks(said, "narrow");
}

#[test]
fn only_a_person_who_mentions_the_bot_is_answered() {
    let (stage, gateway) = staged(json!({"channels": {"zulip": {"allow_from": ["*"]}}}));
    let messages = [
        ("12", in_channel(1, "@**all** hello", "lunch", &["stream_wildcard_mentioned"])),
        ("12", in_channel(2, "@_**Kiwi Bot|9** is silent", "lunch", &[])),
        ("dm-1-20", message(3, "hello", json!({"display_recipient": [{"id": 1}, {"id": BOT}, {"id": 20}]}))),
        ("dm-66", message(4, "hello", json!({"sender_id": server::OTHER_BOT, "display_recipient": [{"id": BOT}]}))),
        ("dm-1", message(5, "hello", json!({"sender_realm_str": "zulipinternal"}))),
    ];
    for (chat, message) in messages {
        stage.platform.publish(message.clone());
        assert_eq!(gateway.record("zulip", chat, &message["id"])["outcome"], "silent", "{message}");
    }
    stage.world.model.assert_not_called();
}

#[test]
fn the_model_neither_pings_nor_runs_a_command() {
    let (stage, gateway) = staged(json!({}));
    stage.world.put("a.txt", "a");
    let tools = [
        ("send_message", json!({"text": "/poll @**all** @*ops*"})),
        ("send_file", json!({"file": "a.txt", "name": "] @**all**.txt"})),
    ];
    let shown = stage.use_tools(&gateway, &tools);
    assert_eq!(shown[0].text, "¦/poll @¦**all** @¦*ops*".replace('¦', "\u{200b}"));
    assert_eq!(shown[1].file.as_ref().unwrap().1, b"a");
}

#[test]
fn reactions_go_both_ways() {
    let (stage, gateway) = staged(json!({}));
    let shown = stage.use_tools(&gateway, &["👍🏽", "🆗"].map(|emoji| ("send_reaction", json!({"emoji": emoji}))));
    assert_eq!((shown.len(), shown[0].text.as_str()), (1, "🆗"));

    stage.world.settle();
    let own: u64 = shown[0].id.parse().unwrap();
    for (op, id, name) in [("add", 1, "fire"), ("remove", own, "fire"), ("add", own, "tada")] {
        stage
            .platform
            .announce(json!({"type": "reaction", "op": op, "user_id": 1, "message_id": id, "emoji_name": name}));
    }
    stage.say(&gateway, 2, "hello");
    let said = stage.world.model.answer("Noted.").concat();
    assert_has(&said, "[Reacted :tada:");
    assert_lacks(said, ":fire:");
}

#[test]
fn a_persons_edit_is_read_with_the_next_turn_and_is_no_command() {
    let (stage, gateway) = staged(json!({}));
    stage.converse(&gateway, 1);
    let update = |more| {
        let mut event = json!({"type": "update_message", "message_id": 1, "user_id": 1, "edit_timestamp": 5});
        gateway::merge(&mut event, more);
        stage.platform.announce(event);
    };
    update(json!({"content": "a preview", "rendering_only": true, "user_id": null}));
    update(json!({"content": "the bot's draft", "user_id": BOT}));
    update(json!({"content": "since deleted", "message_id": 8}));
    update(json!({"subject": "moved"}));
    update(json!({"content": "/reset"}));
    stage.say(&gateway, 2, "hello");
    assert_has(stage.heard(), "[Edited an earlier message to: /reset]");
    assert_eq!(stage.world.count("messages"), 3);
}
