//! `amqp://user:password@host:port/vhost?heartbeat=seconds`, after RabbitMQ's URI specification.

use std::fmt;
use std::str::FromStr;

/// Neither `Display` nor `Debug` shows the password.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub user: String,
    pub password: String,
    /// A name or an address; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub vhost: String,
    /// `None` accepts the broker's proposal, and zero turns heartbeats off.
    pub heartbeat_seconds: Option<u16>,
}

/// These quote nothing: in a malformed URL, any part might be the password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("the URL must start with amqp://")]
    Scheme,
    #[error("amqps:// is not supported")]
    Tls,
    #[error("the URL's host or port is not valid; in a password, write / as %2F and ? as %3F")]
    Address,
    #[error("a / in the virtual host must be written %2F")]
    Vhost,
    #[error("the URL has a % escape that is incomplete or not UTF-8")]
    Escape,
    #[error("the only query parameter supported is heartbeat=SECONDS")]
    Query,
}

impl Url {
    /// `host:port`.
    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let rest = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("amqp") => rest,
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("amqps") => return Err(UrlError::Tls),
            _ => return Err(UrlError::Scheme),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, vhost) = rest.split_once('/').unwrap_or((rest, ""));
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("guest", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, "guest"));
        let (host, port) = split_address(address).ok_or(UrlError::Address)?;
        if vhost.contains('/') {
            return Err(UrlError::Vhost);
        }
        let heartbeat = |query: &str| query.strip_prefix("heartbeat=")?.parse().ok();
        Ok(Self {
            user: unescape(user)?,
            password: unescape(password)?,
            host: if host.is_empty() { "localhost".into() } else { unescape(host)? },
            port,
            // The specification reads a trailing slash as the empty name. Nobody means that.
            vhost: if vhost.is_empty() { "/".into() } else { unescape(vhost)? },
            heartbeat_seconds: if query.is_empty() {
                None
            } else {
                Some(heartbeat(query).ok_or(UrlError::Query)?)
            },
        })
    }
}

fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => address.split_at(address.find(':').unwrap_or(address.len())),
    };
    Some((host, if port.is_empty() { 5672 } else { port.strip_prefix(':')?.parse().ok()? }))
}

fn unescape(text: &str) -> Result<String, UrlError> {
    let mut bytes = text.bytes();
    let mut plain = Vec::with_capacity(text.len());
    while let Some(byte) = bytes.next() {
        let mut digit =
            || bytes.next().and_then(|digit| char::from(digit).to_digit(16)).ok_or(UrlError::Escape);
        plain.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    String::from_utf8(plain).map_err(|_| UrlError::Escape)
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "amqp://{}@{}", self.user, self.address())?;
        if self.vhost != "/" {
            write!(f, "/{}", self.vhost.replace('%', "%25").replace('/', "%2F"))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_decoded_and_defaulted() {
        let cases = [
            ("amqp://", ("guest", "guest", "localhost", 5672, "/", None)),
            ("amqp://host/", ("guest", "guest", "host", 5672, "/", None)),
            ("AMQP://a%40b:p%3A@w@host:1/%2fv", ("a@b", "p:@w", "host", 1, "/v", None)),
            ("amqp://u:@[::1]:2/v?heartbeat=0", ("u", "", "::1", 2, "v", Some(0))),
        ];
        for (text, expected) in cases {
            let url: Url = text.parse().unwrap();
            let parts =
                (&*url.user, &*url.password, &*url.host, url.port, &*url.vhost, url.heartbeat_seconds);
            assert_eq!(parts, expected);
        }
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("localhost:5672", UrlError::Scheme),
            ("amqps://host", UrlError::Tls),
            ("amqp://host:70000", UrlError::Address),
            ("amqp://user:pass/word@host", UrlError::Address),
            ("amqp://[::1", UrlError::Address),
            ("amqp://host/a/b", UrlError::Vhost),
            ("amqp://host/%2", UrlError::Escape),
            ("amqp://host/%ff", UrlError::Escape),
            ("amqp://host?heartbeats=1", UrlError::Query),
        ];
        for (text, error) in cases {
            assert_eq!(text.parse::<Url>(), Err(error), "{text}");
        }
    }

    #[test]
    fn the_password_is_never_shown() {
        let url: Url = "amqp://user:secret@[::1]/a%2Fb".parse().unwrap();
        assert_eq!(url.to_string(), "amqp://user@[::1]:5672/a%2Fb");
        assert_eq!(format!("{url:?}"), url.to_string());
    }
}
