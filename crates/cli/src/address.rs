//! The URL of a broker's API, with any credentials taken out of it.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub(crate) struct Address {
    /// Safe to print. It has neither a trailing slash nor `/api`.
    pub(crate) base: String,
    pub(crate) is_loopback: bool,
    pub(crate) user: Option<String>,
    pub(crate) password: Option<String>,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self> {
        // The URL is not repeated: it may hold a password.
        let form = "the URL must have the form http[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]";
        Self::split(url).ok_or_else(|| Error::Usage(form.to_owned()))
    }

    fn split(url: &str) -> Option<Self> {
        let (scheme, rest) =
            url.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
        // The last `@`, so that no part of a password with `/` or `@` in it is taken for the host.
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let uri: Uri = format!("{scheme}://{place}").parse().ok()?;
        let (host, authority) = (uri.host().filter(|host| !host.is_empty())?, uri.authority()?);
        if authority != host && uri.port().is_none() {
            return None;
        }
        let prefix = uri.path().trim_end_matches('/').trim_end_matches("/api");
        let (user, password) = login.split_once(':').map_or((login, None), |(user, rest)| (user, Some(rest)));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        Some(Self {
            base: format!("{scheme}://{authority}{prefix}"),
            is_loopback: ip.map_or(host.eq_ignore_ascii_case("localhost"), |ip| ip.is_loopback()),
            user: (!user.is_empty()).then(|| decode(user)),
            password: password.map(decode),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_leave_the_url() {
        for (url, base, is_loopback, user, password) in [
            ("http://127.0.0.1:15672/", "http://127.0.0.1:15672", true, None, None),
            ("http://ann@localhost/api/", "http://localhost", true, Some("ann"), None),
            ("https://a%20b:c%3A@[::1]:1/mq", "https://[::1]:1/mq", true, Some("a b"), Some("c:")),
            ("http://ann:p/a@s:s@mq.example", "http://mq.example", false, Some("ann"), Some("p/a@s:s")),
        ] {
            let (user, password) = (user.map(str::to_owned), password.map(str::to_owned));
            let expected = Address { base: base.to_owned(), is_loopback, user, password };
            assert_eq!(Address::parse(url).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_url_is_not_repeated() {
        for url in ["amqp://ann:secret@localhost", "ann:secret@localhost", "http://ann:secret", "http://"] {
            let error = Address::parse(url).unwrap_err();
            assert!(matches!(&error, Error::Usage(text) if !text.contains("secret")), "{url}: {error}");
        }
    }
}
