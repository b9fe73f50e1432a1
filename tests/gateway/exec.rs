//! Shell commands: approval, the sandbox, and the end of their processes.

use std::process::Command;

use crate::support::*;

/// The model asks to run `command` for the owner, who is asked in the same chat. Returns the request's number.
#[track_caller]
fn ask(world: &World, gateway: &Gateway, command: &str) -> String {
    gateway.write("boss", "go");
    world.model.call().use_tools(&[("exec", json!({"command": command}))]);
    let question = world.callback.text();
    assert_has(&question, &format!("```\n{command}\n```"));
    question.split("`/approve ").nth(1).unwrap().split('`').next().unwrap().into()
}

/// Returns the command's result.
#[track_caller]
fn run(world: &World, gateway: &Gateway, command: &str, decision: &str) -> String {
    world.tell(gateway, "boss", &format!("/approve {} {decision}", ask(world, gateway, command)));
    let result = world.model.answer("done").pop().unwrap();
    world.callback.reply();
    result
}

pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    !state.is_empty() && !state.contains(&b'Z')
}

#[test]
fn an_owner_decides_once_always_or_never() {
    let world = World::new(json!({}));
    let gateway = world.start();
    assert_has(run(&world, &gateway, "echo a >> log", "deny"), "An owner denied this command");
    assert_eq!(run(&world, &gateway, "echo a >> log", ""), "(no output)");
    assert_eq!(run(&world, &gateway, "echo a >> log", "always"), "(no output)");
    assert_eq!(world.try_tool(&gateway, "boss", "exec", json!({"command": "echo a >> log"})), "(no output)");
    assert_eq!(run(&world, &gateway, "echo a >> log; echo oops >&2; exit 3", "once"), "Error: exit status: 3\noops\n");
    assert_eq!(world.get("log"), "a\n".repeat(4));
    assert_has(world.tell(&gateway, "boss", "/approve 1"), "No request with that number");
    assert_has(world.try_tool(&gateway, "boss", "exec", json!({"command": "ls \u{202e}x"})), "invisible characters");

    gateway.call("approvals.revoke", gateway.call("approvals.list", json!({}))["standing"][0].take());
    ask(&world, &gateway, "echo a >> log");
    world.tell(&gateway, "boss", "/stop");
    assert_eq!(gateway.call("approvals.list", json!({})), json!({"open": [], "standing": []}));
}

#[test]
fn a_wait_keeps_the_sessions_order_frees_the_slot_stops_the_clock_and_outlives_a_crash() {
    let world = World::new(json!({"queue": {"max_concurrent": 1}, "agent": {"tools": {"member": "*"}}}));
    let gateway = world.start();
    world.telegram.say(900, "/whoami");
    world.telegram.wait_for(900, "owner");
    gateway.write("member", "go");
    world.model.call().use_tools(&[("exec", json!({"command": "echo ran >> log"})), ("list_files", json!({}))]);
    assert_has(world.callback.text(), "I have asked an owner");
    assert_has(world.telegram.wait_for(900, "May I run").pop().unwrap(), "for hook:member?\n\necho ran >> log");
    gateway.write("member", "next");
    world.telegram.say(100, "meanwhile");
    assert_eq!(world.model.answer("ok"), ["meanwhile"]);
    world.telegram.wait_for(100, "ok");
    world.settle_outbox();
    drop(gateway);

    world.configure(json!({"agent": {"tools": {"member": "*"}, "turn_timeout": "700ms"}}));
    let gateway = world.start();
    let since = std::time::Instant::now();
    until("the turn's time to pass", || since.elapsed().as_millis() > 800);
    assert_eq!((world.get("log"), &gateway.status()["load"]["runningTurns"]), (String::new(), &json!(0)));
    world.telegram.say(900, "/approve 1");
    assert_lacks(world.model.answer("done").concat(), "Error");
    assert_eq!((world.get("log"), world.callback.text()), ("ran\n".into(), "done".into()));
    assert_eq!(world.model.call().last_said(), "next");
    assert_eq!(world.telegram.shown(900).iter().filter(|text| text.contains("May I")).count(), 1);
}

#[test]
fn silence_is_a_denial() {
    let world = World::new(json!({"tools": {"exec": {"approval_timeout": "100ms"}}}));
    let gateway = world.start();
    ask(&world, &gateway, "touch made");
    assert_has(world.model.call().last_said(), "No owner approved this command in time");
    assert!(!world.path("workspace/made").exists());
}

#[test]
fn a_command_sees_no_secret_and_its_output_is_capped() {
    let world = World::new(json!({"tools": {"exec": {"env": "WANTED", "sandbox": false}}}));
    let mut serve = world.command(&["serve"]);
    serve.env("WANTED", "yes").env("SOME_KEY", "canary-variable");
    let gateway = world.start_with(serve);
    let seen = run(&world, &gateway, "env; cat ../config.yaml", "");
    assert_has(&seen, "WANTED=yes");
    assert_has(&seen, "\"token\": \"[secret]\"");
    assert_lacks(&seen, "canary");
    let flood = run(&world, &gateway, "yes | head -c 3000000; echo end", "");
    assert!(flood.len() < 20_000 && flood.contains("bytes left out") && flood.ends_with("end\n"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a kernel with Landlock: run tests/interop/run"]
fn the_sandbox_holds_a_command_to_its_workspace() {
    let outer = tempfile::tempdir().unwrap();
    let world = World::new(json!({}));
    world.configure(json!({"tools": {"exec": {"readable": world.home.path().parent().unwrap()}}}));
    let gateway = world.start();
    let outer = outer.path().display();
    for forbidden in [
        "cat ../config.yaml",
        "cat ../clawpost.db",
        "touch ../new",
        &format!("touch {outer}/new"),
        "cat /proc/$PPID/environ",
    ] {
        assert_has(run(&world, &gateway, forbidden, ""), "Permission denied");
    }
    assert_eq!(
        run(&world, &gateway, &format!("mkdir a && date > a/b && mv a/b $(mktemp) && ls {outer} && echo ok"), ""),
        "ok\n"
    );
}

#[test]
fn a_commands_processes_end_with_its_deadline_its_run_or_the_gateway() {
    for ending in ["deadline", "stop", "kill"] {
        let world = World::new(json!({"agent": {"tool_timeout": if ending == "deadline" { "500ms" } else { "1m" }}}));
        let gateway = world.start();
        let id = ask(&world, &gateway, "echo began; sleep 60 & echo $! > pid; wait");
        gateway.call("approvals.resolve", json!({"id": id.parse::<i64>().unwrap(), "decision": "once"}));
        let pid = eventually("the command to start", || Some(world.get("pid")).filter(|pid| pid.ends_with('\n')));
        match ending {
            "deadline" => assert_has(world.model.call().last_said(), "stopped after 0 s.\nbegan"),
            "stop" => assert!(is_alive(&pid) && world.tell(&gateway, "boss", "/stop") == "Stopped."),
            _ => drop(gateway),
        }
        until("the command's child to die", || !is_alive(&pid));
    }
}
