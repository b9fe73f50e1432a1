//! MCP servers. The working one is the protocol's reference server, which `tests/interop/run` installs.

use std::{
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver},
};

use crate::support::{extension::Asked, *};

pub const SERVER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/interop/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
);

#[test]
fn a_server_starts_at_first_use_and_its_failure_disables_nothing() {
    let down = http::serve(drop);
    let world = World::new(json!({}));
    let marker = world.path("started");
    world.configure(json!({"mcp": {
        "missing": {"command": "no-such-program"},
        "dying": {"command": "sh", "args": ["-c", format!("env > {}; echo no such module >&2", marker.display())], "env": {"GIVEN": 1}},
        "down": {"url": format!("http://{down}/mcp?key=canary")},
    }}));
    let mut serve = world.command(&["serve"]);
    serve.env("SOME_KEY", "canary-variable");
    let gateway = world.start_with(serve);
    gateway.write("member", "hello");
    world.model.answer("hi");
    assert!(!marker.exists());
    gateway.say("hello");
    assert!(world.model.call().tools().contains(&"exec"));
    let environment = std::fs::read_to_string(marker).unwrap();
    assert!(environment.contains("GIVEN=1") && !environment.contains("canary"));
    assert_has(world.log(), "cannot run `no-such-program`");
    assert!(world.log().lines().any(|line| line.contains("could not be started") && line.contains("no such module")));
}

/// A server whose every answer the test writes.
struct Puppet(Receiver<Asked>);

impl Puppet {
    #[track_caller]
    fn next(&self) -> Asked {
        self.0.recv_timeout(PATIENCE).expect("a call of the server")
    }

    #[track_caller]
    fn asked(&self, method: &str) -> Asked {
        let call = self.next();
        assert_eq!(call.method, method);
        call
    }
}

/// A gateway whose first turn is waiting for the tools of `x`, which speaks the protocol without `initialize`.
fn with_puppet(settings: Value, tells_of_changes: bool) -> (World, Puppet, Gateway) {
    let (sender, calls) = mpsc::channel();
    let (words, puppet) = (extension::serve(move |call| drop(sender.send(call))), Puppet(calls));
    let world = World::new(json!({"extensions": {"x": null}, "agent": settings}));
    world.install("x", &json!({"tools": words}));
    let gateway = world.start();
    gateway.write("boss", "go");
    let greeting = puppet.asked("server/discover");
    assert_has(greeting.params.to_string(), "clawpost");
    let capabilities = json!({"tools": {"listChanged": tells_of_changes}});
    complete(&greeting, json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}));
    (world, puppet, gateway)
}

/// With leave to keep the result for an hour.
fn complete(call: &Asked, mut result: Value) {
    gateway::merge(&mut result, json!({"resultType": "complete", "ttlMs": 3_600_000, "cacheScope": "private"}));
    call.answer(result);
}

fn tools(numbers: std::ops::Range<u8>) -> Value {
    numbers.map(|n| json!({"name": format!("t{n}"), "inputSchema": {"type": "object"}})).collect()
}

#[test]
fn every_page_of_a_list_is_read_and_no_more_tools_are_offered_than_providers_take() {
    let (world, puppet, _gateway) = with_puppet(json!({}), false);
    complete(&puppet.asked("tools/list"), json!({"tools": tools(1..120), "nextCursor": "rest"}));
    complete(&puppet.asked("tools/list"), json!({"tools": tools(0..1)}));
    let call = world.model.call();
    assert_eq!((call.tools().len(), call.tools().contains(&"mcp_x_t0")), (128, true));
}

#[test]
fn a_change_of_tools_is_subscribed_to() {
    let (world, puppet, gateway) = with_puppet(json!({}), true);
    let mut first = [puppet.next(), puppet.next()];
    first.sort_by_key(|call| call.method.clone());
    let [listen, list] = first;
    assert_eq!([&listen.method, &list.method], ["subscriptions/listen", "tools/list"]);
    complete(&list, json!({"tools": tools(0..1)}));
    world.model.answer("ok");
    world.callback.reply();
    for (method, mut params) in [
        ("subscriptions/acknowledged", json!({"notifications": {"toolsListChanged": true}})),
        ("tools/list_changed", json!({})),
    ] {
        params["_meta"] = json!({"io.modelcontextprotocol/subscriptionId": listen.id});
        listen.process.write(json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params}));
    }
    std::thread::scope(|scope| {
        scope.spawn(move || complete(&puppet.asked("tools/list"), json!({"tools": tools(0..2)})));
        until("the new tool", || {
            gateway.write("boss", "and now?");
            let call = world.model.call();
            let has_it = call.tools().contains(&"mcp_x_t1");
            call.answer("NO_REPLY");
            has_it
        });
    });
}

#[test]
fn a_server_outlives_a_result_that_makes_no_sense_and_is_asked_whether_it_hangs() {
    let (world, puppet, _gateway) = with_puppet(json!({"tool_timeout": "3s"}), false);
    complete(&puppet.asked("tools/list"), json!({"tools": tools(0..1)}));
    world.model.call().use_tools(&[("mcp_x_t0", json!({}))]);
    puppet.asked("tools/call").answer(json!({"resultType": "complete", "content": 7}));
    let call = world.model.call();
    assert_has(call.last_said(), "no result that can be used");
    call.use_tools(&[("mcp_x_t0", json!({}))]);
    puppet.asked("tools/call");
    assert_has(world.model.call().last_said(), "took too long");
    let mut methods = [puppet.next().method, puppet.next().method];
    methods.sort();
    assert_eq!(methods, ["notifications/cancelled", "tools/list"]);
}

fn use_everything(world: &World, gateway: &Gateway) {
    let tool = |name: &str, arguments: Value| world.try_tool(gateway, "boss", &format!("mcp_ref_{name}"), arguments);
    assert_eq!(tool("echo", json!({"message": "晴天"})), "Echo: 晴天");
    assert_has(tool("get-sum", json!({"a": 2, "b": 3})), "is 5");
    assert_has(tool("get-sum", json!({"a": "two"})), "Error: ");
    assert_has(tool("get-tiny-image", json!({})), "[image content");
    assert_has(world.try_tool(gateway, "member", "mcp_ref_echo", json!({})), "There is no tool named");
}

#[test]
#[ignore = "needs npm's server-everything: run tests/interop/run"]
fn the_reference_server_works_over_stdio_and_is_started_again_after_it_dies() {
    let world = World::new(json!({}));
    let start = format!("echo $$ > {}; exec node {SERVER} stdio", world.path("pid").display());
    world.configure(
        json!({"mcp": {"ref": {"command": "sh", "args": ["-c", start], "env": {"API_TOKEN": "canary-mcp"}}}}),
    );
    let gateway = world.start();
    use_everything(&world, &gateway);
    assert_has(world.try_tool(&gateway, "boss", "mcp_ref_get-env", json!({})), r#""API_TOKEN": "[secret]""#);

    gateway.write("boss", "go");
    world.model.call().use_tools(&[("mcp_ref_trigger-long-running-operation", json!({"duration": 60}))]);
    until("the call to be stored", || world.count("transcript WHERE detail LIKE '%long-running%'") == 1);
    // The call is made a moment after it is stored, and must be under way when the server dies.
    world.try_tool(&gateway, "member", "memory_search", json!({"query": "x"}));
    assert!(Command::new("sh").args(["-c", "kill -9 $(cat pid)"]).current_dir(&world.home).status().unwrap().success());
    assert_has(world.model.answer("done").pop().unwrap(), "The connection to its server failed");
    world.callback.reply();
    use_everything(&world, &gateway);
}

#[test]
#[ignore = "needs npm's server-everything: run tests/interop/run"]
fn the_reference_server_works_over_http() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut node = Command::new("node");
    node.args([SERVER, "streamableHttp"])
        .env("PORT", address.port().to_string())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _server = Gateway { address, child: Some(node.spawn().unwrap()) };
    until("the server", || std::net::TcpStream::connect(address).is_ok());
    let world = World::new(json!({"mcp": {"ref": {"url": format!("http://{address}/mcp")}}}));
    use_everything(&world, &world.start());
}
