use std::{fs, process::Command};

use crate::{exec::is_alive, support::*};

fn script(world: &World, name: &str, script: &str) {
    world.install(name, &json!({"run": ["sh", "-c", script], "commands": {name: {"help": "h"}}}));
}

#[test]
fn one_that_floods_crashes_or_is_missing_harms_nothing_else() {
    let troubles = [
        ("babble", "yes hello", "no JSON-RPC"),
        ("answers", r#"yes '{"id": 1, "result": null}'"#, "a call that was not made"),
        (
            "calls",
            r#"read a; echo '{"id": 1, "result": 0}'; yes '{"method": "receive"}'"#,
            "only a channel makes calls",
        ),
        ("endless", "head -c 40000000 /dev/zero", "more than 32 MiB"),
        ("crash", "echo 'no such module' >&2; exit 3", "3): no such module"),
    ];
    let enabled: Value =
        troubles.iter().map(|it| it.0).chain(["missing", "noisy"]).map(|name| (name, Value::Null)).collect();
    let world = World::new(json!({"extensions": enabled}));
    troubles.iter().for_each(|(name, text, _)| script(&world, name, text));
    script(&world, "noisy", "yes complaint >&2");
    world.install("missing", &json!({"run": "no-such-program", "hooks": {"inbound": "watch"}}));
    let gateway = world.start();
    for (name, _, complaint) in troubles.into_iter().chain([("missing", "", "there is no program `no-such-program`")]) {
        let health = || gateway.status()["extensions"][name].take();
        until(complaint, || health()["lastError"].as_str().is_some_and(|error| error.contains(complaint)));
        until("another start", || health()["starts"].as_u64() > Some(1));
    }
    world.converse(&gateway, "hello", "hi");
    assert!((1..=200).contains(&world.log().matches("complaint").count()));
    assert_has(
        world.run(&["doctor", "--offline"]).unwrap_err(),
        "extensions.missing: there is no program no-such-program",
    );
}

#[test]
fn one_that_never_reads_its_input_ends_with_the_gateway_all_the_same() {
    let world = World::new(json!({"extensions": {"x": null}}));
    let stay = |name: &str| json!(["sh", "-c", format!(r#"sleep 60 & echo $! > "$CLAWPOST_DATA/{name}"; wait"#)]);
    world.install("x", &json!({"run": stay("service"), "tools": stay("tools"), "commands": {"x": {"help": "h"}}}));
    let gateway = world.start();
    gateway.say("hello");
    let children = ["service", "tools"].map(|name| {
        let path = world.path("extension-data/x").join(name);
        eventually("it to start", || fs::read_to_string(&path).ok().filter(|pid| pid.ends_with('\n')))
    });
    // A program starts a moment before its tether does.
    let gateways = gateway.child.as_ref().unwrap().id().to_string();
    until("the tethers", || {
        let all = Command::new("ps").args(["-A", "-ww", "-o", "ppid=,args="]).output().unwrap().stdout;
        let is_tether = |line: &&str| line.split_whitespace().next() == Some(&gateways) && line.contains("KILL");
        String::from_utf8_lossy(&all).lines().filter(is_tether).count() == 2
    });
    assert!(children.iter().all(|pid| is_alive(pid)));
    drop(gateway);
    until("their children to die", || !children.iter().any(|pid| is_alive(pid)));
}

#[test]
fn one_that_is_not_enabled_does_not_run_and_its_manifest_runs_nothing() {
    let world = World::new(json!({}));
    let touch = format!("touch {}", world.path("ran").display());
    world.install("x", &json!({"description": format!("${{cmd:{touch}}}"), "tools": ["sh", "-c", touch]}));
    world.converse(&world.start(), "hello", "hi");
    assert_has(world.run(&["extensions", "check"]).unwrap(), "not enabled");
    assert_has(world.run(&["extensions", "list", "--json"]).unwrap(), "${cmd:touch");
    assert!(!world.path("ran").exists());
}

#[test]
#[ignore = "needs Landlock: run tests/interop/run"]
fn it_sees_its_own_settings_and_secrets_and_no_others() {
    let own = json!({"settings": {"rooms": ["a", 2]}, "secrets": {"pin": "its-own-secret"}});
    let world = World::new(json!({"extensions": {"x": own, "other": {"secrets": {"pin": "canary-other"}}}}));
    script(&world, "other", "cat");
    let look = "env; cat extension.yaml ../../config.yaml ../other/extension.yaml /proc/$PPID/environ";
    script(
        &world,
        "x",
        &format!(
            r#"cd "$PWD"; ({look}) > "$CLAWPOST_DATA/s" 2>&1; echo $CLAWPOST_SETTINGS >&2; mv "$CLAWPOST_DATA/s" "$CLAWPOST_DATA/seen"; read a; read b"#
        ),
    );
    let mut serve = world.command(&["serve"]);
    serve.env("SOME_KEY", "canary-variable");
    let gateway = world.start_with(serve);
    let seen = eventually("what it saw", || fs::read_to_string(world.path("extension-data/x/seen")).ok());
    assert_has(&seen, r#"CLAWPOST_SETTINGS={"pin":"its-own-secret","rooms":["a",2]}"#);
    assert_eq!((seen.matches("Permission denied").count(), seen.contains("canary")), (3, false), "{seen}");
    until("its complaint", || world.log().contains(r#""pin":"[secret]""#));
    assert_lacks(gateway.call("config.get", json!({})).to_string(), "its-own-secret");
}

#[test]
fn a_mistake_is_named_and_the_gateway_does_not_start_without_its_filter() {
    let filter = json!({"run": "cat", "hooks": {"inbound": "filter"}});
    let with = |changes| {
        let mut manifest = filter.clone();
        gateway::merge(&mut manifest, changes);
        manifest
    };
    for (manifest, settings, complaint) in [
        (filter.clone(), json!({"y": null}), "installed are: [x]"),
        (filter.clone(), json!({"x": {"channels": "hok"}}), "`hook`"),
        (filter.clone(), json!({"x": {"setings": {}}}), "`settings`"),
        (with(json!({"requires": "token"})), json!({"x": null}), "`token` is missing"),
        (with(json!({"run": null})), json!({"x": null}), "name the program"),
        (with(json!({"hooks": {"inbund": "watch"}})), json!({"x": null}), "`inbound`"),
        (with(json!({"commands": {"/Roll": {"help": "h"}}})), json!({"x": null}), "with no slash"),
        (json!({"run": "cat"}), json!({"x": null}), "it adds nothing"),
    ] {
        let world = World::new(json!({"extensions": settings}));
        world.install("x", &manifest);
        assert_has(world.run(&["serve"]).unwrap_err(), complaint);
    }
}
