use anyhow::Context;
use clap::Subcommand;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Client, report};
use crate::{
    message::{self, Sender, name_of},
    store::{Paired, Pairings},
};

#[derive(Subcommand)]
pub enum Command {
    /// Show the open requests and the people who have paired
    List,
    /// Let in the person who was given CODE
    Approve {
        code: String,
        /// Make them an owner rather than a member
        #[arg(long)]
        owner: bool,
    },
    /// Undo a pairing
    Revoke {
        /// As `pairing list` shows it, such as telegram:12345
        #[arg(value_name = "CHANNEL:ID")]
        person: String,
    },
}

pub async fn run(client: &mut Client, command: Command, as_json: bool) -> anyhow::Result<()> {
    let (result, words) = match command {
        Command::List => {
            let all: Value = client.call("pairing.list", json!({})).await?;
            let words = list(Pairings::deserialize(&all)?);
            (all, words)
        }
        Command::Approve { code, owner } => {
            let paired: Value = client.call("pairing.approve", json!({"code": code, "owner": owner})).await?;
            let Paired { sender, role } = Paired::deserialize(&paired)?;
            (paired, format!("Paired {} as {}.\n", describe(&sender), name_of(role)))
        }
        Command::Revoke { person } => {
            let (channel, id) = person.split_once(':').context("expected CHANNEL:ID, such as telegram:12345")?;
            let done = client.call("pairing.revoke", json!({"channel": channel, "senderId": id})).await?;
            (done, format!("{person} is no longer paired.\n"))
        }
    };
    Ok(report(as_json, &result, || words)?)
}

fn list(Pairings { requests, paired }: Pairings) -> String {
    let requests = requests.iter().map(|request| {
        let minutes = (request.expires_at - message::now()) / 60_000;
        format!("  {}  {}, expires in {minutes} min\n", request.code, describe(&request.sender))
    });
    let paired = paired.iter().map(|person| format!("  {:8}  {}\n", name_of(person.role), describe(&person.sender)));
    let section = |title: &str, rows: String| format!("{title}:\n{}", if rows.is_empty() { "  none\n" } else { &rows });
    section("Requests", requests.collect()) + &section("Paired", paired.collect())
}

fn describe(sender: &Sender) -> String {
    format!("{} ({})", sender.person(), sender.name)
}
