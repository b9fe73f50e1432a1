//! The settings, and the gateway that runs or would run on them.

use std::{
    io::ErrorKind,
    net::{SocketAddr, TcpListener},
    time::Duration,
};

use anyhow::Context;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Finding, Level, Patient, ok};
use crate::{
    channels,
    cli::{Client, Setup, shell},
    config::Config,
    net,
};

/// Reading the settings may take a slow `${cmd:…}`.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(45);

pub struct Report {
    pub status: Value,
    /// It can read the file as it is now, in its own environment.
    reads_file: bool,
}

/// `None` if no gateway runs on the home.
type Running = Option<anyhow::Result<Report>>;

pub fn load(setup: &Setup) -> anyhow::Result<Config> {
    let config = setup.config()?;
    channels::build(&config.channels)?;
    Ok(config)
}

pub async fn ask(setup: &Setup) -> Running {
    setup.home.running_gateway()?;
    let asking = async {
        let mut client = Client::of_running(setup).await?;
        let status = client.call("gateway.status", json!({})).await?;
        Ok(Report { status, reads_file: client.call::<Value>("config.plan", json!({})).await.is_ok() })
    };
    Some(timeout(ANSWER_TIMEOUT, asking).await.context("it did not answer").flatten())
}

pub fn settings(setup: &Setup, config: &anyhow::Result<Config>, running: &Running) -> Vec<Finding> {
    let file = setup.file();
    vec![match (config, running) {
        (Ok(config), _) if config.is_blank => {
            Level::Note.finding(format!("{} has no settings yet", file.display()), shell::command(setup, "init"))
        }
        (Ok(_), _) => ok(format!("{} is sound", file.display())),
        (Err(error), Some(Ok(Report { reads_file: true, .. }))) => Level::Warning.finding(
            format!(
                "the gateway can read its settings, but this shell cannot, so most checks were left out: {error:#}"
            ),
            "put the variables that only the gateway has in the home folder's .env",
        ),
        (Err(error), _) => Level::Error
            .finding(format!("{error:#}"), "mend that and run this again, since most checks need the settings"),
    }]
}

pub fn health(setup: &Setup, running: &Running) -> Vec<Finding> {
    let status = match running {
        None => return vec![Level::Note.finding("no gateway is running", shell::command(setup, "serve"))],
        Some(Err(error)) => {
            let fix = "give its token in CLAWPOST_TOKEN or its file with --config; if it hangs, restart it";
            return vec![Level::Error.finding(format!("the running gateway cannot be asked: {error:#}"), fix)];
        }
        Some(Ok(report)) => &report.status,
    };
    let (version, restart) = (status["version"].as_str().unwrap_or_default(), "restart the gateway");
    let mut findings = vec![match version {
        env!("CARGO_PKG_VERSION") => ok(format!("version {version} is running")),
        _ => Level::Warning
            .finding(format!("version {version} is running, and this is {}", env!("CARGO_PKG_VERSION")), restart),
    }];
    findings.extend(status["storeFault"].as_str().map(|fault| {
        Level::Error.finding(format!("it cannot write the database: {fault}"), "free some space, or mend the disk")
    }));
    findings.extend(status["config"]["error"].as_str().map(|error| {
        let fix = format!("mend that, and run `{}`", shell::command(setup, "config reload"));
        Level::Error.finding(format!("it keeps its old settings: {error}"), fix)
    }));
    let waiting = status["config"]["needsRestart"].as_array().into_iter().flatten().filter_map(Value::as_str);
    findings.extend(waiting.map(|what| Level::Warning.finding(format!("a change is not in force: {what}"), restart)));
    findings
}

pub fn port(setup: &Setup, config: &Config) -> Vec<Finding> {
    if let Some(address) = setup.home.running_gateway() {
        return vec![ok(format!("it listens on {}", address.socket))];
    }
    let address = SocketAddr::new(config.gateway.bind, config.gateway.port);
    let Err(error) = TcpListener::bind(address) else { return vec![ok(format!("{address} is free"))] };
    let fix = match error.kind() {
        ErrorKind::AddrInUse => &format!(
            "stop the program that has the port, or write `gateway: {{port: NUMBER}}` in {}",
            setup.file().display()
        ),
        ErrorKind::PermissionDenied => "use a gateway.port above 1023, with a reverse proxy in front",
        _ => "set gateway.bind to an address of this machine",
    };
    vec![Level::Error.finding(format!("cannot listen on {address}: {error}"), fix)]
}

pub fn tls(patient: &Patient<'_>) -> Vec<Finding> {
    Vec::from_iter(patient.config.gateway.tls.as_ref().map(|tls| match net::tls::server(&tls.cert, &tls.key) {
        Ok(_) => ok("the TLS certificate and its key match"),
        Err(error) => Level::Error.finding(
            format!("cannot use the files in gateway.tls: {error:#}"),
            format!("put the certificate in {} and its key in {}, as PEM", tls.cert.display(), tls.key.display()),
        ),
    }))
}
