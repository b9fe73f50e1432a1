//! The pipeline, with a channel's thread held up at a chosen moment.

use actix::Arbiter;
use async_trait::async_trait;
use tokio::sync::mpsc;

use super::*;
use crate::{
    channels::{Capabilities, Change, Fault, Post, Streaming, Text},
    config::{Env, Home, Source},
    store::{Outgoing, Purpose},
};

struct Chat(mpsc::UnboundedSender<String>);

#[async_trait(?Send)]
impl Adapter for Chat {
    fn capabilities(&self) -> Capabilities {
        Capabilities::of_program(Streaming::Edits, None)
    }

    async fn send(&self, _: &Destination, post: &Post) -> Result<String, Fault> {
        self.0.send(format!("send {}", post.text.as_str())).unwrap();
        Ok("1".into())
    }

    async fn edit(&self, _: &Destination, _: &str, text: &Text) -> Result<(), Fault> {
        self.0.send(format!("edit {}", text.as_str())).unwrap();
        Ok(())
    }
}

#[test]
fn a_reply_does_not_overtake_its_draft_while_the_channel_starts() {
    let folder = tempfile::tempdir().unwrap();
    let (home, yaml) = (Home::new(folder.path()), "channels: {chat: {type: webhook}}");
    let config = Arc::new(Source::parse(yaml, "config.yaml".as_ref(), &home, Env::default()).unwrap().load().unwrap());
    actix::System::new().block_on(async {
        let (store, (chat, mut calls)) = (Store::open(&home.database().unwrap()).unwrap(), mpsc::unbounded_channel());
        let reach = Reach::new("http://127.0.0.1".parse().unwrap(), &config.gateway).into();
        let (arbiter, (hold, held)) = (Arbiter::new(), std::sync::mpsc::channel::<()>());
        arbiter.spawn_fn(move || _ = held.recv());
        let pipeline =
            Pipeline::start(config, store.clone(), reach, vec![Arc::new(Chat(chat))], vec![arbiter.handle()]);

        let to = Destination { channel: "chat".into(), chat_id: "1".into(), thread_id: None, is_group: false };
        let change = Change::Append("The".into());
        let draft = channel::Revise { to: to.clone().into(), turn: 1, reply_to: "m".into(), change };
        pipeline.services().channels["chat"].tell(draft);
        store.enqueue(to.clone(), Outgoing::of_turn(1, Purpose::Reply, "The end.".into(), Vec::new())).await.unwrap();
        drop(hold);

        assert_eq!([calls.recv().await.unwrap(), calls.recv().await.unwrap()], ["send The", "edit The end."]);
        arbiter.stop();
    });
}
