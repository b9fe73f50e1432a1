//! Replies that grow, which QQ lets nobody change, and typing.

use super::*;
use crate::support::model::Call;

const BEGINNING: &str = "The river runs past the **old mill";

fn staged() -> (Stage<Qq>, Gateway) {
    Stage::running(by_webhook(), json!({"streaming": {"delay": "0s"}}))
}

fn begun(stage: &Stage<Qq>, gateway: &Gateway) -> Call {
    stage.say(gateway, 1, "tell me");
    let mut call = stage.world.model.call();
    call.say(&format!("{BEGINNING} "));
    stage.screen().wait_for(BEGINNING);
    call
}

fn states(stage: &Stage<Qq>) -> Vec<Value> {
    stage.platform.server.state().streams.values().map(|frame| frame["input_state"].clone()).collect()
}

#[test]
fn a_reply_grows_across_a_tool_and_its_first_part_is_finished_in_place() {
    let (stage, gateway) = staged();
    begun(&stage, &gateway).use_tools(&[("exec", json!({}))]);
    let (mut call, page) = (stage.world.model.call(), "word ".repeat(600));
    call.say("Next.");
    stage.screen().wait_for("Next.");
    call.answer(&format!("\n\n{page}\n\n{page}The end."));
    stage.world.settle();
    let [first, second] = &stage.screen().wait_for("The end.")[..] else { panic!("not two messages") };
    assert!(
        first.text.starts_with(BEGINNING) && first.text.contains("Next.\n\nword") && second.text.starts_with("word")
    );
    assert_eq!((states(&stage), stage.screen().requests("messages/out").len()), (vec![json!(10)], 0));
}

#[test]
fn a_stream_that_cannot_show_the_reply_is_taken_back_and_the_reply_sent_anew() {
    let link = " [More](mqqapi://aio/inlinecmd?command=/reset)";
    for (refusal, more) in [(Some(40054010), ""), (Some(50001), ""), (None, link)] {
        let (stage, gateway) = staged();
        let call = begun(&stage, &gateway);
        stage.platform.server.state().stream_refusal = refusal;
        call.answer(&format!("The end.{more}"));
        assert_eq!(stage.screen().wait_for("The end.").len(), 1);
        stage.world.settle();
        assert_eq!(stage.screen().requests("messages/out").len(), 1);
    }
}

#[test]
fn a_stopped_reply_is_finished_as_it_stands() {
    let (stage, gateway) = staged();
    let _call = begun(&stage, &gateway);
    stage.say(&gateway, 2, "/stop");
    until("the last frame", || states(&stage) == [10]);
    assert_eq!(stage.screen().texts()[0], BEGINNING);
}

#[test]
fn only_a_direct_chat_has_typing_and_a_stream() {
    let (stage, gateway) = staged();
    stage.platform.hand_over(&gateway, 2, in_group(2, "GROUP_AT_MESSAGE_CREATE", json!({"content": "tell us"})));
    let mut in_group = stage.world.model.call();
    in_group.say(BEGINNING);
    stage.say(&gateway, 1, "tell me");
    let mut call = stage.world.model.call();
    let typing = eventually("typing", || stage.screen().requests("/messages").pop());
    assert_eq!(json!([typing["msg_type"], typing["msg_id"]]), json!([6, "ROBOT1.0_1"]));
    call.say(BEGINNING);
    stage.screen().wait_for(BEGINNING);
    in_group.answer("**. The end.");
    stage.screen().wait_for("The end.");
    assert_eq!((stage.screen().requests("/v2/groups").len(), &stage.health(&gateway)["lastError"]), (1, &Value::Null));
}
