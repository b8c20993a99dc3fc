//! The name of a vhost, an exchange or a queue. It is text, yet can be looked up by the bytes of a publish.

use std::borrow::Borrow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name(pub(crate) Arc<str>);

impl Name {
    /// For a queue or an exchange. RabbitMQ takes line breaks out of their names.
    pub fn without_line_breaks(text: &str) -> Self {
        Self(text.replace(['\r', '\n'], "").into())
    }

    /// AMQP cannot express a longer one, but other ways in can.
    pub(crate) fn check_length(&self, kind: &str) -> Result<(), Error> {
        if self.len() > u8::MAX.into() {
            return Err(Error::Precondition(format!(
                "the name of a {kind} may have 255 bytes, not {}",
                self.len()
            )));
        }
        Ok(())
    }

    /// `prefix` and 22 characters that no one can guess.
    pub(crate) fn generate(prefix: &str) -> Self {
        const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        let mut random = [0; 22];
        getrandom::fill(&mut random).expect("the operating system supplies random numbers");
        let suffix = random.map(|byte| char::from(ALPHABET[usize::from(byte % 64)]));
        Self(prefix.chars().chain(suffix).collect::<String>().into())
    }
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<[u8]> for Name {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Borrow<[u8]> for Name {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.as_bytes().hash(state);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
