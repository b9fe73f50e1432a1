//! Against `lark-oapi`, Feishu's own SDK for Python.

use super::*;
use crate::support::scripts;

fn sdk(task: &str, input: Value) -> Value {
    scripts::run("feishu.py", json!({"task": task, "input": input}))
}

#[test]
#[ignore = "needs lark-oapi: run tests/interop/run"]
fn the_webhook_takes_and_refuses_what_the_sdk_does() {
    let (stage, gateway) = staged(json!({}));
    let events =
        [json!({"type": "url_verification", "challenge": "c", "token": VERIFICATION_TOKEN}), text("om_1", "早上好")];
    let cases = sdk("webhooks", json!({"key": ENCRYPT_KEY, "token": VERIFICATION_TOKEN, "events": events}));
    let mut verdicts = Vec::new();
    for case in cases.as_array().unwrap() {
        let headers =
            case["headers"].as_object().unwrap().iter().map(|(name, value)| (&**name, value.as_str().unwrap()));
        let (status, answer) = push::post(&gateway, &headers.collect::<Vec<_>>(), case["body"].as_str().unwrap());
        assert_eq!(
            (status == 200, &answer["challenge"]),
            (case["status"] == 200, &case["answer"]["challenge"]),
            "{case}"
        );
        verdicts.push(status);
    }
    assert_eq!(verdicts, [200, 200, 200, 200, 401, 401]);
    assert_eq!(stage.world.model.answer("ok"), ["早上好"]);
}

#[test]
#[ignore = "needs lark-oapi: run tests/interop/run"]
fn the_sdk_writes_the_frames_and_reads_the_answers() {
    let stage = Stage::new(by_socket(), json!({}));
    let (_gateway, connections) = (stage.start(), stage.platform.server.connections());
    let frames = sdk("write_frames", text("om_1", "早上好"));
    until("the first ping", || connections.state().pings == 1);
    for frame in frames.as_array().unwrap() {
        connections.newest().send(hex::decode(frame.as_str().unwrap()).unwrap());
    }
    assert_eq!(connections.verdict("pieces"), 200);
    assert_eq!(stage.world.model.answer("ok"), ["早上好"]);
    let heard: Vec<_> = connections.state().frames.iter().map(hex::encode).collect();
    let answer = json!({"SeqID": 2, "LogID": u64::MAX, "LogIDNew": "log", "code": 200});
    assert_eq!(sdk("read_frames", json!(heard)), json!(["the SDK's own ping", answer]));
}

#[test]
#[ignore = "needs lark-oapi: run tests/interop/run"]
fn every_request_fits_the_sdks_models() {
    let (stage, gateway, mut call) = cards::streaming();
    stage.platform.server.state().cards[0].is_streaming = false;
    call.say(" More.");
    stage.screen().wait_for("More.");
    drop(call);
    stage.world.model.answer("NO_REPLY");
    stage.world.settle();
    stage.platform.keep_file("csv", "file", "a,b");
    stage.platform.remember(&message("om_file", "file", json!({"file_key": "csv"}), json!({})));
    stage.platform.push(&gateway, in_group("om_2", "@_user_1 look", json!({"parent_id": "om_file"})));
    let mut call = stage.world.model.use_tool("send_reaction", json!({"emoji": "👀"}));
    call.say("A reply that is long enough to be shown.");
    stage.screen().wait_for("to be shown.");
    call.finish();
    stage.world.settle();
    drop(gateway);
    stage.configure(json!({}));
    messages::send_files(&stage, &messages::without_ffmpeg(&stage));

    // The SDK calls this one without a model.
    let mut requests = stage.screen().lock().requests.clone();
    requests.retain(|(call, _)| call != "GET /open-apis/bot/v3/info");
    let wrong = [
        ("PUT /open-apis/cardkit/v1/cards/1/settings", json!({})),
        ("PATCH /open-apis/cardkit/v1/cards/1/settings", json!({"settings": {}, "sequence": "1", "seq": 1})),
    ];
    requests.extend(wrong.map(|(call, body)| (call.into(), body)));
    let report = sdk("check_requests", json!(requests));
    let complaints = [
        "no route: PUT /open-apis/cardkit/v1/cards/1/settings",
        "seq is unknown",
        "sequence is no int",
        "settings is no str",
    ];
    assert_eq!(report["complaints"], json!(complaints));
    let models = [
        "ContentCardElement",
        "CreateCard",
        "CreateFile",
        "CreateImage",
        "CreateMessage",
        "CreateMessageReaction",
        "DeleteMessage",
        "GetMessage",
        "GetMessageResource",
        "InternalTenantAccessToken",
        "ReplyMessage",
        "SettingsCard",
        "UpdateCard",
    ];
    assert_eq!(report["models"], json!(models));
}
