//! Keeps other web pages away from the broker.
//!
//! A browser adds remembered credentials to any page's requests, so one from another origin is refused. A page can
//! also point its own name at this machine and so pass for the same origin; then only the `Host` gives it away.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};

use crate::Settings;
use crate::failure::Failure;

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn forbidden(reason: String) -> Failure {
    Failure::new(StatusCode::FORBIDDEN, "forbidden", reason)
}

pub(crate) fn check_origin(headers: &HeaderMap, settings: &Settings) -> Result<(), Failure> {
    let origin = text(headers, header::ORIGIN);
    let is_own = match (text(headers, "sec-fetch-site"), origin) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, header::HOST))
        }
        (None, None) => true,
    };
    if is_own || origin.is_some_and(|origin| settings.allows_origin(origin.as_bytes())) {
        return Ok(());
    }
    Err(forbidden("another web page made this request; management.cors.allow_origins can permit that".into()))
}

/// Passes only a name that no outsider can point at this machine.
pub(crate) fn check_host(headers: &HeaderMap, settings: &Settings) -> Result<(), Failure> {
    let Some(authority) = text(headers, header::HOST) else { return Ok(()) };
    let host =
        authority.parse::<Authority>().map_or(String::new(), |parsed| parsed.host().to_ascii_lowercase());
    let is_local = host == "localhost" || host.ends_with(".localhost");
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_local
        || is_address
        || settings.allowed_hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(&host))
    {
        return Ok(());
    }
    Err(forbidden(format!("the host name '{host}' is not local; management.allowed_hosts can permit it")))
}
