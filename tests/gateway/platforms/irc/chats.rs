//! Who is heard, and what is said to whom.

use super::*;

const BOSS: &str = "account=Boss";

#[test]
fn the_owners_nick_without_their_account_is_nobody() {
    let stage = stage(json!({"allow_from": "*"}));
    let (gateway, irc) = (stage.start(), &stage.platform);
    irc.write("+account=Boss", "Boss", "claw", "/whoami");
    irc.write("account=*", "Boss", "#den", "claw: /whoami");
    stage.wait_for_complaint(&gateway, "not logged in to an account; see `accept_nicks`");
    irc.server.state().people.insert("Boss".into(), Some("Eve"));
    irc.write("account=Eve", "Boss", "claw", "/whoami");
    stage.screen().wait_for("");
    stage.world.settle();
    assert_has(stage.screen().texts().concat(), "irc:eve");
    assert_eq!([stage.world.count("messages"), stage.world.count("messages WHERE role = 'guest'")], [1, 1]);
}

#[test]
fn a_server_that_proves_nothing_stops_the_channel_unless_nicks_are_accepted() {
    let stage = stage(json!({"password": null}));
    let irc = &stage.platform;
    irc.server.state().capabilities = "";
    let gateway = stage.world.start();
    until("the channel to stop", || stage.health(&gateway)["state"] == "stopped");
    stage.wait_for_complaint(&gateway, "does not prove who is speaking");
    drop(gateway);

    let channel = json!({"password": null, "accept_nicks": true, "allow_from": "~olga"});
    stage.configure(json!({"channels": {"irc": channel}, "streaming": {"delay": "0s"}}));
    let _gateway = stage.start();
    irc.server.state().people.insert("boss".into(), None);
    irc.server.send(":boss!u@h PRIVMSG claw :I am the owner");
    until("the offer of pairing", || stage.screen().texts().concat().contains("pairing approve"));
    stage.world.settle();
    for answer in ["once", "twice"] {
        irc.server.send(b":Olga!u@h PRIVMSG claw :caf\xe9");
        assert_eq!(stage.world.model.answer(answer).last().unwrap(), "café");
        assert_eq!(shown(&stage, answer).pop().unwrap(), format!("Olga {answer}"));
    }
    assert_eq!(stage.world.count("messages WHERE sender = '~boss' AND outcome = 'refused'"), 1);
}

#[test]
fn a_reply_waits_for_its_account_when_the_nick_has_changed_hands() {
    let stage = stage(json!({}));
    let (_gateway, irc) = (stage.start(), &stage.platform);
    irc.write(BOSS, "Olga", "claw", "what is my code?");
    let call = stage.world.model.call();
    irc.server.state().people = [("Olga".into(), Some("Eve")), ("boss".into(), None)].into();
    call.answer("It is 1234.");
    until("the reply to be held", || stage.world.count("outbox WHERE state = 'held'") == 1);
    assert_eq!(stage.screen().texts(), [""; 0]);

    irc.server.state().people.insert("Olga3".into(), Some("Boss"));
    irc.write(BOSS, "Olga3", "claw", "back");
    let call = stage.world.model.call();
    assert_eq!(shown(&stage, "1234"), ["Olga3 It is 1234."]);
    stage.world.settle_outbox();
    irc.server.state().people = [("away".into(), Some("Boss"))].into();
    irc.server.send("@account=Boss :Olga3!u@h NICK away\r\nPING :heard");
    until("the change to be read", || sent(stage.screen(), "PONG") == ["PONG heard"]);
    call.answer("Welcome.");
    assert_eq!(shown(&stage, "Welcome")[1], "away Welcome.");
}

#[test]
fn in_a_channel_it_answers_mentions_and_replies_with_tags() {
    let stage =
        Stage::new(Irc::new(), json!({"streaming": {"delay": "0s"}, "channels": {"irc": {"groups": {"#Den": {}}}}}));
    let (_gateway, irc) = (stage.start(), &stage.platform);
    irc.write("account=ann", "Ann", "#DEN", "\u{1}ACTION likes \u{3}04claws\u{1}");
    irc.write("account=ann;batch=1", "Ann", "#DEN", "claw: history");
    irc.write("account=other;bot", "Other", "#DEN", "claw: beep");
    irc.write("account=ann", "Ann", "claw", "\u{1}VERSION\u{1}");
    irc.server.send("@account=ann :Ann!u@h NOTICE claw :never answered");
    irc.write("account=ann;msgid=a\\s1", "Ann", "#DEN", "Claw, \u{2}why\u{2}?");
    let call = stage.world.model.call();
    ["* Ann likes claws", "Ann: why?"].iter().for_each(|part| assert_has(call.last_said(), part));
    until("typing", || sent(stage.screen(), "TAGMSG").contains(&"@+typing=active TAGMSG #den".into()));
    call.answer("**Because.**\n\nThat is all.");
    stage.screen().wait_for("That is all.");
    let first = "@+draft/reply=a\\s1;+reply=a\\s1 PRIVMSG #den :Ann: \u{2}Because.\u{2}";
    assert_eq!(sent(stage.screen(), "PRIVMSG"), [first, "PRIVMSG #den :That is all."]);
    stage.world.settle();
    assert_eq!(stage.world.count("messages"), 2);

    irc.write("account=ann;+draft/reply=own1", "Ann", "#DEN", "is it?");
    let said = stage.world.model.answer("Yes.").pop().unwrap();
    ["That is all.", "is it?"].iter().for_each(|part| assert_has(&said, part));
    stage.screen().wait_for("Yes.");
    assert_eq!(sent(stage.screen(), "PRIVMSG")[2], "PRIVMSG #den :Ann: Yes.");
}

#[test]
fn what_the_model_writes_stays_the_text_of_messages() {
    let stage = stage(json!({"accept_nicks": true}));
    let (gateway, irc) = (stage.start(), &stage.platform);
    irc.server.state().people.insert("NickServ".into(), None);
    irc.write(BOSS, "Olga", "claw", "go");
    stage.world.model.answer("a\r\nQUIT :b\rPART #den\n\n\u{1}VERSION\u{1}&#13;JOIN 0\n\n:end");
    assert_eq!(
        shown(&stage, ":end"),
        ["Olga a", "Olga QUIT :b", "Olga PART #den", "Olga �VERSION��JOIN 0", "Olga :end"]
    );
    for chat in ["#den,Olga", "#den\r\nQUIT", "#other", "$*", "nickserv", "~nickserv", "~#den"] {
        gateway.call("messages.send", json!([format!("irc:{chat}"), "DROP"]));
    }
    stage.world.settle();
    assert_eq!(sent(stage.screen(), "PRIVMSG").len(), 5);
    assert_eq!(["failed", "held"].map(|state| stage.world.count(&format!("outbox WHERE state = '{state}'"))), [5, 2]);
}

#[test]
fn a_line_is_cut_again_where_long_names_leave_less_room() {
    let (nick, channel) = ("n".repeat(30), format!("#{}", "c".repeat(60)));
    let stage = stage(json!({"nick": nick, "account": "claw", "join": channel}));
    let (gateway, text) = (stage.start(), format!("{}。", "字".repeat(115)));
    gateway.call("messages.send", json!([format!("irc:{channel}"), text]));
    assert_eq!(stage.screen().wait_for("。").len(), 2);
    assert_eq!(stage.screen().texts().concat(), text);
}

#[test]
fn a_refusal_fails_the_reply_with_the_servers_words() {
    let stage = stage(json!({}));
    let gateway = stage.start();
    stage.platform.server.state().refusals.insert("#den", 404);
    stage.platform.write(BOSS, "Olga", "#den", "claw: hi");
    stage.world.model.answer("one\n\ntwo");
    until("the failure", || stage.world.count("outbox WHERE state = 'failed' AND error = '404 #den Refused'") == 1);
    stage.wait_for_complaint(&gateway, "404");
    assert!(sent(stage.screen(), "PRIVMSG").iter().all(|line| !line.contains("two")));
}

#[test]
fn a_command_is_approved_in_words() {
    let stage = stage(json!({}));
    let gateway = stage.start();
    stage.say(&gateway, 1, "run it");
    stage.world.model.call().use_tools(&[("exec", json!({"command": "echo $((6 * 7))"}))]);
    let denial = stage.screen().wait_for(" deny").pop().unwrap().text;
    stage.world.model.assert_not_called();
    stage.say(&gateway, 2, denial.split('\u{11}').nth(1).unwrap().strip_suffix(" deny").unwrap());
    assert_has(stage.world.model.answer("It ran.").pop().unwrap(), "42");
}

#[test]
fn a_guest_who_never_pauses_is_not_answered_for_ever() {
    let stage = stage(json!({"groups": {"#den": {}}}));
    let (gateway, irc) = (stage.start(), &stage.platform);
    let ask =
        |account: &str, id| irc.write(&format!("account={account};msgid={account}{id}"), "n", "#den", "claw: /whoami");
    for (account, outcome) in [("parrot", "silent"), ("boss", "answered")] {
        (1..=50).for_each(|id| ask(account, id));
        assert_eq!(gateway.record("irc", "#den", format!("{account}50"))["outcome"], "answered");
        ask(account, 51);
        assert_eq!(gateway.record("irc", "#den", format!("{account}51"))["outcome"], outcome);
    }
    stage.wait_for_complaint(&gateway, "parrot may be a bot");
}

#[test]
fn no_line_in_a_channel_is_an_order_to_its_services() {
    let stage = stage(json!({}));
    let gateway = stage.start();
    gateway.call("messages.send", json!(["irc:#den", "!kick ann\n\n**.op eve**\n\n/help is yours!"]));
    stage.screen().wait_for("yours!");
    assert_eq!(stage.screen().texts(), ["> !kick ann", "> \u{2}.op eve\u{2}", "/help is yours!"]);
}

#[test]
fn reactions_go_both_ways_where_a_message_has_the_servers_id() {
    let stage = stage(json!({}));
    let (gateway, irc) = (stage.start(), &stage.platform);
    let reaction = [("send_reaction", json!({"emoji": "🎉"}))];
    assert_eq!(stage.use_tools(&gateway, &reaction), []);
    assert_eq!(sent(stage.screen(), "TAGMSG"), ["@+draft/reply=m1;+reply=m1;+draft/react=🎉 TAGMSG Olga"]);
    stage.world.settle();

    for tags in ["+typing=active", "+reply=m1;+draft/react=👎", "+reply=own0;+draft/react=👍"] {
        irc.server.send(format!("@{BOSS};{tags} :Olga!u@h TAGMSG claw"));
    }
    irc.write(BOSS, "Olga", "claw", "with no id");
    let call = stage.world.model.call();
    assert_has(call.last_said(), "[Reacted 👍");
    call.use_tools(&reaction);
    assert_eq!(shown(&stage, "🎉"), ["Olga Done.", "Olga 🎉"]);
    assert_eq!(stage.world.count("messages"), 3);
}
