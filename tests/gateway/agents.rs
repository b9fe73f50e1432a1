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
