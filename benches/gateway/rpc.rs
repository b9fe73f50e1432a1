//! A JSON-RPC client that reads no more of a frame than it must.

use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream, connect_async_with_config,
    tungstenite::{Message, Utf8Bytes, protocol::WebSocketConfig},
};

use crate::stage::{SECRET, Stage};

pub struct Rpc(WebSocketStream<MaybeTlsStream<TcpStream>>);

#[derive(Deserialize)]
struct Frame<'a> {
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Value>,
    method: Option<&'a str>,
}

impl Rpc {
    pub async fn connect(stage: &Stage) -> Self {
        // The usual buffer would take 640 MB for 5,000 connections.
        let config = WebSocketConfig::default().read_buffer_size(16 << 10);
        let connecting = connect_async_with_config(format!("ws://{}/ws", stage.gateway.address), Some(config), true);
        let mut rpc = Self(connecting.await.unwrap().0);
        rpc.call("connect", json!({"token": SECRET})).await;
        rpc
    }

    pub async fn send(&mut self, method: &str, params: Value) {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.0.send(Message::text(call.to_string())).await.unwrap();
    }

    pub async fn next(&mut self) -> Utf8Bytes {
        loop {
            if let Message::Text(text) = self.0.next().await.expect("an open connection").unwrap() {
                return text;
            }
        }
    }

    /// The JSON of the next answer, which must not be an error.
    async fn result(&mut self) -> String {
        loop {
            let text = self.next().await;
            let Frame { result, error, method } = serde_json::from_str(&text).unwrap();
            assert_eq!(error, None);
            if method.is_none() {
                return result.map_or("null", RawValue::get).into();
            }
        }
    }

    pub async fn call(&mut self, method: &str, params: Value) -> String {
        self.send(method, params).await;
        self.result().await
    }

    /// Makes `count` calls, up to 500 at a time.
    pub async fn call_often(&mut self, method: &str, count: usize, params: impl Fn() -> Value) {
        for done in (0..count).step_by(500) {
            let batch = 0..(count - done).min(500);
            for _ in batch.clone() {
                self.send(method, params()).await;
            }
            for _ in batch {
                self.result().await;
            }
        }
    }
}
