//! What an import refuses, and what it narrows.

use super::*;

#[test]
fn includes_are_merged_within_limits() {
    let moving =
        Move::with(json!({"channels": {"$include": ["a.json", "more/b.json"], "telegram": {"historyLimit": 3}}}));
    moving.put("a.json", "{telegram: {botToken: '42:canary', allowFrom: [1], historyLimit: 1}}");
    moving.put("more/b.json", "{$include: 'c.json'}");
    let refusal = |text: &str| {
        moving.put("more/c.json", text);
        moving.run(&[]).unwrap_err()
    };
    assert_has(refusal("{$include: 'b.json'}"), "b.json includes itself");
    assert_has(refusal("{$include: '../../c.json'}"), "outside its folder");
    assert_has(refusal("{$include: 'gone.json'}"), "gone.json is missing");
    assert_has(refusal("{\n  token: canary }"), "c.json: not valid JSON5");
    assert_has(refusal(&"[".repeat(100_000)), "more than 100 deep");
    assert_has(refusal(&"[']',/*]*/".repeat(50_000)), "more than 100 deep");
    (0..12).for_each(|step| _ = moving.put(&format!("more/{step}"), &format!("{{$include: '{}'}}", step + 1)));
    assert_has(refusal("{$include: '0'}"), "includes go more than 10 deep");
    assert_eq!(fs::read_dir(moving.world.home.path()).unwrap().count(), 0);

    moving
        .put("more/c.json", &format!("\u{feff}// it's {}\r\n{{telegram: {{allowFrom: [2,],}},}}\r\n", "[".repeat(200)));
    moving.import();
    let telegram = &moving.config()["channels"]["telegram"];
    assert_eq!((&telegram["allow_from"], &telegram["context_messages"]), (&json!(["1", "2"]), &json!(3)));
}

#[test]
fn access_that_cannot_be_said_exactly_is_narrowed() {
    let room = |people: Value| json!({"-1": {"require_mention": true, "allow_from": people}});
    let none = Value::Null;
    for (changes, allow_from, groups, other_groups) in [
        (json!({"groups": {"*": {}}}), json!(["1", "2"]), none.clone(), true),
        (json!({"groups": {"*": {}}, "groupAllowFrom": [1]}), json!(["1", "2"]), none.clone(), false),
        (json!({"groups": {"*": {}, "-1": {"enabled": false}}}), json!(["1", "2"]), room(json!([])), true),
        (
            json!({"groups": {"-1": {"allowFrom": ["@name"]}}, "groupPolicy": "open"}),
            json!(["1", "2"]),
            room(json!([])),
            false,
        ),
        (json!({"groups": {"-1": {"topics": {"4": {"allowFrom": [1]}}}}}), json!(["1", "2"]), room(json!([])), false),
        (json!({"groups": {"-1": {}}, "groupPolicy": "disabled"}), json!(["1", "2"]), none.clone(), false),
        (json!({"groups": {"-1": {}}, "dmPolicy": "disabled"}), json!([]), room(json!(["1", "2"])), false),
        (json!({"groups": {"-1": {"allowFrom": []}}}), json!(["1", "2"]), room(json!([])), false),
        (
            json!({"groups": {"*": {"enabled": false}, "-1": {"allowFrom": [1]}}}),
            json!(["1", "2"]),
            room(json!([])),
            false,
        ),
        (json!({"dmPolicy": "misspelt"}), json!([]), none.clone(), false),
        (json!({"allowFrom": ["*", 1]}), json!(["1"]), none.clone(), false),
        (json!({"direct": {"2": {"enabled": false}}}), json!(["1"]), none.clone(), false),
    ] {
        let mut telegram = json!({"botToken": telegram::TOKEN, "allowFrom": [1, 2]});
        gateway::merge(&mut telegram, changes.clone());
        let moving = Move::with(json!({"channels": {"telegram": telegram}}));
        moving.import();
        let channel = &moving.config()["channels"]["telegram"];
        let found = json!([channel["allow_from"], channel["groups"], channel["other_groups"]]);
        assert_eq!(found, json!([allow_from, groups, other_groups]), "{changes}");
    }
}

#[test]
fn a_binding_that_cannot_be_followed_closes_its_chats() {
    let slack = json!({"botToken": "xoxb-canary", "appToken": "xapp-canary", "allowFrom": ["U1", "U2"], "channels": {"C1": {}}});
    let moving = Move::with(json!({
        "agents": {"list": [{"id": "home"}, {"id": "main"}]},
        "channels": {"slack": slack},
        "bindings": [
            {"agentId": "main", "match": {"channel": "slack", "teamId": "T1"}},
            {"agentId": "main", "match": {"channel": "slack", "peer": {"kind": "direct", "id": "U2"}}},
        ],
    }));
    assert_has(&moving.import()["bindings[0]"], "stay closed");
    let config = moving.config();
    assert_eq!(
        (&config["channels"]["slack"]["allow_from"], &config["channels"]["slack"]["groups"]),
        (&json!(["U2"]), &Value::Null)
    );
    assert_eq!(config["routes"], json!([{"agent": "main-2", "channel": "slack", "sender": "U2"}]));
}

#[test]
fn a_link_in_the_home_never_leads_to_a_change_in_openclaws_files() {
    let outside = tempfile::tempdir().unwrap();
    let moving = Move::with(json!({
        "agents": {"defaults": {"workspace": outside.path()}},
        "channels": {"telegram": {"botToken": telegram::TOKEN}},
    }));
    moving.put("skills/knots/SKILL.md", "Tie them.");
    let variables = moving.put(".env", "OTHER=1\n");
    let before = contents(moving.from.path());
    for (name, original) in [(".env", variables.as_path()), ("workspace", outside.path())] {
        symlink(original, moving.world.path(name)).unwrap();
        assert_has(moving.run(&[]).unwrap_err(), "is among OpenClaw's files");
        fs::remove_file(moving.world.path(name)).unwrap();
    }
    assert_eq!((contents(moving.from.path()), contents(outside.path())), (before, BTreeMap::new()));
}

#[test]
fn a_file_in_the_place_of_a_folder_is_kept_and_programs_stay_programs() {
    let moving = Move::with(json!({}));
    moving.put("workspace/plans/spring.md", "Paint the hull.");
    fs::set_permissions(moving.put("workspace/tide.sh", "date"), fs::Permissions::from_mode(0o755)).unwrap();
    moving.world.put("plans", "Mine.");
    assert!(moving.import().keys().any(|what| what.ends_with("plans/spring.md")));
    assert_eq!(moving.world.get("plans"), "Mine.");
    assert_eq!(fs::metadata(moving.world.path("workspace/tide.sh")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn text_that_looks_like_a_number_stays_text() {
    let moving = Move::with(json!({"mcp": {"servers": {"charts": {"command": "0o17"}}}}));
    moving.import();
    assert_eq!(moving.config()["mcp"]["charts"]["command"], "0o17");
}

#[test]
fn the_browser_stays_exactly_where_it_was_allowed() {
    for (settings, is_kept) in [
        (json!({"tools": {"deny": ["exec"]}}), true),
        (json!({"tools": {"deny": ["browser"]}}), false),
        (json!({"tools": {"profile": "coding"}}), false),
        (json!({"browser": {"enabled": false}}), false),
    ] {
        let moving = Move::with(settings.clone());
        moving.import();
        let tools = moving.config()["agent"]["tools"]["owner"].take();
        assert_eq!(tools.as_array().unwrap().contains(&json!("browser*")), is_kept, "{settings}");
    }
}
