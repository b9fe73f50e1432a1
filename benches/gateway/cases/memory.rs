//! Whole turns in which the model searches one person's memory: two model calls, and four commits.

use serde_json::json;

use crate::{
    measure::{RUN_FOR, cases, measure, repeat},
    model::use_tool,
    person::{Person, WEBHOOK},
    rpc::Rpc,
    stage::Stage,
    text::sentence,
};

pub async fn run() {
    cases("Memory");
    for (size, entries) in [("1,000", 1000), ("100,000", 100_000)] {
        let stage = Stage::open(1).await;
        let ask = async |text: String| {
            let mut person = Person::new(&stage, WEBHOOK).await;
            person.sender = 0;
            person.ask(&text).await
        };
        let searches = || repeat(RUN_FOR, async || ask(use_tool("memory_search", json!({"query": sentence()}))).await);

        let note = || json!({"person": "webhook:0", "text": sentence()});
        Rpc::connect(&stage).await.call_often("memory.save", entries, note).await;
        measure(&format!("{size} entries, searched by words"), &stage, searches()).await;

        stage.call("config.set", json!(["memory.embedding_model", "bench/e"])).await;
        // Each turn has some more of them embedded.
        while stage.count("memory_vectors") < entries {
            Person::new(&stage, WEBHOOK).await.talk(20, sentence).await;
        }
        measure(&format!("{size} entries, searched by words and meaning"), &stage, searches()).await;
        assert!(stage.count("transcript WHERE speaker = 'tool' AND text LIKE '%noted on%'") > 0, "nothing was found");
    }
}
