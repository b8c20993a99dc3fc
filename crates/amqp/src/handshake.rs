//! From the protocol header to `connection.open-ok`. Until then a peer gets one small buffer, whatever it claims.

use std::sync::LazyLock;
use std::task::Poll;
use std::time::Duration;

use bytes::BytesMut;
use leveret_amqp_codec::{
    FRAME_MIN_SIZE, FRAME_OVERHEAD, Frame, FrameKind, Method, PROTOCOL_HEADER, ReplyCode,
};
use leveret_broker::{Broker, Origin, RABBITMQ_VERSION, Session, User};
use leveret_fields::{TableBuf, Value};
use leveret_net::{Endpoints, Stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Settings;
use crate::fault::Fault;
use crate::sasl::Offer;

const HANDSHAKE_FRAME_MAX: usize = 8192;
/// How long a refused client has to read why.
const LINGER: Duration = Duration::from_secs(1);

/// Clients change their behaviour on `product` and `version`, so these state the level of compatibility.
static SERVER_PROPERTIES: LazyLock<TableBuf> = LazyLock::new(|| {
    let capabilities = [
        "publisher_confirms",
        "exchange_exchange_bindings",
        "basic.nack",
        "consumer_cancel_notify",
        "connection.blocked",
        "consumer_priorities",
        "authentication_failure_close",
        "per_consumer_qos",
        "direct_reply_to",
    ];
    let capabilities: TableBuf = capabilities.into_iter().map(|name| (name, Value::Bool(true))).collect();
    let leveret = concat!("Leveret ", env!("CARGO_PKG_VERSION"));
    TableBuf::new()
        .with("capabilities", Value::Table(capabilities.as_table()))
        .with("information", Value::Text(format!("{leveret}, compatible with RabbitMQ").as_bytes()))
        .with("platform", Value::Text(leveret.as_bytes()))
        .with("product", Value::Text(b"RabbitMQ"))
        .with("version", Value::Text(RABBITMQ_VERSION.as_bytes()))
});

/// What was agreed.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) channel_max: u16,
    pub(crate) frame_max: usize,
    pub(crate) heartbeat: Option<Duration>,
    pub(crate) wants_cancels: bool,
    pub(crate) wants_blocked: bool,
}

pub(crate) struct Opened {
    pub(crate) session: Session,
    pub(crate) terms: Terms,
    /// What the client has sent beyond the handshake.
    pub(crate) input: BytesMut,
}

pub(crate) enum Failure {
    Gone,
    Refused(String),
}

impl From<std::io::Error> for Failure {
    fn from(_: std::io::Error) -> Self {
        Self::Gone
    }
}

struct Wire<'a> {
    stream: &'a mut Stream,
    input: BytesMut,
}

impl Wire<'_> {
    async fn fill(&mut self) -> Result<(), Failure> {
        self.input.reserve(512);
        if self.stream.read_buf(&mut self.input).await? == 0 { Err(Failure::Gone) } else { Ok(()) }
    }

    async fn send(&mut self, method: Method<'_>) -> Result<(), Failure> {
        let mut out = BytesMut::new();
        method.encode(0, &mut out);
        self.stream.write_all(&out).await?;
        Ok(self.stream.flush().await?)
    }

    /// The payload of the next method frame.
    async fn receive(&mut self) -> Result<BytesMut, Failure> {
        loop {
            match Frame::parse(&self.input, HANDSHAKE_FRAME_MAX) {
                Ok(None) => self.fill().await?,
                Ok(Some(frame @ Frame { kind: FrameKind::Heartbeat, .. })) => {
                    drop(self.input.split_to(frame.wire_len()))
                }
                Ok(Some(frame @ Frame { kind: FrameKind::Method, channel: 0, .. })) => {
                    let mut payload = self.input.split_to(frame.wire_len()).split_off(FRAME_OVERHEAD - 1);
                    payload.truncate(payload.len() - 1);
                    return Ok(payload);
                }
                Ok(Some(_)) => {
                    return Err(self
                        .refuse(Fault::new(ReplyCode::UnexpectedFrame, "the connection is not open"))
                        .await);
                }
                Err(error) => return Err(self.refuse(error.into()).await),
            }
        }
    }

    /// Answers a payload that is not the `expected` method.
    async fn unexpected(&mut self, payload: &[u8], expected: &str) -> Failure {
        match Method::decode(payload) {
            Ok(Method::ConnectionClose { .. }) => {
                self.send(Method::ConnectionCloseOk).await.err().unwrap_or(Failure::Gone)
            }
            Ok(method) => {
                self.refuse(
                    Fault::new(ReplyCode::CommandInvalid, format!("expected '{expected}'"))
                        .caused_by(method.id()),
                )
                .await
            }
            Err(error) => self.refuse(error.into()).await,
        }
    }

    async fn refuse(&mut self, fault: Fault) -> Failure {
        let mut out = BytesMut::new();
        fault.encode(0, &mut out);
        self.say_last(&out).await;
        Failure::Refused(fault.text)
    }

    /// Closing with unread input would reset the connection, and the client might never read `words`.
    async fn say_last(&mut self, words: &[u8]) {
        let _ = tokio::time::timeout(LINGER, async {
            self.stream.write_all(words).await?;
            self.stream.shutdown().await?;
            tokio::io::copy(self.stream, &mut tokio::io::sink()).await
        })
        .await;
    }
}

pub(crate) async fn run(
    stream: &mut Stream,
    endpoints: &Endpoints,
    broker: &Broker,
    settings: &Settings,
) -> Result<Opened, Failure> {
    let mut wire = Wire { stream, input: BytesMut::new() };
    while wire.input.len() < PROTOCOL_HEADER.len() {
        wire.fill().await?;
    }
    let header = wire.input.split_to(PROTOCOL_HEADER.len());
    // Old releases of py-amqp state 0-9-1 in the second way, and RabbitMQ takes it.
    if header != PROTOCOL_HEADER[..] && header != b"AMQP\x01\x01\x00\x09"[..] {
        wire.say_last(&PROTOCOL_HEADER).await;
        return Err(Failure::Refused(format!(
            "it began with \"{}\", not with AMQP 0-9-1's header",
            header.escape_ascii()
        )));
    }
    let (user, mut origin) = log_in(&mut wire, endpoints, broker, settings).await?;
    let terms = tune(&mut wire, &mut origin, settings).await?;

    let payload = wire.receive().await?;
    let Ok(open @ Method::ConnectionOpen { virtual_host }) = Method::decode(&payload) else {
        return Err(wire.unexpected(&payload, "connection.open").await);
    };
    let waker = std::future::poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    match broker.open_session(&user, &String::from_utf8_lossy(virtual_host), origin, waker) {
        Ok(session) => {
            wire.send(Method::ConnectionOpenOk).await?;
            Ok(Opened { session, terms, input: wire.input[..].into() })
        }
        Err(error) => Err(wire.refuse(Fault::from(error).caused_by(open.id())).await),
    }
}

async fn log_in(
    wire: &mut Wire<'_>,
    endpoints: &Endpoints,
    broker: &Broker,
    settings: &Settings,
) -> Result<(User, Origin), Failure> {
    let offer = Offer::new(&settings.mechanisms, endpoints);
    let properties =
        SERVER_PROPERTIES.clone().with("cluster_name", Value::Text(broker.cluster_name().as_bytes()));
    wire.send(Method::ConnectionStart {
        version_major: 0,
        version_minor: 9,
        server_properties: properties.as_table(),
        mechanisms: offer.names().as_bytes(),
        locales: b"en_US",
    })
    .await?;
    let payload = wire.receive().await?;
    let Ok(Method::ConnectionStartOk { client_properties, mechanism, response, .. }) =
        Method::decode(&payload)
    else {
        return Err(wire.unexpected(&payload, "connection.start-ok").await);
    };
    let login = match offer.credentials(mechanism, response) {
        Ok((mechanism, credentials)) => {
            let user = credentials.log_in(broker, endpoints.peer.ip()).await;
            // The broker has logged why.
            user.map(|user| (user, mechanism)).map_err(|_| Failure::Gone)
        }
        Err(reason) => Err(Failure::Refused(reason.to_owned())),
    };
    if login.is_err() {
        let mechanism = String::from_utf8_lossy(mechanism);
        let text = format!(
            "Login was refused using authentication mechanism {mechanism}. For details see the broker logfile."
        );
        wire.refuse(Fault::new(ReplyCode::AccessRefused, text)).await;
    }
    let (user, mechanism) = login?;
    let (mechanism, client_properties) = (mechanism.name(), client_properties.to_buf());
    let tls = endpoints.tls.as_ref().map(|tls| tls.details()).unwrap_or_default();
    Ok((
        user,
        Origin {
            mechanism,
            client_properties,
            tls,
            ..Origin::new("AMQP 0-9-1", endpoints.peer, endpoints.local)
        },
    ))
}

async fn tune(wire: &mut Wire<'_>, origin: &mut Origin, settings: &Settings) -> Result<Terms, Failure> {
    let &Settings { heartbeat_seconds: heartbeat, channel_max, frame_max, .. } = settings;
    wire.send(Method::ConnectionTune { channel_max, frame_max, heartbeat }).await?;
    let (most_channels, largest_frame) = (if channel_max == 0 { u16::MAX } else { channel_max }, frame_max);
    let payload = wire.receive().await?;
    let Ok(answer @ Method::ConnectionTuneOk { channel_max, frame_max, heartbeat }) =
        Method::decode(&payload)
    else {
        return Err(wire.unexpected(&payload, "connection.tune-ok").await);
    };
    // Zero means that the client has no limit of its own.
    let channel_max = if channel_max == 0 { most_channels } else { channel_max };
    let frame_max = if frame_max == 0 { largest_frame } else { frame_max } as usize;
    let problem = if channel_max > most_channels {
        format!(
            "negotiated channel_max = {channel_max} is higher than the maximum allowed value ({most_channels})"
        )
    } else if !(FRAME_MIN_SIZE..=largest_frame as usize).contains(&frame_max) {
        format!("negotiated frame_max = {frame_max} is not between {FRAME_MIN_SIZE} and {largest_frame}")
    } else {
        (origin.channel_max, origin.frame_max, origin.heartbeat_seconds) =
            (channel_max, frame_max as u32, heartbeat);
        let capabilities = origin.client_properties.as_table().get("capabilities");
        let capabilities = capabilities.and_then(|value| value.as_table()).unwrap_or_default();
        let [wants_cancels, wants_blocked] = ["consumer_cancel_notify", "connection.blocked"]
            .map(|name| capabilities.get(name) == Some(Value::Bool(true)));
        let heartbeat = (heartbeat > 0).then(|| Duration::from_secs(heartbeat.into()));
        return Ok(Terms { channel_max, frame_max, heartbeat, wants_cancels, wants_blocked });
    };
    Err(wire.refuse(Fault::new(ReplyCode::NotAllowed, problem).caused_by(answer.id())).await)
}
