//! The handshake, from the protocol header to `connection.open-ok`.

use std::time::Duration;

use leveret_amqp_codec::{FRAME_MIN_SIZE, FRAME_OVERHEAD, FrameError, Method, PROTOCOL_HEADER};
use leveret_fields::{TableBuf, Value};

use crate::{Connection, Error, Url};

/// RabbitMQ's default, and the most that we accept.
pub(crate) const FRAME_MAX: u32 = 128 << 10;

pub(crate) async fn log_in(connection: &mut Connection, url: &Url) -> Result<(), Error> {
    connection.output().extend_from_slice(&PROTOCOL_HEADER);
    let start = connection.reply(0).await.map_err(|error| match error {
        Error::Frame(FrameError::UnknownType(_)) => Error::WrongProtocol,
        other => other,
    })?;
    let Method::ConnectionStart { server_properties, mechanisms, .. } = start.method() else {
        return Err(Error::Unexpected(start.method().name()));
    };
    let (wanted, response) = match url.logs_in_by_certificate {
        true => ("EXTERNAL", String::new()),
        false => ("PLAIN", format!("\0{}\0{}", url.user, url.password)),
    };
    if !mechanisms.split(|&byte| byte == b' ').any(|mechanism| mechanism == wanted.as_bytes()) {
        return Err(Error::LoginNotOffered {
            wanted,
            offered: String::from_utf8_lossy(mechanisms).into_owned(),
        });
    }
    connection.server_properties = server_properties.to_buf();

    let properties = client_properties();
    let start_ok = Method::ConnectionStartOk {
        client_properties: properties.as_table(),
        mechanism: wanted.as_bytes(),
        response: response.as_bytes(),
        locale: b"en_US",
    };
    let tune = connection.call(0, start_ok).await?;
    let Method::ConnectionTune { channel_max, frame_max, heartbeat } = tune.method() else {
        return Err(Error::Unexpected(tune.method().name()));
    };

    // Zero means that the broker sets no limit.
    let channel_max = if channel_max == 0 { u16::MAX } else { channel_max };
    let frame_max =
        if frame_max == 0 { FRAME_MAX } else { frame_max.clamp(FRAME_MIN_SIZE as u32, FRAME_MAX) };
    let heartbeat = url.heartbeat_seconds.unwrap_or(heartbeat);
    connection.channel_max = channel_max;
    connection.max_payload = frame_max as usize - FRAME_OVERHEAD;
    if heartbeat > 0 {
        connection.transport.start_heartbeats(Duration::from_secs(heartbeat.into()));
    }
    connection.send(0, Method::ConnectionTuneOk { channel_max, frame_max, heartbeat });
    connection
        .expect(0, Method::ConnectionOpen { virtual_host: url.vhost.as_bytes() }, Method::ConnectionOpenOk)
        .await
}

fn client_properties() -> TableBuf {
    // Without `authentication_failure_close`, RabbitMQ answers a wrong password by just hanging up.
    let capabilities = [
        "authentication_failure_close",
        "basic.nack",
        "connection.blocked",
        "consumer_cancel_notify",
        "exchange_exchange_bindings",
        "publisher_confirms",
    ];
    let capabilities: TableBuf = capabilities.into_iter().map(|name| (name, Value::Bool(true))).collect();
    TableBuf::new()
        .with("product", Value::Text(env!("CARGO_PKG_NAME").as_bytes()))
        .with("version", Value::Text(env!("CARGO_PKG_VERSION").as_bytes()))
        .with("capabilities", Value::Table(capabilities.as_table()))
}
