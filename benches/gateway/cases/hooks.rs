//! The same chat without and with the example filter in JavaScript, which sees both the message and its reply.

use std::fs;

use serde_json::json;

use crate::{
    measure::{cases, measure},
    person::{Person, WEBHOOK, conversations},
    stage::Stage,
    text::sentence,
};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/extensions/redact");

pub async fn run() {
    cases("Hooks in a turn");
    for hooks in ["None", "Two"] {
        for people in [1, 32] {
            let stage = Stage::open(200).await;
            if hooks == "Two" {
                fs::create_dir(stage.home().join("extensions")).unwrap();
                std::os::unix::fs::symlink(EXAMPLE, stage.home().join("extensions/redact")).unwrap();
                stage.call("config.set", json!(["extensions.redact.enabled", true])).await;
            }
            Person::new(&stage, WEBHOOK).await.ask("Warm up with 4111111111111111").await;
            assert_eq!(stage.count("transcript WHERE text LIKE '%[redacted]%'"), usize::from(hooks == "Two"));
            let name = format!("{hooks}, {people} at once");
            measure(&name, &stage, conversations(&stage, WEBHOOK, people, sentence)).await;
        }
    }
}
