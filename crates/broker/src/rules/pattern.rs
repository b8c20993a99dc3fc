//! The regular expressions of permissions, policies and filters. As in RabbitMQ they are not anchored, and may
//! look ahead and behind.

use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};

use super::pcre;
use crate::Error;

const MAX_SOURCE_BYTES: usize = 16 << 10;
/// A match that needs more steps than this fails.
const MAX_BACKTRACKS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Pattern {
    source: Arc<str>,
    /// `None` if it matches everything.
    regex: Option<Arc<Regex>>,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, Error> {
        Self::meaning(source, source)
    }

    /// Finds `text`, or what it means as a regular expression, in either case of letters.
    pub fn filter(text: &str, is_regex: bool) -> Result<Self, Error> {
        Self::meaning(
            text,
            &format!("(?i){}", if is_regex { text.into() } else { fancy_regex::escape(text) }),
        )
    }

    /// A permission's empty pattern allows nothing.
    pub(super) fn permitting(source: &str) -> Result<Self, Error> {
        Self::meaning(source, if source.is_empty() { "^$" } else { source })
    }

    /// A permission's pattern in which `{username}` and `{vhost}` stand for those names.
    pub(super) fn for_topics(source: &str, user: &str, vhost: &str) -> Result<Self, Error> {
        let expanded = source
            .replace("{username}", &fancy_regex::escape(user))
            .replace("{vhost}", &fancy_regex::escape(vhost));
        Ok(Self { source: source.into(), ..Self::permitting(&expanded)? })
    }

    fn meaning(source: &str, meaning: &str) -> Result<Self, Error> {
        if meaning.len() > MAX_SOURCE_BYTES {
            return Err(Error::Precondition(format!("a pattern may have {MAX_SOURCE_BYTES} bytes")));
        }
        let compile = || {
            RegexBuilder::new(&pcre::translate(meaning)).backtrack_limit(MAX_BACKTRACKS).build().map(Arc::new)
        };
        let regex = (!["", ".*", "^.*", "^"].contains(&meaning)).then(compile).transpose();
        let invalid = |error| Error::Precondition(format!("invalid regular expression '{source}': {error}"));
        Ok(Self { source: source.into(), regex: regex.map_err(invalid)? })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn matches_everything(&self) -> bool {
        self.regex.is_none()
    }

    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        self.regex
            .as_ref()
            .is_none_or(|regex| regex.is_match(&*String::from_utf8_lossy(text)).unwrap_or(false))
    }
}
