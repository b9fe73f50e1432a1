use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Call, Platform, Site};
use crate::{stage::Stage, stand_ins::LongPoll};

#[derive(Default)]
pub struct StandIn {
    updates: LongPoll,
}

#[async_trait(?Send)]
impl Platform for StandIn {
    async fn open(&self, site: &Site) -> Value {
        json!({"token": "1:x", "api_root": site.root})
    }

    async fn say(&self, _: &Stage, chat: usize, id: u64, text: &str) {
        let (from, chat) = (json!({"id": chat}), json!({"id": chat, "type": "private"}));
        let message = json!({"message_id": id, "date": 0, "from": from, "chat": chat, "text": text});
        self.updates.post(json!({"update_id": id, "message": message}));
    }

    async fn answer(&self, call: &Call<'_>) -> Value {
        match call.path {
            [.., "getUpdates"] => {
                let wait = Duration::from_secs(call.params["timeout"].as_u64().unwrap());
                json!({"ok": true, "result": self.updates.take(wait).await})
            }
            [.., "getMe"] => json!({"ok": true, "result": {"id": 1, "username": "bot"}}),
            [.., "sendMessage" | "editMessageText"] => {
                call.stand_ins.show(&call.params["chat_id"], &call.params["text"]);
                json!({"ok": true, "result": {"message_id": 1}})
            }
            _ => json!({"ok": true, "result": true}),
        }
    }
}
