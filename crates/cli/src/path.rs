//! Paths under `/api`, built from names that may hold any character.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone)]
pub struct ApiPath {
    path: String,
    query: String,
    subject: Option<String>,
}

impl ApiPath {
    pub fn new(segments: &[&str]) -> Self {
        Self::outside(&[&["api"], segments].concat())
    }

    /// A path that is not under `/api`.
    pub fn outside(segments: &[&str]) -> Self {
        let root = Self { path: String::new(), query: String::new(), subject: None };
        segments.iter().fold(root, |path, segment| path.join(segment))
    }

    pub fn join(mut self, segment: &str) -> Self {
        self.path.push('/');
        self.path.extend(utf8_percent_encode(segment, RESERVED));
        self
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        let separator = if self.query.is_empty() { '?' } else { '&' };
        self.query += &format!("{separator}{key}={}", utf8_percent_encode(value, RESERVED));
        self
    }

    /// Says in words what the path names, such as `queue "orders" in vhost "/"`.
    pub(crate) fn about(self, subject: String) -> Self {
        Self { subject: Some(subject), ..self }
    }

    pub(crate) fn subject(&self) -> &str {
        self.subject.as_deref().unwrap_or(&self.path)
    }

    pub(crate) fn url(&self, base: &str) -> Result<String> {
        // Without its last name, the path of one object is that of many.
        if self.path.split('/').skip(1).any(str::is_empty) {
            return Err(Error::Usage(format!("a name cannot be empty: {}", self.subject())));
        }
        Ok(format!("{base}{}{}", self.path, self.query))
    }
}
