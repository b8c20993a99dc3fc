//! The environment, as entries.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::entry::{Entry, Remark, Source, VARIABLE_PREFIX};

pub(crate) const CONFIG_VARIABLE: &str = "LEVERET_CONFIG";

/// What the management commands read, which may well be set beside a broker.
const CLIENT_KEYS: [&str; 6] = ["URL", "USER", "PASSWORD", "CA_FILE", "CERT_FILE", "KEY_FILE"];
/// Kubernetes sets variables that start like this for a service that is named `leveret`.
const SERVICE_LINKS: [&str; 2] = ["PORT", "SERVICE_"];
const RABBITMQ_VARIABLES: [&str; 3] =
    ["RABBITMQ_DEFAULT_USER", "RABBITMQ_DEFAULT_PASS", "RABBITMQ_DEFAULT_VHOST"];

pub(crate) struct Variables(BTreeMap<String, OsString>);

impl Variables {
    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self(
            variables
                .into_iter()
                .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
                .collect(),
        )
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Result<Entry, Remark>> {
        self.0.iter().filter_map(|(name, value)| {
            let (key, source) = (key_of(name, value)?.to_owned(), Source::Variable(name.clone()));
            Some(match value.to_str() {
                Some(value) => Ok(Entry { key, value: value.to_owned(), source }),
                None => Err(source.remark("its value is not UTF-8")),
            })
        })
    }
}

fn key_of<'a>(name: &'a str, value: &OsString) -> Option<&'a str> {
    // RabbitMQ takes an empty one as not set.
    if RABBITMQ_VARIABLES.contains(&name) && !value.is_empty() {
        return name.strip_prefix("RABBITMQ_");
    }
    name.strip_prefix(VARIABLE_PREFIX).filter(|key| {
        name != CONFIG_VARIABLE
            && !CLIENT_KEYS.contains(key)
            && !SERVICE_LINKS.iter().any(|link| key.starts_with(link))
    })
}
