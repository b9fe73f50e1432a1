//! The file tools, persona files and skills.

use std::{fs, os::unix::fs::symlink};

use crate::support::*;

#[test]
fn files_are_written_edited_listed_searched_and_read() {
    let world = World::new(json!({}));
    world.put("stock.CSV", encoding_rs::GBK.encode(&"库存,数量\r\n".repeat(50)).0);
    world.put("dos.txt", "\u{feff}one\r\ntwo\r\ntwo\r\n");
    let gateway = world.start();
    let tool = |name: &str, arguments: Value| world.try_tool(&gateway, "boss", name, arguments);
    tool("write_file", json!({"path": "notes/季度.md", "content": "alpha\nbeta\ngamma\n"}));
    assert_eq!(
        tool("read_file", json!({"path": "notes/季度.md", "offset": 2, "limit": 1})),
        "beta\n[The file has 3 lines. Go on with offset 3.]"
    );
    assert_eq!(
        tool("read_file", json!({"path": world.path("workspace/stock.CSV").canonicalize().unwrap()})),
        "库存,数量\n".repeat(50)
    );
    assert_eq!(tool("list_files", json!({})), "dos.txt (18 bytes)\nnotes/\nstock.CSV (550 bytes)\n");
    assert_eq!(tool("list_files", json!({"glob": "*.md"})), "notes/季度.md (17 bytes)\n");
    assert_eq!(tool("search_files", json!({"pattern": "^BETA|one"})), "dos.txt:1: one\nnotes/季度.md:2: beta\n");

    assert_has(tool("edit_file", json!({"path": "dos.txt", "old": "two", "new": "2"})), "occurs 2 times");
    assert_has(tool("edit_file", json!({"path": "stock.CSV", "old": ",", "new": ";", "all": true})), "not UTF-8");
    tool("edit_file", json!({"path": "dos.txt", "old": "one\ntwo", "new": "1\n2"}));
    assert_eq!(world.get("dos.txt"), "\u{feff}1\r\n2\r\ntwo\r\n");
}

#[test]
fn nothing_outside_the_workspace_can_be_reached() {
    let world = World::new(json!({}));
    world.put("copy.txt", format!("the key is {}", model::KEY));
    fs::write(world.path("outside.txt"), "outside").unwrap();
    for (link, target) in [
        ("link", "../outside.txt".into()),
        ("folder", world.path("")),
        ("SOUL.md", world.path("outside.txt")),
        ("inner", "copy.txt".into()),
    ] {
        symlink(target, world.path("workspace").join(link)).unwrap();
    }
    let gateway = world.start();
    let tool = |name: &str, arguments: Value| world.try_tool(&gateway, "boss", name, arguments);
    for path in
        ["../outside.txt", "link", "folder/outside.txt", "folder/new.txt", world.path("outside.txt").to_str().unwrap()]
    {
        for name in ["read_file", "write_file", "edit_file", "list_files", "search_files"] {
            let result =
                tool(name, json!({"path": path, "content": "x", "old": "outside", "new": "x", "pattern": "."}));
            assert!(result.starts_with("Error: "), "{name} {path}: {result}");
        }
    }
    assert_eq!(
        (fs::read_to_string(world.path("outside.txt")).unwrap(), world.path("new.txt").exists()),
        ("outside".into(), false)
    );
    assert_eq!(tool("search_files", json!({"pattern": "outside"})), "Nothing was found.");
    assert_eq!(tool("read_file", json!({"path": "inner"})), "the key is [secret]\n");
    gateway.say("hi");
    assert_lacks(world.model.call().system(), "outside");
}

#[test]
fn the_persona_is_for_everyone_and_the_owners_file_for_the_owner_alone() {
    let world = World::new(json!({"agent": {"system_prompt": "Help."}}));
    for name in ["AGENTS", "SOUL", "IDENTITY", "USER"] {
        world.put(&format!("{name}.md"), format!("\u{feff}about\r\n{name}\r\n"));
    }
    let gateway = world.start();
    let shared = "Help.\n\n# AGENTS.md\nabout\nAGENTS\n\n# SOUL.md\nabout\nSOUL\n\n# IDENTITY.md\nabout\nIDENTITY";
    gateway.write("member", "hi");
    let members = world.model.call();
    assert_eq!(members.system(), shared);
    gateway.say("hi");
    let owners = world.model.call();
    assert_eq!(owners.system(), format!("{shared}\n\n# USER.md\nabout\nUSER"));
    world.telegram.post(-1, 900, json!({"text": "@kiwi_bot hi"}));
    assert_lacks(world.model.call().system(), "USER");
}

#[test]
fn skills_are_listed_and_read_on_demand() {
    let world = World::new(json!({}));
    world.put("skills/sea/tides/SKILL.md", "---\nname: tides\ndescription: Tide tables\n---\nSee {baseDir}/ports.txt");
    world.put("skills/sea/tides/ports.txt", "Dover");
    world.put(
        ".agents/skills/manual/SKILL.md",
        "---\ndescription: By hand\ndisable-model-invocation: true\n---\nRhyme.",
    );
    world.put("diary.txt", "private");
    world.put("skills/sea/tides/.env", "KEY=1");
    let gateway = world.start();
    let read = |arguments: Value| world.try_tool(&gateway, "member", "read_skill", arguments);
    assert_eq!(read(json!({"name": "tides"})), "See skills/sea/tides/ports.txt");
    assert_eq!(read(json!({"name": "tides", "file": "skills/sea/tides/ports.txt"})), "Dover");
    assert_has(read(json!({"name": "tides", "file": "../../../diary.txt"})), "Error: ");

    assert_has(read(json!({"name": "tides", "file": "./.env"})), "Error: ");
    assert_has(world.tell(&gateway, "boss", "/skill"), "- manual: By hand\n- tides: Tide tables");
    assert_eq!(world.tell(&gateway, "guest", "/skill"), "You may not use skills.");
    assert_has(world.tell(&gateway, "boss", "/skill nothing"), "no skill of that name");
    gateway.say("/skill manual about cats");
    let call = world.model.call();
    assert_eq!(call.said(), ["[Follow this skill:]\nRhyme.\n\n[The request:]\nabout cats"]);
    assert!(call.system().ends_with("read_skill.\n- tides: Tide tables"));
}

#[test]
fn a_secret_in_the_workspace_reaches_neither_the_prompt_nor_the_transcript() {
    let world = World::new(json!({}));
    world.put("AGENTS.md", format!("The key is {}.", model::KEY));
    world.put("skills/pay/SKILL.md", format!("---\ndescription: Pays with {0}\n---\nUse {0}.", model::KEY));
    let gateway = world.start();
    gateway.say("go");
    world
        .model
        .call()
        .use_tools(&[("read_file", json!({"path": "AGENTS.md"})), ("read_skill", json!({"name": "pay"}))]);
    let request = world.model.call().http.body.to_string();
    assert_lacks(&request, "canary");
    assert_eq!((request.matches("[secret]").count(), world.count("transcript WHERE text LIKE '%canary%'")), (4, 0));
}
