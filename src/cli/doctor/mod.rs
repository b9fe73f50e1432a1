//! `clawpost doctor`. A check is a function that looks at the `Patient`, changes nothing, and returns findings.

mod browser;
mod credentials;
mod files;
mod gateway;
mod programs;
mod reach;
mod risks;

use std::{fmt::Display, process::ExitCode};

use serde::Serialize;
use serde_json::Value;

use super::{Setup, print};
use crate::{
    config::{Config, Secret},
    media::Unreadable,
    message::{name_of, text::counted},
    store::Inspection,
};

type Check = fn(&Patient<'_>) -> Vec<Finding>;

/// Those that need sound settings and no network, each with the topic that it is shown under.
const CHECKS: &[(&str, Check)] = &[
    ("gateway", |patient| gateway::port(patient.setup, patient.config)),
    ("gateway", gateway::tls),
    ("programs", programs::ffmpeg),
    ("programs", programs::tesseract),
    ("programs", programs::voice),
    ("programs", programs::mcp),
    ("programs", programs::extensions),
    ("programs", browser::program),
    ("canvas", reach::canvas),
    ("security", browser::exposure),
    ("security", risks::sandbox),
    ("security", risks::public_port),
    ("security", risks::short_token),
    ("security", risks::no_owner),
    ("security", risks::open_channels),
    ("security", risks::generous_tools),
    ("security", risks::keys_in_the_clear),
    ("security", risks::root),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Call no provider and no platform
    #[arg(long)]
    offline: bool,
}

struct Patient<'a> {
    setup: &'a Setup,
    config: &'a Config,
    /// What the running gateway says of itself. Null if none does.
    status: &'a Value,
    has_paired_owner: bool,
    /// The languages that tesseract would read in.
    ocr: Result<String, Unreadable>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    /// Something optional is missing, or was not tried.
    Note,
    Warning,
    /// Something that is configured does not work.
    Error,
}

#[derive(Serialize)]
struct Finding {
    topic: &'static str,
    level: Level,
    text: String,
    fix: Option<String>,
}

impl Level {
    fn finding(self, text: impl Display, fix: impl Display) -> Finding {
        Finding { level: self, fix: Some(fix.to_string()), ..ok(text) }
    }
}

fn ok(text: impl Display) -> Finding {
    Finding { topic: "", level: Level::Ok, text: Secret::mask_all(&text.to_string()), fix: None }
}

pub async fn run(setup: &Setup, Arguments { offline }: Arguments, as_json: bool) -> anyhow::Result<ExitCode> {
    let findings = examine(setup, offline).await;
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let (errors, warnings) = (count(Level::Error), count(Level::Warning));
    print(&if as_json {
        format!("{:#}\n", serde_json::json!({"errors": errors, "warnings": warnings, "findings": findings}))
    } else {
        let lines: String = findings.iter().map(show).collect();
        format!("{lines}\n{}, {}\n", counted(errors, "error"), counted(warnings, "warning"))
    })?;
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Fails with the cause and its fix, if no gateway runs and none could listen.
pub fn ensure_port_is_free(setup: &Setup, config: &Config) -> anyhow::Result<()> {
    match gateway::port(setup, config).pop() {
        Some(Finding { text, fix: Some(fix), .. }) => anyhow::bail!("{text}; {fix}"),
        _ => Ok(()),
    }
}

async fn examine(setup: &Setup, offline: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut add = |topic, found: Vec<Finding>| findings.extend(found.into_iter().map(|it| Finding { topic, ..it }));
    let (config, running) = (gateway::load(setup), gateway::ask(setup).await);
    let database = setup.home.database_file();
    let inspection = database.exists().then(|| Inspection::of(&database));
    add("config", gateway::settings(setup, &config, &running));
    add("files", files::modes(setup, config.as_ref().ok()));
    add("files", files::space(setup));
    add("database", files::database(setup, inspection.as_ref()));
    add("gateway", gateway::health(setup, &running));
    if let Ok(config) = &config {
        let status = running.as_ref().and_then(|running| running.as_ref().ok()).map_or(&Value::Null, |it| &it.status);
        let has_paired_owner = matches!(inspection, Some(Ok(Inspection { has_paired_owner: true, .. })));
        let ocr = programs::ask_tesseract(&config.media.ocr_languages).await;
        let patient = Patient { setup, config, status, has_paired_owner, ocr };
        CHECKS.iter().for_each(|(topic, check)| add(topic, check(&patient)));
        add("tailscale", reach::tailscale(&patient).await);
        let (models, channels) =
            tokio::join!(credentials::models(&patient, offline), credentials::channels(&patient, offline));
        add("models", models);
        add("channels", channels);
    }
    findings
}

fn show(Finding { topic, level, text, fix }: &Finding) -> String {
    let fix = fix.as_ref().map(|fix| format!("{:19}fix: {fix}\n", "")).unwrap_or_default();
    format!("{:9}{topic:10}{text}\n{fix}", name_of(*level))
}
