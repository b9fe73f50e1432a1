//! Drives the release binary from outside, through each way in, and prints Markdown tables.
//!
//! `cargo bench -- NAME…` runs those families of cases, or those ways in, and `CLAWPOST_BIN` names another binary.
//! It reads CPU time and memory from `/proc`, so it needs Linux. The media and growth cases need LibreOffice and
//! poppler, the browser's Chromium, and the console's Playwright too; `tests/interop/run` installs them.
#![allow(clippy::unwrap_used)]

mod cases;
mod files;
mod gateway;
mod measure;
mod model;
mod person;
mod platforms;
mod rounds;
mod rpc;
mod seed;
mod stage;
mod stand_ins;
mod text;

use std::process::ExitCode;

use futures_util::future::LocalBoxFuture;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::cases::{api, browser, calls, cli, console, growth, hooks, isolation, media, memory, soak, store, ways};

type Run = fn() -> LocalBoxFuture<'static, ()>;

/// Those that share nothing with another.
const FAMILIES: &[(&str, Run)] = &[
    ("api", || Box::pin(api::run())),
    ("cli", || Box::pin(cli::run())),
    ("calls", || Box::pin(calls::run())),
    ("hooks", || Box::pin(hooks::run())),
    ("browser", || Box::pin(browser::run())),
    ("media", || Box::pin(media::run())),
    ("memory", || Box::pin(memory::run())),
    ("growth", || Box::pin(growth::run())),
    ("isolation", || Box::pin(isolation::run())),
];

#[actix::main]
async fn main() -> ExitCode {
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let families = FAMILIES.iter().map(|(name, _)| *name).chain(["store", "console", "soak", "ways"]);
    let known: Vec<_> = families.chain(ways::all().map(|(name, _)| name)).collect();
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("`{unknown}` is none of: {}", known.join(", "));
        return ExitCode::FAILURE;
    }
    let is_named = |family: &str| names.iter().any(|name| name == family);
    let is_wanted = |family: &str| names.is_empty() || is_named(family);

    // One case holds 5,000 sockets.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    #[expect(deprecated, reason = "the client needs a provider even though it makes no TLS connection")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    ways::run(|way| is_wanted("ways") || is_named(way)).await;
    for (_, run) in FAMILIES.iter().filter(|(name, _)| is_wanted(name)) {
        run().await;
    }
    if is_wanted("store") || is_wanted("console") {
        let mut stores = [seed::small_store().await, seed::large_store().await];
        if is_wanted("console") {
            console::run(&stores).await;
        }
        if is_wanted("store") {
            store::run(&mut stores).await;
        }
    }
    if is_named("soak") {
        soak::run().await;
    }
    ExitCode::SUCCESS
}
