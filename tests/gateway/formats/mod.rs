//! Each `N.zip` holds a database that the binary wrote in format N, and that every later version must open whole.
//!
//! After adding a migration, give what it adds some rows in `writing.rs`, and check them here if the format has them.
//! `UPDATE_GENERATED=1 cargo test formats` then writes the new file. It never replaces one.

mod writing;

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
    thread,
};

use rusqlite::config::DbConfig;
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::support::{gateway::TOKEN, *};

struct Sample {
    database: Vec<u8>,
    /// What only those outside the database know: a token's secret, a response's id and a draft's.
    facts: Value,
}

fn in_repository(path: String) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn migration(format: u32) -> Vec<u8> {
    fs::read(in_repository(format!("src/store/migrations/{format}.sql"))).unwrap()
}

fn format_of(world: &World) -> u32 {
    world.database().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

fn texts(world: &World, sql: &str) -> Vec<String> {
    let database = world.database();
    database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn schema(world: &World) -> Vec<String> {
    texts(world, "SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY name")
}

fn counts(world: &World) -> BTreeMap<String, i64> {
    let tables = texts(world, "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'");
    let ours = tables.into_iter().filter(|name| !name.starts_with("sqlite_"));
    ours.map(|name| (name.clone(), world.count(&name))).collect()
}

/// Has the API answer `input`, and returns the response and what the model was told.
fn respond(world: &World, gateway: &Gateway, input: &str, previous: &Value) -> (Value, Vec<String>) {
    let body = json!({"model": "clawpost", "input": input, "previous_response_id": previous}).to_string();
    let bearer = format!("Bearer {TOKEN}");
    thread::scope(|scope| {
        let call =
            scope.spawn(|| http::request(gateway.address, "POST /v1/responses", &[("authorization", &bearer)], body));
        let said = world.model.answer("noted");
        (call.join().unwrap().1, said)
    })
}

fn long_reply() -> [String; 3] {
    ["a", "b", "c"].map(|letter| letter.repeat(3000))
}

#[test]
fn a_database_of_each_format_is_opened_whole_and_its_waiting_work_resumes() {
    let (today, fresh) = writing::sample();
    let newest = format_of(&today);
    assert_whole(&fresh, &schema(&today));
    for format in 1..=newest {
        let file = in_repository(format!("tests/gateway/formats/{format}.zip"));
        if format == newest && !file.exists() && std::env::var_os("UPDATE_GENERATED").is_some() {
            let mut archive = ZipWriter::new(File::create(&file).unwrap());
            let (facts, migration) = (fresh.facts.to_string().into_bytes(), migration(format));
            for (name, bytes) in
                [("clawpost.db", &fresh.database), ("facts.json", &facts), ("migration.sql", &migration)]
            {
                archive.start_file(name, SimpleFileOptions::default()).unwrap();
                archive.write_all(bytes).unwrap();
            }
            archive.finish().unwrap();
        }
        let file = File::open(file).expect("a sample of each format; run UPDATE_GENERATED=1 cargo test formats");
        let mut archive = ZipArchive::new(file).unwrap();
        let [database, facts, written_by] = ["clawpost.db", "facts.json", "migration.sql"].map(|name| {
            let mut bytes = Vec::new();
            archive.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
            bytes
        });
        assert!(written_by == migration(format), "{format}.sql has been edited; put the change in a new migration");
        assert_whole(&Sample { database, facts: serde_json::from_slice(&facts).unwrap() }, &schema(&today));
    }
}

fn assert_whole(Sample { database, facts }: &Sample, todays_schema: &[String]) {
    // With no channels nothing resumes, so the rows can be counted.
    let world = World::new(json!({"channels": null, "owners": [], "store": {"retention": "36500d"}}));
    fs::write(world.path("clawpost.db"), database).unwrap();
    let renew = "UPDATE approvals SET expires_at = (unixepoch() + 300) * 1000;
                 UPDATE pairing_requests SET expires_at = (unixepoch() + 300) * 1000;
                 UPDATE canvases SET expires_at = (unixepoch() + 300) * 1000;
                 UPDATE cursors SET updated_at = unixepoch() * 1000";
    world.database().execute_batch(renew).unwrap();
    let before = counts(&world);
    assert!(before.values().all(|rows| *rows > 0), "a table is empty: {before:?}");
    let gateway = world.start();
    gateway.call("store.prune", json!({}));
    let mut after = counts(&world);
    after.retain(|table, _| before.contains_key(table));
    assert_eq!((after, schema(&world)), (before, todays_schema.into()));
    assert_all_is_shown(&gateway, facts);
    drop(gateway);

    world.configure(json!({"store": {"retention": "36500d"}, "delivery": {"expire_after": "36500d"}}));
    assert_work_resumes(&world, facts);
}

fn assert_all_is_shown(gateway: &Gateway, facts: &Value) {
    assert_eq!(gateway.call("store.check", json!({})), json!([]));
    for outcome in ["answered", "merged", "silent", "cancelled", "failed"] {
        assert_eq!(gateway.outcome(outcome), outcome);
    }
    for (method, params, shows) in [
        ("messages.list", json!({"outcome": "refused"}), "telegram:301"),
        ("messages.trace", json!([1]), "delivered"),
        ("sessions.get", json!(["hook:member"]), "test/other"),
        ("sessions.transcript", json!({"session": "hook:c", "steps": true}), "/canvas/"),
        ("outbox.list", json!({}), "bot was blocked"),
        ("pairing.list", json!({}), "User301"),
        ("approvals.list", json!({}), "echo always"),
        ("usage.report", json!({"by": "person", "since": "2000-01-01"}), "hook:boss"),
        ("memory.search", json!(["hook:boss", "lockers"]), "The locker is 47"),
        ("memory.search", json!(["hook:boss", "储物柜"]), "储物柜是四十七号"),
        ("cron.list", json!({}), "2200-01-01 09:00 Asia/Shanghai"),
        ("canvas.get", json!([1]), "<p>low tide"),
    ] {
        assert_has(gateway.call(method, params).to_string(), shows);
    }
    let bearer = format!("Bearer {}", facts["token"].as_str().unwrap());
    let mut editor = rpc::Rpc::open(gateway.address, &[("authorization", &bearer)]).unwrap();
    assert_eq!(editor.call("tokens.whoami", json!({}))["result"]["name"], "editor");
    // Erasing needs the same terms as were indexed.
    gateway.call("memory.erase", json!(["hook:boss"]));
    assert_eq!(gateway.call("memory.search", json!(["hook:boss", "locker"])), json!([]));
    assert_eq!(gateway.call("store.check", json!({})), json!([]));
}

fn assert_work_resumes(world: &World, facts: &Value) {
    world.telegram.state().last_update = 1000;
    let gateway = world.start();
    assert_eq!(world.callback.text(), "unsent");
    assert_eq!(world.telegram.wait_for(900, "c"), long_reply()[1..]);
    assert_eq!(world.model.answer("The Nile."), ["list three rivers"]);
    world.telegram.wait_for(100, "The Nile.");
    assert_eq!(world.telegram.calls("editMessageText")[0]["message_id"].to_string(), facts["draft"]);

    let approval = gateway.call("approvals.list", json!({}))["open"][0].take();
    gateway.call("approvals.resolve", json!([approval["id"], "deny"]));
    assert_has(world.model.answer("Not run.").pop().unwrap(), "An owner denied");
    let said = world.model.answer("At last.");
    assert_eq!([&said[0], &said[said.len() - 1]], ["answered", "waiting"]);
    assert_eq!([world.callback.text(), world.callback.text()], ["Not run.", "At last."]);

    let again = json!({"id": "answered", "chatId": "c", "sender": {"id": "boss"}, "content": "again"});
    assert_eq!(gateway.post(again), (202, json!({"duplicate": true})));
    assert_eq!(respond(world, &gateway, "go on", &facts["response"]).1, ["remember this", "noted", "go on"]);
    // The paired person is let in, and the supergroup is still known as the group that it was.
    world.telegram.update(json!({"message": telegram::message(5000, -1005, 300, json!({"text": "@kiwi_bot hi"}))}));
    world.model.answer("hello");
    let record = gateway.record("telegram", -5, "-1005/5000");
    assert_eq!([&record["role"], &record["session"]], ["member", "telegram:-5"]);
    assert_eq!(world.telegram.calls("getUpdates")[0]["offset"], facts["offset"]);
}

#[test]
fn a_database_of_a_newer_version_is_refused_and_left_untouched() {
    for has_crashed in [false, true] {
        let world = World::new(json!({}));
        drop(world.start());
        let (newer, database) = (format_of(&world) + 1, world.database());
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_crashed).unwrap();
        database.pragma_update(None, "user_version", newer).unwrap();
        drop(database);
        let files = || ["clawpost.db", "clawpost.db-wal"].map(|name| fs::read(world.path(name)).ok());
        let before = files();
        assert_eq!(before[1].is_some(), has_crashed);
        let refusal = world.run(&["serve"]).unwrap_err();
        assert_has(&refusal, &format!("written by a newer Clawpost (format {newer}; this one reads up to"));
        assert_has(&refusal, "upgrade Clawpost");
        assert!(files() == before, "the files were changed");
    }
}
