use crate::support::*;

#[test]
fn each_agent_has_its_own_model_workspace_and_tools() {
    let world = World::new(json!({
        "agent": {"system_prompt": "Shared.", "tools": {"guest": "weather"}},
        "agents": {"work": {"model": "test/large", "tools": {"member": "write_file"}}, "kiosk": null},
        "routes": [{"agent": "work", "channel": "hook", "sender": "member"}, {"agent": "kiosk", "channel": "hook", "chat": "lobby"}],
    }));
    world.put("SOUL.md", "Main only.");
    let gateway = world.start();
    gateway.write("member", "go");
    let call = world.model.use_tool("write_file", json!({"path": "a", "content": "x"}));
    assert_eq!(
        (&call.http.body["model"], call.system(), call.tools()),
        (&json!("large"), "Shared.", vec!["write_file"])
    );
    assert!(world.path("workspaces/work/a").exists() && !world.path("workspace/a").exists());

    assert_has(world.tell(&gateway, "lobby", "/status"), "- Agent: kiosk\n- Model: test/small");
    assert_eq!(world.tell(&gateway, "lobby", "/tools"), "Tools:\n- `weather`: Get the hourly forecast for a place.");
    assert_has(world.tell(&gateway, "boss", "/status"), "- Agent: main");
}

#[test]
fn a_provider_and_a_channel_can_each_have_a_proxy() {
    let proxy = callback::Callback::start();
    let world =
        World::new(json!({"providers": {"test": {"proxy": proxy.url}}, "channels": {"hook": {"proxy": proxy.url}}}));
    let gateway = world.start();
    gateway.say("hello");
    let asked = proxy.post();
    assert_eq!(asked.path, format!("{}/chat/completions", world.model.url));
    asked.answer(200, "", json!({"choices": [{"message": {"content": "hi"}}]}));
    assert_eq!(proxy.post().path, world.callback.url);
}

#[test]
fn a_turn_shared_by_the_senders_of_two_agents_has_no_tools() {
    let routes = json!({"agent": "work", "channel": "telegram", "sender": 100});
    let world = World::new(
        json!({"agents": {"work": {"tools": {"member": "*"}}}, "routes": routes, "queue": {"mode": "collect"}}),
    );
    [100, 200].into_iter().for_each(|user| _ = world.telegram.post(-1, user, json!({"text": "@kiwi_bot hi"})));
    let _gateway = world.start();
    let call = world.model.call();
    assert_eq!((call.last_said().as_str(), call.tools()), ("User100: hi\n\nUser200: hi", vec![]));
}
