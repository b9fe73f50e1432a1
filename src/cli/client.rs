//! A JSON-RPC client for the gateway that holds the home folder.

use std::{
    collections::VecDeque,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, bail};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

use super::Setup;
use crate::{channels::terminal::ChatEvent, http::rpc::RpcError};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The gateway pings twice in this time.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(70);

pub struct Client {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    last_id: u64,
    /// Events that came while a call was waiting for its answer.
    events: VecDeque<ChatEvent>,
}

impl Client {
    pub async fn of_running(setup: &Setup) -> anyhow::Result<Self> {
        let none =
            || format!("no gateway is running on {}; start one with `clawpost serve`", setup.home.path().display());
        Self::connect(setup, setup.home.running_gateway().with_context(none)?).await
    }

    pub async fn connect(setup: &Setup, mut address: SocketAddr) -> anyhow::Result<Self> {
        let token = match setup.source()?.gateway()?.auth.token {
            Some(token) => token,
            None => setup.home.token()?.context("there is no token here; pass the gateway's own --config FILE")?,
        };
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                IpAddr::from(Ipv4Addr::LOCALHOST)
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let connecting = tokio_tungstenite::connect_async_with_config(format!("ws://{address}/ws"), None, true);
        let unreachable = || format!("cannot reach the gateway at {address}");
        let (socket, _) =
            timeout(CALL_TIMEOUT, connecting).await.with_context(unreachable)?.with_context(unreachable)?;
        let mut client = Self { socket, last_id: 0, events: VecDeque::new() };
        client.call::<Value>("connect", json!({"token": token.expose()})).await?;
        Ok(client)
    }

    pub async fn call<T: DeserializeOwned>(&mut self, method: &str, params: Value) -> anyhow::Result<T> {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        let exchange = async {
            self.socket.send(Message::text(request.to_string())).await?;
            loop {
                let mut frame = self.read().await?;
                if frame.get("error").is_some() {
                    bail!(RpcError::deserialize(&frame["error"])?);
                } else if frame["id"] == self.last_id {
                    return Ok(serde_json::from_value(frame["result"].take())?);
                }
                self.events.extend(ChatEvent::deserialize(frame));
            }
        };
        timeout(CALL_TIMEOUT, exchange).await.context("the gateway did not answer")?
    }

    /// Dropping this future loses no event.
    pub async fn event(&mut self) -> anyhow::Result<ChatEvent> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            let frame = self.read().await?;
            self.events.extend(ChatEvent::deserialize(frame));
        }
    }

    /// Waits for `work`, answering pings and keeping events meanwhile.
    pub async fn listen_during<T>(&mut self, mut work: impl Future<Output = T> + Unpin) -> T {
        loop {
            tokio::select! {
                done = &mut work => return done,
                frame = self.read() => match frame {
                    Ok(frame) => self.events.extend(ChatEvent::deserialize(frame)),
                    Err(_) => return work.await,
                },
            }
        }
    }

    async fn read(&mut self) -> anyhow::Result<Value> {
        loop {
            match timeout(SILENCE_TIMEOUT, self.socket.next()).await.context("the gateway has gone silent")? {
                Some(Ok(Message::Text(text))) => return Ok(serde_json::Map::into(serde_json::from_str(&text)?)),
                Some(Ok(Message::Close(Some(frame)))) => bail!("the connection was closed: {}", frame.reason),
                Some(Ok(Message::Close(None)) | Err(_)) | None => bail!("the connection to the gateway was lost"),
                Some(Ok(_)) => {}
            }
        }
    }
}
