//! Whole turns in which the model takes one step in a browser that is already running.

use serde_json::json;

use crate::{
    measure::{cases, measure},
    model::use_tool,
    person::{Person, Way},
    stage::Stage,
    text::sentence,
};

/// So many pages fit the model's window, and no turn waits for a summary.
const STEPS: usize = 30;

pub async fn run() {
    cases("Browser");
    let stage = Stage::open(1).await;
    let story = |n| format!("<h2>Part {n}</h2><p>{} <a href=#{n}>more</a></p>", sentence());
    let form = "<button onclick='count.value++'>Add</button> <output id=count>0</output> <input aria-label=Name>";
    let stories: String = (0..30).map(story).collect();
    let url = stage.publish(format!("<!doctype html><meta charset=utf-8>{form}{stories}").into());

    let mut person = Person::new(&stage, Way::Rpc).await;
    for (name, steps, action, reference, sign) in [
        ("Started for its first page", 1, "open", 0, "Part 29"),
        ("Warm `click`", STEPS, "click", 1, "but for these lines"),
        ("Warm `type`", STEPS, "type", 2, "+ [2 textbox"),
        ("Warm `read`", STEPS, "read", 0, "Part 29"),
        ("Warm `open`", STEPS, "open", 0, "Part 29"),
    ] {
        let step = || {
            let text = match action {
                "open" => url.clone(),
                "type" => sentence(),
                _ => String::new(),
            };
            use_tool("browser", json!({"action": action, "ref": reference, "text": text}))
        };
        let successes = || stage.count(&format!("transcript WHERE speaker = 'tool' AND text LIKE '%{sign}%'"));
        stage.call("sessions.reset", json!([format!("terminal:{}", person.chat)])).await;
        let before = successes();
        measure(name, &stage, person.talk(steps, step)).await;
        assert_eq!(successes() - before, steps, "a step failed; is Chromium installed?");
    }
}
