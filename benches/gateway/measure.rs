//! Taking times, and printing them.

use std::time::{Duration, Instant};

use crate::{gateway::commands_cpu, stage::Stage};

/// How long a case goes on, unless it has a set amount of work.
pub const RUN_FOR: Duration = Duration::from_millis(1200);

pub async fn timed<T>(work: impl Future<Output = T>) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

/// Takes a step again and again for a while, and at least three times.
pub async fn repeat(time: Duration, mut step: impl AsyncFnMut() -> Duration) -> Vec<Duration> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed() < time || times.len() < 3 {
        times.push(step().await);
    }
    times
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// In milliseconds.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    ms(*times.select_nth_unstable(times.len() * percent / 100).1)
}

/// Times are in milliseconds.
pub struct Figures {
    pub rate: f64,
    /// For one turn: the gateway's, its parsers' and that of any command that the case ran.
    pub cpu: f64,
    pub mean: f64,
    pub median: f64,
    /// Only from a hundred turns or more.
    pub p99: Option<f64>,
    pub peak_mb: f64,
}

impl Figures {
    pub async fn of(stage: &Stage, turns: impl Future<Output = Vec<Duration>>) -> Self {
        let cpu = || stage.gateway.cpu() + commands_cpu();
        let (started, before) = (Instant::now(), cpu());
        let mut times = turns.await;
        let count = times.len() as f64;
        Self {
            rate: count / started.elapsed().as_secs_f64(),
            cpu: ms(cpu() - before) / count,
            mean: ms(times.iter().sum()) / count,
            median: percentile(&mut times, 50),
            p99: (times.len() >= 100).then(|| percentile(&mut times, 99)),
            peak_mb: stage.gateway.peak_mb(),
        }
    }
}

/// Begins a Markdown table, whose columns after the first hold numbers.
pub fn table(columns: &[&str]) {
    println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

/// Each number has about three digits, and one that is missing is a dash.
pub fn row<N: Into<Option<f64>>>(name: &str, numbers: impl IntoIterator<Item = N>) {
    let cell = |number: N| match number.into().filter(|number| number.is_finite()) {
        None => "–".into(),
        Some(number) if number >= 100.0 => format!("{number:.0}"),
        Some(number) if number >= 10.0 => format!("{number:.1}"),
        Some(number) => format!("{number:.2}"),
    };
    println!("| {name} | {} |", numbers.into_iter().map(cell).collect::<Vec<String>>().join(" | "));
}

/// Begins a table for the rows of [`measure`].
pub fn cases(title: &str) {
    table(&[title, "Per second", "CPU each, ms", "Median, ms", "p99, ms", "Peak, MB"]);
}

pub async fn measure(name: &str, stage: &Stage, turns: impl Future<Output = Vec<Duration>>) {
    let Figures { rate, cpu, median, p99, peak_mb, .. } = Figures::of(stage, turns).await;
    row(name, [Some(rate), Some(cpu), Some(median), p99, Some(peak_mb)]);
}
