//! From a post to Feishu's messages, uploads and reactions.

use reqwest::{Method, RequestBuilder, multipart::Form};
use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    Feishu,
    api::with_json,
    card::{self, Handle},
    emoji, message_of,
    wire::{Data, Made, Outbound},
};
use crate::{
    channels::{
        Fault, FaultKind, Post, Text,
        shared::{Opus, file_part},
    },
    message::{Destination, Enclosure, File, Kind},
};

impl Feishu {
    pub(super) async fn post(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let (kind, content) = match (&post.enclosure, &post.text) {
            (Some(Enclosure::Reaction { message_id, emoji }), _) => {
                return self
                    .react(message_of(message_id), emoji)
                    .await
                    .map(|()| String::new())
                    .map_err(Fault::in_words);
            }
            (Some(Enclosure::File(file)), _) => self.upload(file).await.map_err(Fault::in_words)?,
            (Some(Enclosure::Buttons(buttons)), text) => ("interactive", card::finished(text, buttons, to)),
            _ if post.is_draft => return self.draft(to, post).await,
            (_, Text::Plain(text)) => ("text", json!({"text": text}).to_string()),
            (_, markup) => ("interactive", card::finished(markup, &[], to)),
        };
        self.message(to, post, kind, &content).await
    }

    async fn draft(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let card = Handle::create(&self.api, &post.text).await?;
        let send = async || self.message(to, post, "interactive", &card.content()).await.map(|id| card.id(&id));
        match send().await {
            // Nobody else repeats a draft, and without its id the card would stay open beside the reply.
            Err(fault) if fault.kind == FaultKind::Unanswered => send().await,
            sent => sent,
        }
    }

    async fn message(&self, to: &Destination, post: &Post, msg_type: &str, content: &str) -> Result<String, Fault> {
        let message = Outbound { receive_id: None, reply_in_thread: None, msg_type, content, uuid: &post.key };
        let reply = async |parent: &str| {
            let reply = Outbound { reply_in_thread: Some(to.thread_id.is_some()), ..message };
            let sent = self.api.send(Method::POST, &["im", "v1", "messages", parent, "reply"], &reply).await;
            sent.map(|Data { data: Made { id } }| id)
                .inspect(|_| to.thread_id.iter().for_each(|id| self.threads.put(id, ())))
        };
        // In a group a quote shows who is being answered; in a direct chat it is only clutter.
        let is_quoted = to.thread_id.is_some() || (to.is_group && post.is_first);
        if let Some(trigger) =
            post.reply_to.first().map(|id| message_of(id)).filter(|id| is_quoted && id.starts_with("om_"))
        {
            match reply(trigger).await {
                Err(fault) if fault.kind == FaultKind::Gone => {}
                sent => return sent,
            }
        }
        if let Some(root) = &to.thread_id {
            return reply(root).await;
        }
        let message = Outbound { receive_id: Some(&to.chat_id), ..message };
        let complete =
            |request: RequestBuilder| Ok(with_json(request.query(&[("receive_id_type", "chat_id")]), &message));
        self.api.call(Method::POST, &["im", "v1", "messages"], complete).await.map(|Data { data: Made { id } }| id)
    }

    async fn react(&self, message: &str, emoji: &str) -> Result<(), Fault> {
        let name = emoji::name(emoji).ok_or_else(|| FaultKind::Permanent.because(format!("Feishu has no {emoji}")))?;
        let reaction = json!({"reaction_type": {"emoji_type": name}});
        self.api
            .send::<IgnoredAny>(Method::POST, &["im", "v1", "messages", message, "reactions"], &reaction)
            .await
            .map(drop)
    }

    /// Returns the type and the content of the message that shows the file.
    async fn upload(&self, file: &File) -> Result<(&'static str, String), Fault> {
        let put = async |route: &str, field: &'static str, facts: &[(&'static str, &str)]| {
            let form = || facts.iter().fold(Form::new(), |form, (name, fact)| form.text(*name, fact.to_string()));
            let complete = |request: RequestBuilder| Ok(request.multipart(form().part(field, file_part(file)?)));
            let Data { data: Made { id } } = self.api.call(Method::POST, &["im", "v1", route], complete).await?;
            Ok::<_, Fault>(json!({format!("{field}_key"): id}).to_string())
        };
        let name = ("file_name", &*file.name);
        let (kind, content) = match file.kind {
            Kind::Image => ("image", put("images", "image", &[("image_type", "message")]).await),
            Kind::Video => ("media", put("files", "file", &[("file_type", "mp4"), name]).await),
            Kind::Voice => {
                let duration = Opus::read(&file.bytes).map_or(0, |sound| sound.length.as_millis()).to_string();
                let facts = [("file_type", "opus"), ("file_name", "voice.opus"), ("duration", &duration)];
                ("audio", put("files", "file", &facts).await)
            }
            _ => ("file", put("files", "file", &[("file_type", "stream"), name]).await),
        };
        match content {
            // Such as a GIF of over 2,000 pixels.
            Err(fault) if fault.kind == FaultKind::Permanent && kind != "file" => {
                Ok(("file", put("files", "file", &[("file_type", "stream"), name]).await?))
            }
            content => Ok((kind, content?)),
        }
    }
}
