//! AMQP's listeners, and the terms of its connections.

use leveret_amqp::{Mechanism, Settings};
use leveret_amqp_codec::FRAME_MIN_SIZE;
use leveret_net::{Address, TcpOptions};

use super::{limits, tls};
use crate::reader::Reader;
use crate::values::{Parsed, address, addresses, binary_size, boolean, bytes_in, millis, number};
use crate::{Amqp, Listeners, Source};

pub(super) fn read(reader: &mut Reader) -> Amqp {
    let plain = listeners(reader, "amqp", "listeners.tcp").unwrap_or_else(|| {
        let address = Address::loopback(5672);
        reader.note("listeners.tcp.default", Some(address.to_string()), &Source::Default);
        vec![address]
    });
    let secure = listeners(reader, "amqps", "listeners.ssl").unwrap_or_default();
    let tls = tls::listeners(reader, tls::AMQP_PREFIX, secure, &["amqps", "listeners.ssl"]);
    let max_connections = reader.optional(&["connection_max"], |text| match text {
        "infinity" => Ok(None),
        _ => number(1..=u32::MAX as usize)(text).map(Some),
    });
    Amqp {
        listeners: Listeners { plain, tls },
        tcp: tcp_options(reader),
        max_connections: max_connections.flatten(),
        settings: settings(reader),
    }
}

/// The key of a flag replaces the whole family, unless that has a higher source.
fn listeners(reader: &mut Reader, flag_key: &str, family: &str) -> Option<Vec<Address>> {
    match reader.winner(&[flag_key]) {
        Some((key, entry)) if entry.source.rank() >= reader.rank_of(family) => {
            reader.pass_over(family);
            reader.parse(key, &entry, addresses)
        }
        _ => reader.list(family, address),
    }
}

fn tcp_options(reader: &mut Reader) -> TcpOptions {
    let default = TcpOptions::default();
    let count = || number(1..=i32::MAX as u32);
    TcpOptions {
        backlog: reader.get(&["tcp_listen_options.backlog"], default.backlog, count()),
        nodelay: reader.get(&["tcp_listen_options.nodelay"], default.nodelay, boolean),
        keepalive: reader.get(&["tcp_listen_options.keepalive"], default.keepalive, boolean),
        send_buffer_bytes: reader.optional(&["tcp_listen_options.sndbuf"], count()),
        receive_buffer_bytes: reader.optional(&["tcp_listen_options.recbuf"], count()),
    }
}

fn settings(reader: &mut Reader) -> Settings {
    let default = Settings::default();
    let frame_max = |text: &str| {
        Ok(bytes_in(FRAME_MIN_SIZE as u64..=limits::MAX_MESSAGE_BYTES, binary_size(text)?)? as u32)
    };
    Settings {
        heartbeat_seconds: reader.get(&["heartbeat"], default.heartbeat_seconds, number(0..=u16::MAX)),
        channel_max: reader.get(&["channel_max"], default.channel_max, number(0..=u16::MAX)),
        frame_max: reader.get(&["frame_max"], default.frame_max, frame_max),
        handshake_timeout: reader.get(&["handshake_timeout"], default.handshake_timeout.as_millis(), millis),
        mechanisms: reader.allowed("auth_mechanisms", mechanism).unwrap_or_else(|| {
            for (number, mechanism) in (1..).zip(&default.mechanisms) {
                let key = format!("auth_mechanisms.{number}");
                reader.note(&key, Some(mechanism.name().to_owned()), &Source::Default);
            }
            default.mechanisms
        }),
    }
}

fn mechanism(name: &str) -> Parsed<Option<Mechanism>> {
    let supported = [Mechanism::Plain, Mechanism::AmqPlain, Mechanism::External];
    match supported.into_iter().find(|mechanism| mechanism.name() == name) {
        None if !["ANONYMOUS", "RABBIT-CR-DEMO"].contains(&name) => {
            Err("expected PLAIN or AMQPLAIN or EXTERNAL".to_owned())
        }
        mechanism => Ok(mechanism),
    }
}
