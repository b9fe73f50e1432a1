//! Polls and buttons.

use super::*;

fn ask_to_run(stage: &Stage, gateway: &Gateway) {
    stage.say(gateway, 1, "run it");
    stage.world.model.call().use_tools(&[("exec", json!({"command": "echo $((6 * 7))"}))]);
}

#[test]
fn a_command_is_approved_by_a_button_below_the_question_which_a_retry_does_not_repeat() {
    let (stage, gateway) = staged(json!({}));
    stage.platform.state().form_refusal = Some(502);
    ask_to_run(&stage, &gateway);
    let [question, form] = &stage.screen().wait_for("Allow once")[..] else { panic!("not two messages") };
    assert_has(&question.text, "echo $((6 * 7))");
    assert_eq!(Vec::from_iter(form.buttons.iter().map(|(label, _)| label)), ["Allow once", "Always allow", "Deny"]);
    let pressed = form.buttons[0].1.as_str().unwrap();
    assert_has(&form.text, &format!("1. Allow once: `{pressed}`"));
    stage.world.model.assert_not_called();
    stage.say(&gateway, 2, pressed);
    assert_has(stage.world.model.answer("It ran.").pop().unwrap(), "42");
}

#[test]
fn refused_buttons_become_a_list() {
    let (stage, gateway) = staged(json!({}));
    stage.platform.state().form_refusal = Some(400);
    ask_to_run(&stage, &gateway);
    let [question, list] = &stage.screen().wait_for("1. Allow once")[..] else { panic!("not two messages") };
    assert!(question.text.contains("May I run this") && list.buttons.is_empty());
}

#[test]
fn among_several_people_a_press_mentions_the_bot_and_nobody_else() {
    let (stage, _gateway) = staged(json!({}));
    let people = json!({"display_recipient": [{"id": 20}, {"id": BOT}, {"id": 1}], "flags": ["mentioned"]});
    stage.platform.publish(message(1, "@**Kiwi Bot** ask us", people));
    stage.world.model.call().use_tools(&[("send_message", json!({"text": "Who?", "buttons": ["@**all**", "Nobody"]}))]);
    let form = stage.screen().wait_for("Nobody").pop().unwrap();
    assert_eq!(form.buttons[0], ("@**all**".into(), "@**Kiwi Bot|9** @\u{200b}**all**".into()));
}

#[test]
fn polls_and_votes_go_both_ways() {
    let (stage, gateway) = staged(json!({}));
    let poll = json!({"question": "How cold, @**all**?", "options": ["-5", "Warm"]});
    let shown = stage.use_tools(&gateway, &[("send_poll", poll)]);
    assert_eq!(shown[0].text, "/poll How cold, @\u{200b}**all**?\n- -5\n- Warm");
    stage.world.settle();

    let id: u32 = shown[0].id.parse().unwrap();
    let said =
        |sender: u64, content: Value| json!({"message_id": id, "sender_id": sender, "content": content.to_string()});
    let start = said(BOT, json!({"widget_type": "poll", "extra_data": {"question": "", "options": ["-5", "Warm"]}}));
    let suggestion = said(20, json!({"type": "new_option", "idx": 1, "option": "Hot"}));
    stage.platform.state().messages.push(message(
        id,
        "",
        json!({"sender_id": BOT, "submessages": [start, suggestion]}),
    ));
    for ((key, vote), number) in [("canned,1", 1), ("canned,7", 1), ("canned,1", -1), ("20,1", 1)].into_iter().zip(1..)
    {
        let mut event = said(1, json!({"type": "vote", "key": key, "vote": vote}));
        (event["type"], event["submessage_id"]) = ("submessage".into(), json!(number));
        stage.platform.announce(event);
    }
    stage.say(&gateway, 2, "/poll Lunch?\nRice\n\nSoup");
    let heard = stage.heard();
    ["[Voted Warm in", "[Took back the vote Warm in", "[Voted Hot in", "[Poll: Lunch? Options: Rice / Soup]"]
        .iter()
        .for_each(|part| assert_has(&heard, part));
    assert_eq!(stage.world.count("messages"), 5);
}
