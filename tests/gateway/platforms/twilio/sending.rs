use super::*;

fn report(gateway: &Gateway, send: &Value, status: &str, code: &str) {
    let more = json!({"From": NUMBER, "To": OWNER, "MessageStatus": status, "SmsStatus": status, "ErrorCode": code});
    notify(gateway, send["StatusCallback"].as_str().unwrap(), &sms("SMout1", "", more));
}

#[test]
fn a_long_reply_is_cut_off_at_what_may_be_billed() {
    let (stage, gateway) = staged(json!({"max_messages": 2}));
    stage.say(&gateway, 1, "go on");
    stage.world.model.answer(&"So it goes on. ".repeat(1000));
    stage.wait_for_complaint(&gateway, "max_messages");
    stage.world.settle();
    assert_eq!(stage.screen().texts()[2..], ["(The rest is too long for SMS.)"]);
    assert_eq!(stage.world.count("outbox WHERE state = 'failed'"), 1);
    assert!(stage.platform.sends().iter().all(|send| send["SmartEncoded"] == "true"));
}

#[test]
fn each_refusal_has_its_remedy() {
    let (stage, gateway) = staged(json!({}));
    let cases = [
        (OWNER, vec![json!([400, 21610])], "failed", "opted out"),
        (OWNER, vec![json!([503, 20503])], "delivered", "20503"),
        (OWNER, vec![json!([400, 21211])], "failed", "21211"),
        ("whatsapp", vec![], "failed", "no phone number"),
    ];
    stage.assert_remedies(&gateway, cases, |refusals| {
        stage.platform.state().refusals = serde_json::from_value(refusals.into()).unwrap();
    });
}

#[test]
fn a_report_of_failure_fails_its_entry_and_no_other_report_does() {
    let (stage, gateway) = staged(json!({}));
    stage.converse(&gateway, 1);
    let send = stage.platform.sends().remove(0);
    report(&gateway, &send, "sent", "");
    assert_eq!(stage.world.count("outbox WHERE state = 'delivered'"), 1);
    report(&gateway, &send, "undelivered", "30034");
    assert_eq!([stage.world.count("outbox WHERE state = 'failed'"), stage.world.count("messages")], [1, 1]);
    stage.wait_for_complaint(&gateway, "must be registered");
}

#[test]
fn a_file_is_served_even_after_a_restart_and_is_named_if_it_did_not_arrive() {
    let (stage, gateway) = staged(json!({}));
    stage.world.put("chart.png", samples::png(40, 30));
    stage.world.put("page.html", "<!doctype html><html><script></script></html>");
    let tools = ["chart.png", "page.html"].map(|file| ("send_file", json!({"file": file})));
    assert_has(&stage.use_tools(&gateway, &tools)[1].text, "could not send page.html");
    stage.world.settle();
    let send = stage.platform.sends().remove(0);
    let url = send["MediaUrl"].as_str().unwrap();
    drop(gateway);
    let gateway = stage.start();
    let fetch = |url: &str| request(&gateway, "GET", url, "", &Form::new());
    assert!(url.starts_with(WEBHOOK));
    assert_eq!(fetch(url), (200, String::from_utf8_lossy(&samples::png(40, 30)).into()));
    assert_eq!(fetch(&format!("{url}0")).0, 400);
    report(&gateway, &send, "failed", "11200");
    stage.screen().wait_for("could not send chart.png");
}
