//! Moving in from OpenClaw, starting from the installation in the `openclaw` folder beside this file.

mod channels;
mod limits;
mod schedules;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use clawpost::config::Written;
use tempfile::TempDir;

use crate::support::{gateway::printed, *};

struct Move {
    world: World,
    from: TempDir,
}

impl Move {
    fn new() -> Self {
        let this = Self::empty();
        let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/gateway/import/openclaw/.");
        assert!(Command::new("cp").args(["-R", fixture]).arg(this.from.path()).status().unwrap().success());
        let Move { world, .. } = &this;
        let variables =
            format!("HARBOUR_KEY={}\nMODEL_URL={}\nTELEGRAM_URL={}\n", model::KEY, world.model.url, world.telegram.url);
        this.put(".env", &variables);
        this
    }

    fn empty() -> Self {
        let world = World::new(json!({}));
        fs::remove_file(world.path("config.yaml")).unwrap();
        Self { world, from: tempfile::tempdir().unwrap() }
    }

    fn with(config: Value) -> Self {
        let this = Self::empty();
        this.put("openclaw.json", &config.to_string());
        this
    }

    fn put(&self, name: &str, text: &str) -> PathBuf {
        let path = self.from.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn run(&self, flags: &[&str]) -> Result<String, String> {
        let mut command = self.world.command(&["import", "openclaw"]);
        let result = printed(command.arg(self.from.path()).args(flags).env("HOME", self.from.path()).output().unwrap());
        assert_lacks(result.as_ref().unwrap_or_else(|error| error), "canary");
        result
    }

    /// Imports, and returns what is left out with its reasons.
    fn import(&self) -> BTreeMap<String, String> {
        let report: Value = serde_json::from_str(&self.run(&["--json"]).unwrap()).unwrap();
        let pair = |left: &Value| (left["what"].as_str().unwrap().into(), left["why"].as_str().unwrap().into());
        report["leftOut"].as_array().unwrap().iter().map(pair).collect()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.world.path(name)).unwrap()
    }

    fn config(&self) -> Value {
        assert_lacks(self.read("config.yaml"), "canary");
        Written::parse(&self.read("config.yaml")).unwrap().masked()
    }
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let inside =
        |path: PathBuf| if path.is_dir() { contents(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() };
    fs::read_dir(folder).unwrap().flat_map(|entry| inside(entry.unwrap().path())).collect()
}

#[test]
fn the_imported_set_up_starts_a_gateway_that_answers_the_same_people() {
    let moving = Move::new();
    moving.import();
    let world = &moving.world;
    // The channels that have no stand-in here are pointed at a socket that never answers.
    let nowhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut serve = world.command(&["serve"]);
    for channel in ["DISCORD", "SLACK", "FEISHU", "FEISHU-QUAY"] {
        serve.env(
            format!("CLAWPOST__CHANNELS__{channel}__API_ROOT"),
            format!("http://{}", nowhere.local_addr().unwrap()),
        );
    }
    serve.env("CLAWPOST__GATEWAY__PORT", "0").env("CLAWPOST__CHANNELS__TELEGRAM__RATE_LIMIT", "false");
    let gateway = world.start_with(serve);
    let prompt_for = |chat: i64, user: i64, text: &str| {
        let id = world.telegram.post(chat, user, json!({"text": text}));
        let call = world.model.call();
        let prompt = call.system().to_owned();
        call.answer("Aye.");
        world.telegram.wait_for(chat, "Aye.");
        (gateway.record("telegram", chat, id)["role"].take(), prompt)
    };

    let (role, prompt) = prompt_for(900, 900, "hello");
    assert_eq!(role, "owner");
    for part in
        ["harbour master", "channel 12", "Local tide", "tie knots", "Boats: The safe code", "2026-03-04: Ordered"]
    {
        assert_has(&prompt, part);
    }
    ["General tide", "No longer used", "till key"].iter().for_each(|part| assert_lacks(&prompt, part));
    for (chat, user, text, expected, persona) in [
        (300, 300, "I paired", "member", "harbour master"),
        (200, 200, "I have a binding", "member", "chandlery"),
        (-1, 100, "@kiwi_bot I may write here", "member", "harbour master"),
        (-2, 5, "anyone may write here", "guest", "harbour master"),
    ] {
        let (role, prompt) = prompt_for(chat, user, text);
        assert_eq!(role, expected);
        assert_has(&prompt, persona);
        ["safe code", "till key"].iter().for_each(|part| assert_lacks(&prompt, part));
    }
    for (chat, user) in [(666, 666), (5, 5), (-1, 300), (-1, 5), (-3, 100)] {
        let id = world.telegram.post(chat, user, json!({"text": "@kiwi_bot hello"}));
        assert_eq!(gateway.record("telegram", chat, id)["outcome"], "refused");
    }
    assert_has(gateway.call("cron.list", json!({})).to_string(), r#"Tides for ${cmd:false}:\n- \"all\" ports # 潮"#);
}

#[test]
fn settings_are_converted_and_all_the_rest_is_listed() {
    let moving = Move::new();
    let (left, config) = (moving.import(), moving.config());
    let Value::Array(tools) = &config["agent"]["tools"]["owner"] else { panic!("the denial of the browser is lost") };
    assert_eq!(["exec", "browser*", "*"].map(|tool| tools.contains(&json!(tool))), [true, false, false]);
    assert_eq!(config["agent"]["model"], "harbour/gull-2.5");
    assert_eq!(config["agent"]["fallbacks"], json!(["spare/puffin"]));
    assert_eq!(config["agents"]["shop"]["model"], "harbour/labs/tern");
    assert_eq!(config["agents"]["shop"]["tools"]["guest"], json!(["memory_*", "read_document"]));
    assert_lacks(config["agents"]["shop"]["tools"]["owner"].to_string(), "exec");
    assert_eq!(config["providers"]["spare"]["api_keys"], json!(["${SPARE_API_KEY}"]));
    assert_eq!(config["models"]["harbour/gull-2.5"]["vision"], false);
    assert_eq!(config["owners"], json!(["telegram:900"]));
    assert_eq!(config["queue"], json!({"mode": "collect", "cap": 9, "quiet_window": "50ms"}));
    assert_eq!(config["heartbeat"], json!({"to": "telegram:900", "every": "2h", "from_hour": 8, "until_hour": 21}));
    assert_eq!(config["cron"]["morning-tides"]["cron"], "15 6 29 2 *");
    assert_eq!(config["cron"]["renew-the-licence"]["to"], "telegram:900");
    let access = |name: &str| json!(["allow_from", "groups", "other_groups"].map(|key| &config["channels"][name][key]));
    assert_eq!(access("discord"), json!([["11"], {"71": {"allow_from": ["12"], "require_mention": true}}, false]));
    assert_eq!(access("slack"), json!([["*"], {"C1": {"require_mention": false}}, false]));
    assert_eq!(access("feishu"), json!([["ou_1"], {"oc_1": {"require_mention": true}}, false]));
    assert_eq!(access("feishu-quay"), json!([[], null, false]));
    assert_eq!(
        config["routes"],
        json!([
            {"agent": "shop", "channel": "discord", "chat": "71"},
            {"agent": "shop", "channel": "feishu"},
            {"agent": "shop", "channel": "feishu-quay"},
            {"agent": "shop", "channel": "telegram", "chat": "200"},
        ])
    );
    assert_has(moving.read(".env"), "MCP_CHARTS_KEY=\"canary-'mcp'\"\n");
    assert_eq!(fs::metadata(moving.world.path(".env")).unwrap().permissions().mode() & 0o777, 0o600);

    let expected = [
        "agents.defaults.model.fallbacks[0]",
        "agents/main/sessions",
        "bindings[3].agentId",
        "bindings[3].match.channel",
        "channels.discord.guilds.70.channels.general",
        "channels.discord.guilds.80",
        "channels.feishu.accounts.spare",
        "channels.imessage",
        "channels.telegram.allowFrom[3]",
        "commands.ownerAllowFrom[1]",
        "cron job Backup",
        "cron job Morning tides.payload.model",
        "cron job Paused",
        "env.vars.FOR_A_SKILL",
        "gateway.tailscale.mode",
        "messages.queue.drop",
        "models.providers.cloud",
        "models.providers.harbour.headers.X-Berth",
        "models.providers.keyless",
        "paired on discord-default",
        "saved login agents.main.spare:browser",
        "skills/tides",
        "tools.deny[1]",
        "workspace-shop/MEMORY.md",
        "workspace/skills/retired",
    ];
    assert_eq!(left.keys().collect::<Vec<_>>(), expected);
    assert_has(&left["models.providers.keyless"], "NEVER_SET is not set");
}

#[test]
fn nothing_is_changed_at_the_source_or_overwritten_and_a_second_run_does_nothing() {
    let moving = Move::new();
    let (home, source) = (moving.world.home.path(), contents(moving.from.path()));
    assert_has(moving.run(&["--dry-run"]).unwrap(), "channels.imessage");
    assert_eq!(fs::read_dir(home).unwrap().count(), 0);

    fs::write(home.join("config.yaml"), "log: warn\n").unwrap();
    assert_has(moving.run(&[]).unwrap_err(), "has settings, which are never replaced");
    assert_has(moving.run(&["--dry-run"]).unwrap(), "A real run would stop");
    assert_eq!(fs::read_dir(home).unwrap().count(), 1);

    fs::write(home.join("config.yaml"), "# My own remark.\n").unwrap();
    fs::write(home.join(".env"), "TELEGRAM_TOKEN=another").unwrap();
    moving.world.put("SOUL.md", "Mine.");
    assert!(moving.import().keys().any(|what| what.ends_with("workspace/SOUL.md")));
    assert_eq!(moving.world.get("SOUL.md"), "Mine.");
    assert_has(moving.read("config.yaml"), "# My own remark.");
    assert_has(moving.read(".env"), "TELEGRAM_TOKEN=another\n");
    assert_eq!(moving.config()["channels"]["telegram"]["token"], "${TELEGRAM_TOKEN_2}");

    let imported = contents(home);
    assert_has(moving.run(&[]).unwrap(), "Nothing has changed");
    assert_eq!(contents(home), imported);

    // As after an import that was cut short.
    fs::remove_file(home.join("config.yaml")).unwrap();
    moving.run(&["--memory-for", "telegram:900", "--memory-for", "telegram:200"]).unwrap();
    assert_eq!(moving.read(".env").as_bytes(), imported[&home.join(".env")]);
    assert_eq!(moving.world.count("memories WHERE person = 'telegram:900'"), 3);
    assert_eq!(moving.world.count("memories WHERE person = 'telegram:200' AND text LIKE 'The till%'"), 1);
    assert_eq!(moving.world.count("memories"), 4);
    assert_eq!(contents(moving.from.path()), source);
}

#[test]
fn the_database_of_a_newer_version_counts_instead_of_the_files_even_while_it_is_open() {
    let moving = Move::new();
    let database = rusqlite::Connection::open(moving.put("state/openclaw.sqlite", "")).unwrap();
    let sql = r#"PRAGMA journal_mode = WAL;
        CREATE TABLE channel_pairing_allow_entries (channel_key, account_id, entry);
        INSERT INTO channel_pairing_allow_entries VALUES ('telegram', 'default', '400'), ('telegram', 'other', '500');
        CREATE TABLE cron_jobs (store_key, job_id, name, enabled, agent_id, payload_kind, job_json, sort_order);
        INSERT INTO cron_jobs VALUES ('s', 'h', 'Heartbeat', 1, 'main', 'heartbeat', '{"payload": {"kind": "heartbeat"}}', 0),
            ('s', 'j', 'Ferry', 1, 'main', 'agentTurn', '{"schedule": {"kind": "every", "everyMs": 5400000},
             "sessionKey": "agent:main:telegram:direct:400", "payload": {"kind": "agentTurn", "message": "Is it late?"}}', 1);
        CREATE TABLE cron_job_scratch (store_key, job_id, content);
        INSERT INTO cron_job_scratch VALUES ('s', 'h', '- Count the buoys');"#;
    database.execute_batch(sql).unwrap();
    let check = || {
        let source = contents(moving.from.path());
        let (left, config) = (moving.import(), moving.config());
        assert_eq!(config["channels"]["telegram"]["allow_from"], json!(["100", "200", "400", "900"]));
        assert_eq!(config["cron"], json!({"ferry": {"to": "telegram:400", "every": "1h 30m", "ask": "Is it late?"}}));
        assert_eq!(moving.world.get("HEARTBEAT.md"), "- Count the buoys");
        assert!(left.contains_key("paired on telegram-other") && left.contains_key("cron"));
        assert_eq!(contents(moving.from.path()), source);
        fs::remove_file(moving.world.path("config.yaml")).unwrap();
    };
    check();
    drop(database);
    check();
}

#[test]
fn links_bring_nothing_in_and_several_owners_get_nobodys_memory() {
    let telegram = json!({"botToken": telegram::TOKEN, "allowFrom": [1, 2]});
    let moving =
        Move::with(json!({"channels": {"telegram": telegram}, "commands": {"ownerAllowFrom": ["telegram:1", 2]}}));
    let secret = moving.put("elsewhere/secret.md", "canary");
    let workspace = moving.put("workspace/MEMORY.md", "A private matter.").with_file_name("");
    symlink(&secret, workspace.join("SOUL.md")).unwrap();
    symlink(secret.parent().unwrap(), workspace.join("memory")).unwrap();
    let left = moving.import();
    assert_has(&left["workspace/SOUL.md"], "links");
    assert_has(&left["workspace/memory"], "links");
    assert_has(&left["workspace/MEMORY.md"], "nobody's notes");
    assert_eq!(contents(&moving.world.path("workspace")).into_values().collect::<Vec<_>>(), [b"A private matter."]);
    assert!(!moving.world.path("clawpost.db").exists());
}
