//! Against Zulip's own client.

use super::*;

/// With each value that is JSON read as that. The client also sends an empty `narrow`, and repeats an id from the path.
fn requests(server: &Server) -> Vec<(String, Value)> {
    let read = |params: &Value| {
        let given =
            params.as_object().unwrap().iter().filter(|(name, _)| !["narrow", "message_id"].contains(&name.as_str()));
        given.map(|(name, value)| (name.clone(), value.as_str().unwrap().parse().unwrap_or(value.clone()))).collect()
    };
    server.screen.lock().requests.iter().map(|(route, params)| (route.clone(), read(params))).collect()
}

#[test]
#[ignore = "needs Python: run tests/interop/run"]
fn the_official_client_makes_the_same_requests() {
    let (stage, gateway) = staged(json!({"streaming": {"delay": "0s"}}));
    stage.platform.publish(in_channel(1, "@**Kiwi Bot** tell me", "午饭 & tea", &["mentioned"]));
    until("typing", || !stage.screen().requests("typing").is_empty());
    let mut call = stage.world.model.call();
    call.say("The river runs past the old mill.");
    stage.screen().wait_for("The river");
    call.answer(" 1 + 1");
    stage.world.settle();
    stage.world.put("a.txt", "a");
    stage.say(&gateway, 2, "go");
    stage.world.model.call().use_tools(&[
        ("send_reaction", json!({"emoji": "👍"})),
        ("send_file", json!({"file": "a.txt"})),
        ("send_message", json!({"text": "Which?", "buttons": ["Tea"]})),
    ]);
    stage.heard();

    let reference = Server::start();
    let script = json!({"site": reference.url, "email": EMAIL, "api_key": KEY});
    assert_eq!(scripts::run("zulip_client.py", script), json!(["success"]));
    let (ours, theirs) = (requests(&stage.platform), requests(&reference));
    let missing: Vec<_> = theirs.iter().filter(|request| !ours.contains(request)).map(|(route, _)| route).collect();
    assert_eq!(missing, ["GET /api/v1/server_settings"], "{theirs:?}\n{ours:?}");
}
