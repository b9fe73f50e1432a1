//! Commands, from the start of their process to its end.

use std::{
    fs,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    gateway,
    measure::{RUN_FOR, cases, measure, repeat},
    model::END,
    person::{Person, Way, conversations},
    stage::Stage,
    text::sentence,
};

pub async fn run() {
    cases("Command");
    let stage = Stage::open(200).await;
    conversations(&stage, Way::Rpc, 8, sentence).await;
    let mut person = Person::new(&stage, Way::Rpc).await;
    person.talk(50, sentence).await;
    let (chat, session) = (person.chat.to_string(), format!("terminal:{}", person.chat));

    let new_chat = || stage.new_chats(1).to_string();
    let ask = async |home: &Path| time(home, &["chat", "--chat", &new_chat(), &sentence()], "", END).await;
    measure("`chat TEXT`", &stage, repeat(RUN_FOR, async || ask(stage.home()).await)).await;
    let piped = async || {
        let lines: String = (0..10).map(|_| sentence() + "\n").collect();
        time(stage.home(), &["chat", "--chat", &new_chat()], &lines, END).await
    };
    measure("`chat` with ten lines piped in", &stage, repeat(RUN_FOR, piped)).await;
    let vacant = tempfile::tempdir().unwrap();
    fs::copy(stage.home().join("config.yaml"), vacant.path().join("config.yaml")).unwrap();
    measure("`chat TEXT` with no gateway running", &stage, repeat(RUN_FOR, async || ask(vacant.path()).await)).await;

    for (name, arguments, sign) in [
        ("`status`", &["status"][..], "runningTurns"),
        ("`sessions`, 100 rows", &["sessions"], "terminal:"),
        ("`sessions SESSION --json`, 50 turns", &["sessions", &session, "--json"], END),
        ("`chat /export`", &["chat", "--chat", &chat, "/export"], END),
        ("`trace`, 100 rows", &["trace"], "answered"),
    ] {
        measure(name, &stage, repeat(RUN_FOR / 2, async || time(stage.home(), arguments, "", sign).await)).await;
    }
}

/// The command must succeed, and print `sign`: once for each line of its input, if it has any.
async fn time(home: &Path, arguments: &[&str], input: &str, sign: &str) -> Duration {
    let (mut command, started) = (Command::from(gateway::command(home)), Instant::now());
    let mut child = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let (output, time) = (child.wait_with_output().await.unwrap(), started.elapsed());
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && printed.matches(sign).count() >= input.lines().count().max(1), "{printed}");
    time
}
