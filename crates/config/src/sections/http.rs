//! The management API and the metrics endpoint.

use std::time::Duration;

use leveret_net::Address;

use super::tls;
use crate::reader::Reader;
use crate::values::{Parsed, addresses, boolean, host, number, one_of, text};
use crate::{Listeners, Management, Prometheus, Source};

const OLD_FORM: &str = "management.listener";

pub(super) fn management(reader: &mut Reader) -> Management {
    Management {
        listeners: management_listeners(reader),
        path_prefix: reader.optional(&["management.path_prefix"], path_prefix).unwrap_or_default(),
        cors_origins: reader.list("management.cors.allow_origins", text).unwrap_or_default(),
        cors_max_age: Duration::from_secs(
            reader.get(&["management.cors.max_age"], 1800, number(0..=u32::MAX)).into(),
        ),
        allowed_hosts: reader
            .list("management.allowed_hosts", |name| host(&name.to_ascii_lowercase()))
            .unwrap_or_default(),
    }
}

fn management_listeners(reader: &mut Reader) -> Listeners {
    let old_form_is_tls = reader.optional(&["management.listener.ssl"], boolean).unwrap_or(false);
    let (plain_keys, tls_keys): (&[_], &[_]) = match old_form_is_tls {
        true => (&["management.tcp"], &["management.ssl", OLD_FORM]),
        false => (&["management.tcp", OLD_FORM], &["management.ssl"]),
    };
    let plain = replaceable_listener(reader, "http", plain_keys, 15672);
    let secure = replaceable_listener(reader, "https", tls_keys, 15671).unwrap_or_else(|| {
        let is_wanted = old_form_is_tls || reader.rank_of("management.ssl.certfile") > 0;
        if is_wanted { default_listener(reader, "https", 15671) } else { Vec::new() }
    });
    // In the old form, RabbitMQ falls back on AMQP's options, with their demands on clients.
    let prefix = match old_form_is_tls && reader.rank_of("management.ssl") == 0 {
        true if reader.rank_of("management.listener.ssl_opts") > 0 => "management.listener.ssl_opts",
        true => tls::AMQP_PREFIX,
        false => "management.ssl",
    };
    let tls = tls::listeners(reader, prefix, secure, &["https", "management.ssl", OLD_FORM]);
    // As in RabbitMQ, HTTPS takes the place of the default.
    let plain = plain.or_else(|| tls.is_none().then(|| default_listener(reader, "http", 15672)));
    Listeners { plain: plain.unwrap_or_default(), tls }
}

pub(super) fn prometheus(reader: &mut Reader) -> Prometheus {
    let is_off = reader.optional(&["prometheus.tcp.listener"], one_of(&[("none", ())])).is_some();
    let plain = listener(reader, &["prometheus.tcp"], 15692).filter(|_| !is_off).into_iter().collect();
    let secure = listener(reader, &["prometheus.ssl"], 15691).into_iter().collect();
    Prometheus {
        listeners: Listeners {
            plain,
            tls: tls::listeners(reader, "prometheus.ssl", secure, &["prometheus.ssl"]),
        },
        per_object_metrics: reader.get(&["prometheus.return_per_object_metrics"], false, boolean),
        needs_login: reader.get(&["prometheus.authentication.enabled"], false, boolean),
    }
}

fn default_listener(reader: &mut Reader, key: &str, port: u16) -> Vec<Address> {
    let address = Address::loopback(port);
    reader.note(key, Some(address.to_string()), &Source::Default);
    vec![address]
}

fn keys_below(prefixes: &[&str], last: &str) -> Vec<String> {
    prefixes.iter().map(|prefix| format!("{prefix}.{last}")).collect()
}

/// The key of a flag replaces both `ip` and `port`, unless one of them has a higher source.
fn replaceable_listener(
    reader: &mut Reader,
    flag_key: &str,
    prefixes: &[&str],
    default_port: u16,
) -> Option<Vec<Address>> {
    let keys = [keys_below(prefixes, "ip"), keys_below(prefixes, "port")].concat();
    match reader.winner(&[flag_key]) {
        Some((key, entry)) if keys.iter().all(|key| entry.source.rank() >= reader.rank_of(key)) => {
            keys.iter().for_each(|key| reader.pass_over(key));
            reader.parse(key, &entry, addresses)
        }
        _ => listener(reader, prefixes, default_port).map(|address| vec![address]),
    }
}

fn listener(reader: &mut Reader, prefixes: &[&str], default_port: u16) -> Option<Address> {
    let [ip_keys, port_keys] = ["ip", "port"].map(|last| keys_below(prefixes, last));
    let host = reader.optional(&ip_keys.iter().map(String::as_str).collect::<Vec<_>>(), host);
    let port =
        reader.optional(&port_keys.iter().map(String::as_str).collect::<Vec<_>>(), number(0..=u16::MAX));
    (host.is_some() || port.is_some()).then(|| Address { host, port: port.unwrap_or(default_port) })
}

fn path_prefix(text: &str) -> Parsed<String> {
    if !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte)) {
        return Err("expected a path of letters, digits and `/-._~`".to_owned());
    }
    Ok(text.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect())
}
