//! The last step: whoever writes to the bot becomes its owner, once that is confirmed in the terminal.

use std::{pin::pin, time::Duration};

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Guide, Live, channel::Channel, draft::Draft, live::LOOK_EVERY};
use crate::{
    cli::{Client, owners::Entrance, print},
    config::Id,
    message::{Role, Sender, person},
    store::Pairings,
};

const PATIENCE: Duration = Duration::from_mins(15);
/// No more of the people who are let in already are asked about.
const MAX_OFFERED: usize = 5;
const POWERS: &str = "An owner can use files and the shell here.";

pub async fn set_up(guide: &Guide<'_>, live: &Live<'_>, channel: &Channel) -> anyhow::Result<()> {
    let entrance = &channel.entrance;
    match guide.flags.owner.as_ref().map(|Id(typed)| entrance.id_in(typed)) {
        Some(Ok(id)) => return add(guide, live, &person(&entrance.name, id)).await,
        Some(Err(why)) => guide.failed(why.context("--owner"))?,
        None => {}
    }
    if entrance.can_have_owners
        && guide.terminal.is_attended
        && !guide.flags.offline
        && find(guide, live, channel).await?
    {
        return Ok(());
    }
    if Draft::new(guide.setup).load()?.owners.iter().any(|owner| entrance.has(owner)) {
        return Ok(());
    }
    let guests = if entrance.pairs { "" } else { "Everyone who gets through is a guest. " };
    Ok(print(&format!("\n{guests}To become an owner: {}.\n", entrance.advice(guide.setup)))?)
}

async fn add(guide: &Guide<'_>, live: &Live<'_>, owner: &str) -> anyhow::Result<()> {
    let mut draft = Draft::new(guide.setup);
    draft.add("owners", owner.replace("${", "$${"))?;
    draft.load()?;
    draft.save()?.keep();
    print(&format!("{owner} is an owner.\n"))?;
    live.reload().await
}

/// Says whether the channel has an owner in the end.
async fn find(guide: &Guide<'_>, live: &Live<'_>, channel: &Channel) -> anyhow::Result<bool> {
    let (mut client, entrance) = (Client::of_running(guide.setup).await?, &channel.entrance);
    let owners: Vec<String> = client.call("access.owners", json!({})).await?;
    let prefix = person(&entrance.name, "");
    let is_here = |owner: &&String| owner.strip_prefix(&prefix).is_some_and(|id| entrance.check(id).is_ok());
    if let Some(owner) = owners.iter().find(is_here) {
        print(&format!("Its owner is {owner}.\n"))?;
        return Ok(true);
    }
    Ok(offer_known(guide, live, &mut client, channel).await?
        || entrance.pairs && wait(guide, &mut client, channel).await?)
}

/// Those who are let in already are sent no code, so they would be waited for in vain.
async fn offer_known(
    guide: &Guide<'_>,
    live: &Live<'_>,
    client: &mut Client,
    channel: &Channel,
) -> anyhow::Result<bool> {
    let entrance @ Entrance { name, .. } = &channel.entrance;
    let Pairings { paired, .. } = client.call("pairing.list", json!({})).await?;
    let paired: Vec<_> = paired.into_iter().map(|it| it.sender).filter(|sender| sender.channel == *name).collect();
    let listed = channel.allow_from.iter().map(|Id(id)| id);
    let listed = listed.filter(|id| entrance.check(id).is_ok() && paired.iter().all(|sender| sender.id != **id));
    let known: Vec<_> =
        paired.iter().map(|sender| (&sender.id, Some(&sender.name))).chain(listed.map(|id| (id, None))).collect();
    for &(id, paired_as) in known.iter().take(MAX_OFFERED) {
        let how = paired_as.map_or("is in allow_from".into(), |their_name| format!("has paired as {their_name:?}"));
        print(&format!("\nThe id {id:?} {how}, and so is sent no code. /whoami in the chat shows your id.\n"))?;
        if !confirm(guide, client, "Is that id yours?").await? {
            continue;
        } else if paired_as.is_some() {
            let change = json!({"channel": name, "senderId": id, "role": Role::Owner});
            client.call::<Value>("pairing.update", change).await?;
            print(&format!("{} is an owner.\n", person(name, id)))?;
        } else {
            add(guide, live, &person(name, id)).await?;
        }
        return Ok(true);
    }
    if known.len() > MAX_OFFERED && entrance.pairs {
        print(&format!("\nMore people are let in. If you are one of them: {}.\n", entrance.advice(guide.setup)))?;
    }
    Ok(false)
}

async fn confirm(guide: &Guide<'_>, client: &mut Client, question: &str) -> anyhow::Result<bool> {
    let text = format!("{POWERS} {question}");
    client.listen_during(pin!(guide.terminal.confirm(&text))).await
}

async fn wait(guide: &Guide<'_>, client: &mut Client, Channel { entrance, bot, .. }: &Channel) -> anyhow::Result<bool> {
    let bot = bot.as_deref().unwrap_or("the bot");
    print(&format!(
        "\nNow send {bot} a direct message, to become its owner. Waiting... (Ctrl-C leaves this for later)\n"
    ))?;
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        let Pairings { requests, .. } = client.call("pairing.list", json!({})).await?;
        let Some(request) = requests.iter().find(|it| it.sender.channel == entrance.name) else {
            sleep(LOOK_EVERY).await;
            continue;
        };
        // Anyone can take any name, so the code is what tells people apart.
        let Sender { id, name: their_name, .. } = &request.sender;
        print(&format!("\n{their_name:?}, with the id {id:?}, has written and was sent the code {}.\n", request.code))?;
        if confirm(guide, client, "Did you get that code?").await? {
            client.call::<Value>("pairing.approve", json!({"code": request.code, "owner": true})).await?;
            print(&format!("{} is an owner.\n", request.sender.person()))?;
            return Ok(true);
        }
        // It may have expired, or have been dealt with elsewhere.
        let _ = client.call::<Value>("pairing.reject", json!({"code": request.code})).await;
        print("They were not let in. If that was you, write again for a new code. Waiting...\n")?;
    }
    Ok(false)
}
