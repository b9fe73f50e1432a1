//! The console's pages in Chromium.

use std::time::Duration;

use tokio::process::Command;

use crate::{
    measure::{percentile, row, table},
    stage::{SECRET, Stage},
};

pub async fn run([small, large]: &[Stage; 2]) {
    table(&["Console", "Median, ms"]);
    row("`overview` with 10 sessions", [median(small, "overview").await]);
    for page in ["overview", "sessions", "messages", "usage"] {
        row(&format!("`{page}` with 100,000 sessions"), [median(large, page).await]);
    }
}

async fn median(stage: &Stage, page: &str) -> f64 {
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/timing.mjs"));
    let output = node.args([&format!("http://{}/#/{page}", stage.gateway.address), SECRET]).output().await.unwrap();
    assert!(output.status.success(), "run tests/interop/run first: {}", String::from_utf8_lossy(&output.stderr));
    let time = |line: &str| Duration::from_secs_f64(line.parse::<f64>().unwrap() / 1000.0);
    percentile(&mut String::from_utf8(output.stdout).unwrap().lines().map(time).collect::<Vec<_>>(), 50)
}
