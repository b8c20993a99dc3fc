//! One `key = value`, and where it was written.

use std::fmt;
use std::path::PathBuf;

pub(crate) const VARIABLE_PREFIX: &str = "LEVERET_";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Default,
    /// A line of zero is the whole file.
    File {
        path: PathBuf,
        line: usize,
    },
    Variable(String),
    Flag(&'static str),
}

impl Source {
    /// The higher one wins.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Default => 0,
            Self::File { .. } => 1,
            Self::Variable(name) if !name.starts_with(VARIABLE_PREFIX) => 2,
            Self::Variable(_) => 3,
            Self::Flag(_) => 4,
        }
    }

    pub(crate) fn remark(&self, text: impl fmt::Display) -> Remark {
        Remark { source: self.clone(), key: None, text: text.to_string() }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File { path, line: 0 } => write!(f, "{}", path.display()),
            Self::File { path, line } => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => f.write_str(name),
            Self::Flag(name) => write!(f, "--{name}"),
        }
    }
}

/// A warning or an error. It never quotes a value, since any might be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub source: Source,
    /// Unless the source tells it.
    pub key: Option<String>,
    pub text: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{}: {key}: {}", self.source, self.text),
            None => write!(f, "{}: {}", self.source, self.text),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// As written. That of a variable has `_` for `.`, so only a known key can tell which is which.
    pub(crate) key: String,
    pub(crate) value: String,
    pub(crate) source: Source,
}

impl Entry {
    /// What follows `prefix` in the key.
    fn after(&self, prefix: &str) -> Option<&str> {
        let (start, rest) = self.key.split_at_checked(prefix.len())?;
        let matches = match self.source {
            Source::Variable(_) => flatten(start) == flatten(prefix),
            _ => start == prefix,
        };
        matches.then_some(rest)
    }

    pub(crate) fn is(&self, key: &str) -> bool {
        self.after(key) == Some("")
    }

    pub(crate) fn is_below(&self, prefix: &str) -> bool {
        self.is(prefix) || self.name_in(prefix).is_some()
    }

    /// The last part of a key such as `listeners.tcp.NAME`.
    pub(crate) fn name_in(&self, family: &str) -> Option<String> {
        let name = self.after(&format!("{family}.")).filter(|name| !name.is_empty())?;
        Some(match self.source {
            Source::Variable(_) if !name.contains(char::is_lowercase) => name.to_lowercase(),
            _ => name.replace("\\.", "."),
        })
    }

    pub(crate) fn remark(&self, text: impl fmt::Display) -> Remark {
        let key = matches!(self.source, Source::File { .. }).then(|| self.key.clone());
        Remark { key, ..self.source.remark(text) }
    }
}

/// The spelling in which a key and its variable are the same.
pub(crate) fn flatten(key: &str) -> String {
    key.to_ascii_lowercase().replace('.', "_")
}
