//! Posts, files and reactions.

use reqwest::{Method, multipart::Form};
use serde_json::json;

use super::{Mattermost, api::call, wire};
use crate::{
    channels::{
        Fault, FaultKind, Post,
        shared::{emoji, file_part},
    },
    message::{Destination, Enclosure, File},
};

impl Mattermost {
    pub(super) async fn post(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        let mut body = json!({
            "channel_id": to.chat_id,
            "root_id": to.thread_id.as_deref().unwrap_or_default(),
            "message": post.text.as_str(),
            "pending_post_id": post.key,
        });
        if !self.trusts_links {
            body["props"]["unsafe_links"] = "true".into();
        }
        match (&post.enclosure, &self.buttons) {
            (Some(Enclosure::Reaction { message_id, emoji }), _) => {
                return self.react(message_id, emoji).await.map_err(Fault::in_words);
            }
            (Some(Enclosure::File(file)), _) => {
                body["file_ids"] = json!([self.upload(to, file).await.map_err(Fault::in_words)?]);
            }
            (Some(Enclosure::Buttons(choices)), Some(buttons)) => {
                body["props"]["attachments"] = buttons.attachments(to, choices);
            }
            _ => {}
        }
        call(self.api.request(Method::POST, &["posts"]).json(&body)).await.map(|wire::Created { id }| id)
    }

    async fn upload(&self, to: &Destination, file: &File) -> Result<String, Fault> {
        let form = Form::new().text("channel_id", to.chat_id.clone());
        let request = self.api.request(Method::POST, &["files"]).multipart(form.part("files", file_part(file)?));
        call(request).await.map(|wire::Uploaded { file_infos: (file,) }| file.id).map_err(Fault::unseen)
    }

    async fn react(&self, post_id: &str, emoji: &str) -> Result<String, Fault> {
        let name = emoji::name_of(emoji).ok_or_else(|| FaultKind::Permanent.because("the emoji has no known name"))?;
        let reaction = json!({"user_id": self.api.user("me").await?.id, "post_id": post_id, "emoji_name": name});
        self.api.tell(Method::POST, &["reactions"], &reaction).await.map(|()| String::new())
    }
}
