//! A caller of the HTTP API. It speaks HTTP/1.0, so that each body ends with its connection.

use base64::prelude::{BASE64_STANDARD, Engine};
pub(crate) use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::{Broker, eventually, in_time};

#[derive(Clone)]
pub(crate) struct Api {
    address: String,
    headers: Vec<(&'static str, String)>,
}

impl Broker {
    /// As `guest`.
    pub(crate) fn api(&self) -> Api {
        let address = self.address("http://").to_owned();
        Api { headers: vec![("host", address.clone())], address }.as_user("guest", "guest")
    }
}

/// Its body has yet to be read.
pub(crate) struct Response {
    pub(crate) status: u16,
    head: Vec<String>,
    body: BufReader<TcpStream>,
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) async fn text(mut self) -> String {
        let mut body = Vec::new();
        in_time(self.body.read_to_end(&mut body)).await.unwrap();
        String::from_utf8_lossy(&body).into()
    }

    /// Null if there is no body.
    pub(crate) async fn json(self) -> Json {
        let text = self.text().await;
        if text.is_empty() { Json::Null } else { serde_json::from_str(&text).expect(&text) }
    }

    /// The next line that is not empty, or `None` at the end.
    pub(crate) async fn next_line(&mut self) -> Option<Json> {
        let mut line = String::new();
        in_time(async {
            while line.trim().is_empty() && self.body.read_line(&mut line).await.unwrap() > 0 {}
        })
        .await;
        (!line.trim().is_empty()).then(|| serde_json::from_str(&line).unwrap())
    }
}

impl Api {
    pub(crate) fn with(&self, header: &'static str, value: &str) -> Self {
        let mut api = self.without(header);
        api.headers.push((header, value.to_owned()));
        api
    }

    pub(crate) fn without(&self, header: &str) -> Self {
        let mut api = self.clone();
        api.headers.retain(|(name, _)| *name != header);
        api
    }

    pub(crate) fn as_user(&self, user: &str, password: &str) -> Self {
        self.with("authorization", &format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    /// A `path` that does not start with a slash is under `/api/`.
    pub(crate) async fn send(&self, method: &str, path: &str, body: &[u8]) -> Response {
        let root = if path.starts_with('/') { "" } else { "/api/" };
        let mut head = format!("{method} {root}{path} HTTP/1.0\r\ncontent-length: {}\r\n", body.len());
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        let mut socket = TcpStream::connect(&self.address).await.unwrap();
        in_time(socket.write_all(&[head.as_bytes(), b"\r\n", body].concat())).await.unwrap();

        let (mut lines, mut head) = (BufReader::new(socket).lines(), Vec::new());
        while let Some(line) = in_time(lines.next_line()).await.unwrap().filter(|line| !line.is_empty()) {
            head.push(line);
        }
        let status = head.first().unwrap_or_else(|| panic!("no answer to {method} {path}"))[9..12].parse();
        Response { status: status.unwrap(), head, body: lines.into_inner() }
    }

    /// A null stands for no body.
    pub(crate) async fn request(&self, method: &str, path: &str, body: Json) -> Response {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.send(method, path, body.as_bytes()).await
    }

    pub(crate) async fn status(&self, method: &str, path: &str) -> u16 {
        self.send(method, path, b"").await.status
    }

    /// Expects success.
    pub(crate) async fn call(&self, method: &str, path: &str, body: Json) -> Json {
        let response = self.request(method, path, body).await;
        let (status, body) = (response.status, response.json().await);
        assert!((200..300).contains(&status), "{method} {path}: {status} {body}");
        body
    }

    /// Expects `status`, with a reason that contains `reason`.
    pub(crate) async fn refuses(&self, method: &str, path: &str, body: Json, (status, reason): (u16, &str)) {
        let response = self.request(method, path, body).await;
        let (found, body) = (response.status, response.json().await);
        let has_reason = body["reason"].as_str().is_some_and(|text| text.contains(reason));
        assert!(found == status && has_reason, "{method} {path}: {found} {body}, not {status} {reason}");
    }

    pub(crate) async fn get(&self, path: &str) -> Json {
        self.call("GET", path, Json::Null).await
    }

    pub(crate) async fn put(&self, path: &str, body: Json) {
        self.call("PUT", path, body).await;
    }

    pub(crate) async fn post(&self, path: &str, body: Json) -> Json {
        self.call("POST", path, body).await
    }

    pub(crate) async fn delete(&self, path: &str) {
        self.call("DELETE", path, Json::Null).await;
    }

    /// One field of each item of a list.
    pub(crate) async fn column(&self, path: &str, field: &str) -> Json {
        self.get(path).await.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    }

    /// Waits until the answer has `value` at a pointer such as `/message_stats/ack`.
    pub(crate) async fn await_value(&self, path: &str, pointer: &str, value: impl Into<Json>) {
        let value = value.into();
        eventually(async || self.get(path).await.pointer(pointer) == Some(&value)).await;
    }
}
