//! Where to listen.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address without brackets. `None` is every interface, with IPv4 and IPv6.
    pub host: Option<String>,
    /// Zero takes any free port.
    pub port: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected PORT or HOST:PORT, with a port up to 65535")]
pub struct AddressError;

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self { host: Some("127.0.0.1".to_owned()), port }
    }
}

impl FromStr for Address {
    type Err = AddressError;

    /// RabbitMQ writes an IPv6 address without brackets, as in `::1:5672`.
    fn from_str(text: &str) -> Result<Self, AddressError> {
        let (host, port) = text.rsplit_once(':').map_or((None, text), |(host, port)| (Some(host), port));
        let host =
            host.map(|host| host.strip_prefix('[').and_then(|ip| ip.strip_suffix(']')).unwrap_or(host));
        let is_name = |host: &str| {
            !host.is_empty()
                && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        if host.is_some_and(|host| !is_name(host) && host.parse::<Ipv6Addr>().is_err()) {
            return Err(AddressError);
        }
        Ok(Self { host: host.map(str::to_owned), port: port.parse().map_err(|_| AddressError)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            None => write!(f, "*:{}", self.port),
            Some(host) if host.contains(':') => write!(f, "[{host}]:{}", self.port),
            Some(host) => write!(f, "{host}:{}", self.port),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read() {
        let cases = [
            ("5672", Some("*:5672")),
            ("localhost:0", Some("localhost:0")),
            ("10.0.0.1:1", Some("10.0.0.1:1")),
            ("::1:5672", Some("[::1]:5672")),
            (":::5672", Some("[::]:5672")),
            ("[::1]:5672", Some("[::1]:5672")),
            ("::1", None),
            (":5672", None),
            ("localhost", None),
            ("65536", None),
            ("amqp://host:5672", None),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse::<Address>().ok().map(|address| address.to_string()).as_deref(), expected);
        }
    }
}
