//! From text to values. An error says what was expected, and never repeats the text.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use leveret_net::Address;

pub(crate) type Parsed<T> = Result<T, String>;

pub(crate) fn text(text: &str) -> Parsed<String> {
    if text.is_empty() { Err("it is empty".to_owned()) } else { Ok(text.to_owned()) }
}

/// That of a user, a vhost or a cluster.
pub(crate) fn name(name: &str) -> Parsed<String> {
    if name.len() > 255 { Err("it is longer than 255 bytes".to_owned()) } else { text(name) }
}

pub(crate) fn path(path: &str) -> Parsed<PathBuf> {
    text(path).map(PathBuf::from)
}

pub(crate) fn existing_path(text: &str) -> Parsed<PathBuf> {
    let path = path(text)?;
    path.metadata().map(|_| path).map_err(|error| format!("cannot read it: {error}"))
}

pub(crate) fn one_of<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value).ok_or_else(|| {
            format!("expected {}", choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or "))
        })
    }
}

pub(crate) fn boolean(text: &str) -> Parsed<bool> {
    one_of(&[("true", true), ("false", false)])(text)
}

pub(crate) fn number<T: FromStr + PartialOrd + Display>(
    range: RangeInclusive<T>,
) -> impl Fn(&str) -> Parsed<T> {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a whole number from {} to {}", range.start(), range.end()))
    }
}

pub(crate) fn factor(max: f64) -> impl Fn(&str) -> Parsed<f64> {
    move |text| {
        let factor = text.parse().ok().filter(|factor| (0.0..=max).contains(factor));
        factor.ok_or_else(|| format!("expected a number from 0 to {max}, such as 0.6"))
    }
}

pub(crate) fn millis(text: &str) -> Parsed<Duration> {
    const TEN_YEARS: u64 = 315_360_000_000;
    number(1..=TEN_YEARS)(text).map(Duration::from_millis).map_err(|cause| cause + ", in milliseconds")
}

/// `MB` is a million bytes, and `MiB` 2²⁰.
pub(crate) fn size(text: &str) -> Parsed<u64> {
    size_by(parse_size::Config::new(), text)
}

/// For the few keys in which RabbitMQ takes `KB` for 1024 bytes.
pub(crate) fn binary_size(text: &str) -> Parsed<u64> {
    size_by(parse_size::Config::new().with_binary(), text)
}

fn size_by(units: parse_size::Config, text: &str) -> Parsed<u64> {
    // `0.6` is a factor under the wrong key, and `131.072` has a separator of thousands.
    let is_fraction_of_bytes = text.contains('.') && text.ends_with(|last: char| last.is_ascii_digit());
    let bytes = units.parse_size(text).ok().filter(|_| !is_fraction_of_bytes);
    bytes.ok_or_else(|| "expected a whole number of bytes, or a size such as 500MB or 2GiB".to_owned())
}

pub(crate) fn bytes_in(range: RangeInclusive<u64>, bytes: u64) -> Parsed<u64> {
    let is_allowed = range.contains(&bytes);
    is_allowed.then_some(bytes).ok_or_else(|| format!("expected {} to {} bytes", range.start(), range.end()))
}

pub(crate) fn address(text: &str) -> Parsed<Address> {
    text.parse().map_err(|error| format!("{error}"))
}

/// `none`, or addresses with commas between them.
pub(crate) fn addresses(text: &str) -> Parsed<Vec<Address>> {
    if text == "none" { Ok(Vec::new()) } else { text.split(',').map(str::trim).map(address).collect() }
}

pub(crate) fn host(text: &str) -> Parsed<String> {
    let host = address(&format!("{text}:0")).ok().and_then(|address| address.host);
    host.ok_or_else(|| "expected an IP address or a host name, without a port".to_owned())
}
