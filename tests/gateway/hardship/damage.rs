//! A database that is damaged is reported, and nothing of it is deleted or overwritten.

use std::fs;

use super::*;

const DATABASE: &str = "clawpost.db";
const LOG: &str = "clawpost.db-wal";
const ADVICE: &str = "put a copy from backups/ in its place";

/// Three turns have been answered.
fn used() -> (World, Gateway) {
    let world = World::new(json!({}));
    let gateway = world.start();
    ["a", "b", "c"].iter().for_each(|text| world.converse(&gateway, text, "ok"));
    (world, gateway)
}

fn files(world: &World) -> [Option<Vec<u8>>; 2] {
    [DATABASE, LOG].map(|name| fs::read(world.path(name)).ok())
}

/// Spoils a file, and mends it again once the gateway has refused it for this reason.
#[track_caller]
fn assert_refused(world: &World, name: &str, why: &str, spoil: impl FnOnce(&mut Vec<u8>)) {
    let whole = fs::read(world.path(name)).unwrap();
    let mut spoilt = whole.clone();
    spoil(&mut spoilt);
    fs::write(world.path(name), spoilt).unwrap();
    let before = files(world);
    for report in [refusal(world.command(&["serve"])), world.run(&["doctor", "--offline"]).unwrap_err()] {
        ["is damaged", why, ADVICE].iter().for_each(|words| assert_has(&report, words));
    }
    assert!(files(world) == before, "the files were changed");
    fs::write(world.path(name), whole).unwrap();
}

#[test]
fn a_bad_header_or_a_file_that_is_cut_short_is_refused() {
    let (world, gateway) = used();
    stop(gateway);
    assert_refused(&world, DATABASE, "not a database", |bytes| bytes[..16].fill(b'x'));
    assert_refused(&world, DATABASE, "malformed", |bytes| bytes.truncate(8192));
    assert_eq!(world.start().outcome("c"), "answered");
}

#[test]
fn a_damaged_log_is_refused_instead_of_being_dropped_with_the_newest_messages() {
    let (world, gateway) = used();
    drop(gateway);
    assert_refused(&world, LOG, "from frame 1 on", |bytes| bytes[..4096].fill(0));
    assert_refused(&world, LOG, "cannot be read from frame", |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
    });
    assert_refused(&world, DATABASE, "it is empty or was missing", Vec::clear);
    assert_eq!(world.start().outcome("c"), "answered");
}

#[test]
fn a_last_commit_that_a_power_cut_has_torn_is_no_damage() {
    let (world, gateway) = used();
    drop(gateway);
    let mut log = fs::read(world.path(LOG)).unwrap();
    *log.last_mut().unwrap() ^= 1;
    fs::write(world.path(LOG), log).unwrap();
    // That commit marked the last reply as delivered.
    let _gateway = world.start();
    assert_eq!(world.callback.reply()["replyTo"], "c");
}

#[test]
fn a_damaged_page_stops_all_writing_for_good_and_a_backup_takes_its_place() {
    let (world, gateway) = used();
    let backup = gateway.call("store.backup", json!({}));
    stop(gateway);
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'transcript'";
    let page = world.database().query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap() as usize;
    let mut bytes = fs::read(world.path(DATABASE)).unwrap();
    bytes[(page - 1) * 4096..][..4096].fill(0xff);
    fs::write(world.path(DATABASE), &bytes).unwrap();

    // It is met when the chat's history is loaded, or else by a report.
    for by_report in [true, false] {
        let gateway = world.start();
        gateway.write("member", "go");
        let run = world.model.call();
        match by_report {
            true => assert_has(gateway.rpc().call("sessions.search", json!({"text": "ok"})).to_string(), ADVICE),
            false => gateway.say("acknowledged"),
        }
        until("the fault", || health(&gateway) == 503);
        let before = files(&world);
        run.answer("never stored");
        for id in ["x", "y", "z"] {
            let (status, body) = offer(&gateway, id);
            assert_eq!((status, health(&gateway)), (503, 503));
            assert_has(body.to_string(), ADVICE);
        }
        stop(gateway);
        assert_eq!(["so no message is accepted", "written again"].map(|words| times_logged(&world, words)), [1, 0]);
        assert!(files(&world) == before && before[0].as_ref() == Some(&bytes), "the files were changed");
    }
    world.callback.assert_quiet();
    assert_has(world.run(&["doctor", "--offline"]).unwrap_err(), ADVICE);
    assert_eq!(world.count("messages WHERE outcome IS NULL"), 3);

    for name in [DATABASE, LOG, "clawpost.db-shm"] {
        let _ = fs::remove_file(world.path(name));
    }
    fs::copy(backup.as_str().unwrap(), world.path(DATABASE)).unwrap();
    let gateway = world.start();
    gateway.say("d");
    assert_eq!(world.model.answer("ok"), ["a", "ok", "b", "ok", "c", "ok", "d"]);
}
