//! The two sides of an adapter: a platform that agrees to everything, and an inbox that only collects.

use std::{cell::RefCell, time::Duration};

use async_trait::async_trait;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    sync::Notify,
};
use url::Url;

use crate::{
    channels::{Arrival, Fault, Inbox},
    message::{Destination, Quote},
    words::{Choice, Phrase},
};

/// It has the fields that any of the adapters wants for signing in and for the bot's name.
const ANSWER: &str = r#"{"ok":true,"code":0,"result":{"id":1,"username":"bot"},"user_id":"UBOT","displayName":"Ann",
    "tenant_access_token":"t","expire":7200,"bot":{"open_id":"ou_bot"},"channel":{"id":"D1"}}"#;

/// Returns its address.
pub async fn start() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let response = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{ANSWER}", ANSWER.len());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let response = response.clone();
            tokio::spawn(async move {
                socket.read_u8().await?;
                socket.write_all(response.as_bytes()).await?;
                socket.read_to_end(&mut Vec::new()).await
            });
        }
    });
    address
}

#[derive(Default)]
pub struct Collector {
    pub arrivals: RefCell<Vec<Arrival>>,
    pub connected: Notify,
}

#[async_trait(?Send)]
impl Inbox for Collector {
    async fn cursor(&self, _: Duration) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    async fn deliver(&self, arrivals: Vec<Arrival>, _: Option<String>) -> Result<usize, Fault> {
        let count = arrivals.len();
        self.arrivals.borrow_mut().extend(arrivals);
        Ok(count)
    }

    async fn note(&self, _: &str) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    async fn set_note(&self, _: &str, _: String) -> Result<(), Fault> {
        Ok(())
    }

    async fn quote(&self, _: &str, _: &str) -> Option<Quote> {
        Some(Quote { content: "earlier".into(), author: None })
    }

    async fn destination_of(&self, _: &str) -> Option<Destination> {
        Some(Destination { channel: String::new(), chat_id: "1".into(), thread_id: None, is_group: false })
    }

    async fn bounce(&self, _: &str, _: Fault) -> Result<(), Fault> {
        Ok(())
    }

    fn is_listed(&self, _: &str) -> bool {
        false
    }

    async fn webhook_url(&self, _: Option<&Url>) -> Url {
        std::future::pending().await
    }

    fn connected(&self) {
        self.connected.notify_one();
    }

    fn warn(&self, _: &str, _: &Fault) {}

    fn language(&self) -> Choice {
        Choice::En
    }

    fn commands(&self) -> Vec<(&'static str, Phrase)> {
        Vec::new()
    }
}
