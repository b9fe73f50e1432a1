//! Messages, files, polls, buttons, reactions and typing.

use std::time::Duration;

use reqwest::{Method, multipart::Form};
use tokio::time::timeout;

use super::{
    DIRECT, Zulip,
    api::{call, reclass},
    widgets, wire,
};
use crate::{
    channels::{
        Fault, FaultKind, Post,
        shared::{emoji, file_part},
    },
    message::{Button, Destination, Enclosure, File, SessionKey, text::one_line},
};

/// For what follows a call that has succeeded, which must not make it look unanswered.
const AFTERCARE: Duration = Duration::from_secs(2);
const QUESTION_LIFETIME: Duration = Duration::from_hours(1);
const MAX_NAME_CHARS: usize = 200;

/// The parameters that name a chat. `channel` is the name of the one for a channel's id.
fn address(to: &Destination, channel: &'static str) -> Vec<(&'static str, String)> {
    let topic = || to.thread_id.as_deref().unwrap_or("(no topic)").into();
    match to.chat_id.strip_prefix(DIRECT) {
        Some(people) => vec![("type", "direct".into()), ("to", format!("[{}]", people.replace('-', ",")))],
        None => vec![("type", "stream".into()), (channel, to.chat_id.clone()), ("topic", topic())],
    }
}

impl Zulip {
    pub(super) async fn post(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        // Files and reactions have rules of their own, so words may still get through.
        let in_words = |fault| reclass(fault, FaultKind::BadEnclosure);
        let content = match &post.enclosure {
            Some(Enclosure::Reaction { message_id, emoji }) => {
                return self.react(message_id, emoji).await.map_err(in_words);
            }
            Some(Enclosure::File(file)) => {
                format!("{}\n\n{}", self.upload(file).await.map_err(in_words)?, post.text.as_str())
            }
            Some(Enclosure::Poll(poll)) => widgets::poll(poll),
            Some(Enclosure::Buttons(buttons)) => {
                let id = self.ask(to, post).await?;
                return self.offer(to, buttons).await.map(|_| id).map_err(in_words);
            }
            // Its buttons were refused, and a list is to follow.
            _ if let Some(id) = self.questions.get(&post.key) => return Ok(id),
            _ => post.text.as_str().into(),
        };
        self.say(to, vec![("content", content)]).await
    }

    /// Buttons hide their message, so the words above them are one of their own, which a retry does not repeat.
    async fn ask(&self, to: &Destination, post: &Post) -> Result<String, Fault> {
        if let Some(id) = self.questions.get(&post.key) {
            return Ok(id);
        }
        let id = self.say(to, vec![("content", post.text.as_str().into())]).await?;
        self.questions.put_for(&post.key, id.clone(), QUESTION_LIFETIME);
        Ok(id)
    }

    async fn offer(&self, to: &Destination, buttons: &[Button]) -> Result<String, Fault> {
        // In a channel the app itself begins the answer with a mention.
        let needs_mention = to.is_group && to.chat_id.starts_with(DIRECT);
        let bot = if needs_mention { Some(self.api.me().await.map_err(Fault::unseen)?) } else { None };
        let call = bot.map(|bot| format!("@**{}|{}** ", bot.full_name, bot.user_id));
        let (list, form) = widgets::form(buttons, &call.unwrap_or_default());
        self.say(to, vec![("content", list), ("widget_content", form.to_string())]).await
    }

    async fn say(&self, to: &Destination, what: Vec<(&'static str, String)>) -> Result<String, Fault> {
        let params = [address(to, "to"), what].concat();
        let wire::Head { id, .. } = call(self.api.request(Method::POST, &["messages"]).form(&params)).await?;
        Ok(id.to_string())
    }

    /// Returns the link that shares it.
    async fn upload(&self, file: &File) -> Result<String, Fault> {
        let form = Form::new().part("filename", file_part(file)?);
        let request = self.api.request(Method::POST, &["user_uploads"]).multipart(form);
        let wire::Uploaded { uri, url } = call(request).await.map_err(Fault::unseen)?;
        let url = url.or(uri).ok_or_else(|| FaultKind::Permanent.because("the upload was given no address"))?;
        // Zulip has no escapes, and the name must not end the link or mention anyone.
        let name = one_line(&file.name, MAX_NAME_CHARS).replace(['[', ']', '`', '*'], "_");
        Ok(format!("[{name}]({url})"))
    }

    async fn react(&self, message_id: &str, emoji: &str) -> Result<String, Fault> {
        let name = emoji::name_of(emoji).ok_or_else(|| FaultKind::Permanent.because("the emoji has no known name"))?;
        // Some names mean another emoji here. With the code beside it, such a name is refused.
        let code: Vec<_> = emoji::bare(emoji).chars().map(|c| format!("{:04x}", u32::from(c))).collect();
        let params = [("emoji_name", name), ("emoji_code", &code.join("-")), ("reaction_type", "unicode_emoji")];
        match self.api.tell(Method::POST, &["messages", message_id, "reactions"], &params).await {
            Err(fault) if !fault.detail.contains("REACTION_ALREADY_EXISTS") => Err(fault),
            _ => Ok(String::new()),
        }
    }

    pub(super) async fn show_typing(&self, to: &Destination, is_typing: bool) -> Result<(), Fault> {
        self.typing.put(SessionKey::of(to).as_str(), is_typing);
        let mut params = address(to, "stream_id");
        params.push(("op", if is_typing { "start" } else { "stop" }.into()));
        let params: Vec<_> = params.iter().map(|(name, value)| (*name, value.as_str())).collect();
        self.api.tell(Method::POST, &["typing"], &params).await
    }

    /// A message does not end it, as it does elsewhere.
    pub(super) async fn stop_typing(&self, to: &Destination) {
        if self.typing.get(SessionKey::of(to).as_str()) == Some(true) {
            let _ = timeout(AFTERCARE, self.show_typing(to, false)).await;
        }
    }
}
