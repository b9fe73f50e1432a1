use super::*;

fn in_thread(thread: &str, text: &str) -> String {
    format!("{}<thread>{thread}</thread>", body(text))
}

/// Of each of the bot's stanzas that has such a child.
fn threads(xmpp: &Xmpp, name: &str) -> Vec<Option<String>> {
    let heard = xmpp.0.state().heard.clone();
    let stanzas = heard.iter().filter(|stanza| child(stanza, name).is_some());
    stanzas.map(|stanza| child(stanza, "thread").map(Element::text)).collect()
}

#[test]
fn an_answer_is_in_its_questions_thread_and_a_new_thread_for_each_message_divides_no_chat() {
    let (stage, _gateway) = Stage::running(Xmpp::new(), json!({}));
    let xmpp = &stage.platform;
    for (id, thread) in [("1", "a&lt;"), ("2", "b"), ("3", &"c".repeat(300))] {
        xmpp.write(id, &in_thread(thread, id));
        assert_eq!(stage.world.model.answer("Noted.")[0], "1");
        stage.world.settle();
    }
    assert_eq!(threads(xmpp, "body"), [Some("a<".into()), Some("b".into()), None]);
}

#[test]
fn typing_and_corrections_stay_in_the_thread() {
    let (stage, _gateway) = Stage::running(Xmpp::new(), json!({"streaming": {"delay": "0s"}}));
    let xmpp = &stage.platform;
    xmpp.write("1", &in_thread("a", "tell me"));
    let mut call = stage.world.model.call();
    xmpp.sent_with("composing");
    call.say("This beginning is long enough to be shown.");
    stage.screen().wait_for("shown.");
    call.answer(" The end.");
    xmpp.sent_with("replace");
    assert_eq!(["composing", "replace"].map(|name| threads(xmpp, name).remove(0).unwrap()), ["a", "a"]);
}

#[test]
fn each_thread_can_be_a_session_which_a_reaction_finds_and_a_restart_keeps() {
    let stage = stage(json!({"thread_sessions": true}));
    let (gateway, xmpp) = (stage.start(), &stage.platform);
    for thread in ["a", "b"] {
        xmpp.write(thread, &in_thread(thread, thread));
        assert_eq!(stage.world.model.answer("Noted."), [thread]);
        stage.world.settle();
    }
    let first = stage.screen().lock().bubbles[0].id.clone();
    xmpp.write(
        "1",
        &format!("<reactions xmlns='urn:xmpp:reactions:0' id='{first}'><reaction>👍</reaction></reactions>"),
    );
    xmpp.write("2", &in_thread("a", "again"));
    let call = stage.world.model.call();
    assert_eq!(call.said()[0], "a");
    assert_has(call.last_said(), "[Reacted 👍");
    drop(gateway);
    let _gateway = stage.start();
    stage.heard();
    assert_eq!(threads(xmpp, "body"), ["a", "b", "a"].map(|thread| Some(thread.into())));
}
