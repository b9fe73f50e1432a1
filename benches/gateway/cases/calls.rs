//! Calls of JSON-RPC methods, and the model's calls of a tool.

use serde_json::json;

use crate::{
    measure::{RUN_FOR, cases, measure, repeat, timed},
    model::use_tool,
    person::{Way, conversations},
    rpc::Rpc,
    stage::Stage,
    text::sentence,
};

pub async fn run() {
    cases("Calls");
    let stage = Stage::open(200).await;
    let write = || use_tool("write_file", json!({"path": format!("{}.md", fastrand::u8(..)), "content": sentence()}));
    measure("A turn with `write_file`, 32 at once", &stage, conversations(&stage, Way::Rpc, 32, write)).await;
    assert!(stage.home().join("workspace").read_dir().unwrap().count() > 10, "the tool wrote nothing");

    let mut rpc = Rpc::connect(&stage).await;
    for method in ["gateway.status", "sessions.list"] {
        let calls = repeat(RUN_FOR, async || timed(rpc.call(method, json!({}))).await);
        measure(&format!("`{method}` on one socket"), &stage, calls).await;
    }
}
