//! What the gateway needs of its process and its machine, and would otherwise lack without a word.

use std::time::{Duration, Instant};

use anyhow::ensure;
use rustix::process::{Resource, Signal, getrlimit};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use crate::{actors::Pipeline, message, process::descriptors};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const JUMP: Duration = Duration::from_secs(60);
const RAISE: &str = "raise `ulimit -n`, or LimitNOFILE in the service";

fn most_descriptors() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

pub fn prepare(cores: usize) -> anyhow::Result<()> {
    // Each thread's runtime takes four. One that gets none panics, which would leave a gateway without its port.
    let (most, needed) = (most_descriptors(), 64 + 4 * cores as u64);
    ensure!(most >= needed, "this process may have {most} file descriptors, and needs at least {needed}; {RAISE}");
    // The handler stays. With it, a write past `ulimit -f` fails as on a full disk, instead of ending the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    Ok(())
}

pub async fn watch(pipeline: Pipeline) {
    tokio::join!(watch_descriptors(), watch_clock(pipeline));
}

/// Without descriptors the server stops accepting, and nobody can ask it why.
async fn watch_descriptors() {
    loop {
        sleep(LOOK_EVERY).await;
        if descriptors::are_used_up() {
            tracing::error!(
                "no file descriptor is left (the limit is {}), so no connection can be made or taken; {RAISE}",
                most_descriptors()
            );
            descriptors::wait_for_some().await;
            tracing::info!("file descriptors are free again");
        }
    }
}

async fn watch_clock(pipeline: Pipeline) {
    let start = Instant::now();
    let offset = || message::now() - message::millis(start.elapsed());
    let mut known = offset();
    loop {
        sleep(LOOK_EVERY).await;
        let last = std::mem::replace(&mut known, offset());
        let jump = Duration::from_secs((known.abs_diff(last) + 500) / 1000);
        if jump > JUMP {
            let way = if known > last { "forward, or the machine has slept," } else { "back" };
            tracing::warn!("the clock has jumped {way} by {}", humantime::format_duration(jump));
            pipeline.schedule();
        }
    }
}
