//! Just enough HTTP for a stand-in to misbehave in any way that a real server can.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use serde_json::Value;

use super::PATIENCE;

/// A request that has yet to be answered. Dropping it closes the connection.
pub struct Exchange {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub raw: Vec<u8>,
    pub body: Value,
    socket: TcpStream,
}

pub fn serve(handle: impl Fn(Exchange) + Send + Sync + 'static) -> SocketAddr {
    let (listener, handle) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(handle));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || Exchange::read(socket).map(|exchange| handle(exchange)));
        }
    });
    address
}

/// The first line, the headers and the body of a request or a response.
fn read_message(socket: &TcpStream) -> Option<(String, HashMap<String, String>, Vec<u8>)> {
    let mut reader = BufReader::new(socket);
    let mut head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = head.next()?;
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: HashMap<_, _> = head.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some((first.split(' ').nth(1)?.into(), headers, body))
}

impl Exchange {
    fn read(socket: TcpStream) -> Option<Self> {
        socket.set_nodelay(true).unwrap();
        let (path, headers, raw) = read_message(&socket)?;
        Some(Self { path, headers, body: serde_json::from_slice(&raw).unwrap_or_default(), raw, socket })
    }

    /// The gateway may have hung up, which is its right.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.socket.write_all(bytes.as_ref());
    }

    /// `headers` is empty, or lines that each end in CRLF.
    pub fn begin(&mut self, status: u16, headers: &str) {
        self.write(format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n"));
    }

    pub fn answer(mut self, status: u16, headers: &str, body: impl ToString) {
        let body = body.to_string();
        self.begin(status, &format!("content-length: {}\r\n{headers}", body.len()));
        self.write(body);
    }

    pub fn is_abandoned(&self) -> bool {
        self.socket.set_nonblocking(true).unwrap();
        let peeked = self.socket.peek(&mut [0]);
        self.socket.set_nonblocking(false).unwrap();
        peeked.map_or_else(|error| error.kind() != std::io::ErrorKind::WouldBlock, |length| length == 0)
    }
}

pub fn request(address: SocketAddr, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> (u16, Value) {
    let (mut socket, body) = (TcpStream::connect(address).unwrap(), body.as_ref());
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!("{line} HTTP/1.1\r\nhost: {address}\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    // A refusal may come before the whole body has gone.
    let _ = socket.write_all(&[head.as_bytes(), body].concat());
    let (status, _, body) = read_message(&socket).expect("a response");
    (status.parse().unwrap(), serde_json::from_slice(&body).unwrap_or_default())
}
