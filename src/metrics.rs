//! The counters and histograms that `/metrics` shows. What can be read off at the time of asking is added there.

use std::sync::LazyLock;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub type Labels = [(&'static str, String); 2];

pub struct Metrics {
    pub outcomes: Family<Labels, Counter>,
    pub deliveries: Family<Labels, Counter>,
    pub tokens: Family<Labels, Counter>,
    pub lane_wait: Histogram,
    pub run: Histogram,
    pub delivery: Histogram,
}

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    let seconds = || Histogram::new(exponential_buckets(0.001, 3.0, 13));
    Metrics {
        outcomes: Family::default(),
        deliveries: Family::default(),
        tokens: Family::default(),
        lane_wait: seconds(),
        run: seconds(),
        delivery: seconds(),
    }
});

pub fn registry() -> Registry {
    let mut registry = Registry::with_prefix("clawpost");
    registry.register("messages", "Messages by channel and outcome", METRICS.outcomes.clone());
    registry.register("deliveries", "Outbox entries by channel and final state", METRICS.deliveries.clone());
    registry.register("tokens", "Tokens by provider and direction", METRICS.tokens.clone());
    registry.register("lane_wait_seconds", "From a turn's arrival to the start of its run", METRICS.lane_wait.clone());
    registry.register("run_seconds", "From the start of a chat's run to its end", METRICS.run.clone());
    registry.register("delivery_seconds", "From an outbox entry's commit to its final state", METRICS.delivery.clone());
    registry
}
