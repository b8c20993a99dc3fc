//! `amqp://user:password@host:port/vhost?name=value&…`, or `amqps://`, after RabbitMQ's URI specification.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use leveret_net::{ConnectorOptions, Identity};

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
    /// For `amqps://`, from `cacertfile`, `certfile` and `keyfile`.
    pub tls: Option<ConnectorOptions>,
    /// `auth_mechanism=external`.
    pub logs_in_by_certificate: bool,
}

/// These quote nothing: in a malformed URL, any part might be the password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("the URL must start with amqp:// or amqps://")]
    Scheme,
    #[error("the URL's host or port is not valid; in a password, write / as %2F and ? as %3F")]
    Address,
    #[error("a / in the virtual host must be written %2F")]
    Vhost,
    #[error("the URL has a % escape that is incomplete or not UTF-8")]
    Escape,
    #[error(
        "a query may have heartbeat=SECONDS, auth_mechanism=plain or external, cacertfile, certfile and keyfile"
    )]
    Query,
    #[error("cacertfile and certfile need amqps://, and keyfile needs certfile")]
    TlsFiles,
}

impl Url {
    /// `host:port`.
    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    fn apply_query(&mut self, query: &str) -> Result<(), UrlError> {
        let [mut authorities, mut certificate, mut key] = [const { None::<PathBuf> }; 3];
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (name, value) = parameter.split_once('=').ok_or(UrlError::Query)?;
            let value = unescape(value)?;
            match name {
                "heartbeat" => self.heartbeat_seconds = Some(value.parse().map_err(|_| UrlError::Query)?),
                "auth_mechanism" if value.eq_ignore_ascii_case("external") => {
                    self.logs_in_by_certificate = true
                }
                "auth_mechanism" if value.eq_ignore_ascii_case("plain") => {
                    self.logs_in_by_certificate = false
                }
                "cacertfile" => authorities = Some(value.into()),
                "certfile" => certificate = Some(value.into()),
                "keyfile" => key = Some(value.into()),
                _ => return Err(UrlError::Query),
            }
        }
        let identity = match (certificate, key) {
            (Some(certificate), key) => {
                Some(Identity { key: key.unwrap_or(certificate.clone()), certificate })
            }
            (None, Some(_)) => return Err(UrlError::TlsFiles),
            (None, None) => None,
        };
        match &mut self.tls {
            Some(tls) => *tls = ConnectorOptions { authorities, identity },
            None if authorities.is_some() || identity.is_some() => return Err(UrlError::TlsFiles),
            None => {}
        }
        Ok(())
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let (rest, has_tls, default_port) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("amqp") => (rest, false, 5672),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("amqps") => (rest, true, 5671),
            _ => return Err(UrlError::Scheme),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, vhost) = rest.split_once('/').unwrap_or((rest, ""));
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("guest", authority));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, "guest"));
        let (host, port) = split_address(address, default_port).ok_or(UrlError::Address)?;
        if vhost.contains('/') {
            return Err(UrlError::Vhost);
        }
        let mut url = Self {
            user: unescape(user)?,
            password: unescape(password)?,
            host: if host.is_empty() { "localhost".into() } else { unescape(host)? },
            port,
            // The specification reads a trailing slash as the empty name. Nobody means that.
            vhost: if vhost.is_empty() { "/".into() } else { unescape(vhost)? },
            heartbeat_seconds: None,
            tls: has_tls.then(ConnectorOptions::default),
            logs_in_by_certificate: false,
        };
        url.apply_query(query)?;
        Ok(url)
    }
}

fn split_address(address: &str, default_port: u16) -> Option<(&str, u16)> {
    let (host, port) = match address.strip_prefix('[') {
        Some(bracketed) => bracketed.split_once(']')?,
        None => address.split_at(address.find(':').unwrap_or(address.len())),
    };
    Some((host, if port.is_empty() { default_port } else { port.strip_prefix(':')?.parse().ok()? }))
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
        let scheme = if self.tls.is_some() { "amqps" } else { "amqp" };
        write!(f, "{scheme}://{}@{}", self.user, self.address())?;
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
    fn tls_has_its_own_port_and_files() {
        let url: Url = "amqps://host?cacertfile=a%20b&certfile=/c&auth_mechanism=EXTERNAL".parse().unwrap();
        assert_eq!((url.to_string().as_str(), url.logs_in_by_certificate), ("amqps://guest@host:5671", true));
        let identity = Some(Identity { certificate: "/c".into(), key: "/c".into() });
        assert_eq!(url.tls, Some(ConnectorOptions { authorities: Some("a b".into()), identity }));
    }

    #[test]
    fn mistakes_are_named() {
        let cases = [
            ("localhost:5672", UrlError::Scheme),
            ("amqp://host?cacertfile=ca.pem", UrlError::TlsFiles),
            ("amqps://host?keyfile=key.pem", UrlError::TlsFiles),
            ("amqps://host?verify=verify_none", UrlError::Query),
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
