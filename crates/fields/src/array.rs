//! Field arrays: a borrowed view and an owned buffer, both holding the wire bytes.

use std::fmt;

use crate::{FieldError, Reader, Value};

/// A valid array, without its length prefix.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Array<'a>(&'a [u8]);

impl<'a> Array<'a> {
    pub(crate) fn unchecked(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn validate(&self, levels: usize) -> Result<(), FieldError> {
        let levels = levels.checked_sub(1).ok_or(FieldError::TooDeep)?;
        let mut reader = Reader::new(self.0);
        while !reader.is_empty() {
            Value::read(&mut reader)?.validate(levels)?;
        }
        Ok(())
    }

    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> Items<'a> {
        Items(Reader::new(self.0))
    }

    pub(crate) fn equivalent(&self, other: &Array<'_>) -> bool {
        let mut theirs = other.iter();
        self.iter().all(|ours| theirs.next().is_some_and(|theirs| ours.equivalent(&theirs)))
            && theirs.next().is_none()
    }
}

impl<'a> IntoIterator for Array<'a> {
    type Item = Value<'a>;
    type IntoIter = Items<'a>;

    fn into_iter(self) -> Items<'a> {
        self.iter()
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl fmt::Display for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (index, value) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{value}")?;
        }
        f.write_str("]")
    }
}

/// The values of an [`Array`].
#[derive(Clone, Debug)]
pub struct Items<'a>(Reader<'a>);

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        // The bytes are valid, so a read can fail only at their end.
        Value::read(&mut self.0).ok()
    }
}

/// An owned [`Array`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ArrayBuf(Vec<u8>);

impl ArrayBuf {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn push(&mut self, value: Value<'_>) {
        value.write(&mut self.0);
    }

    #[must_use]
    pub fn with(mut self, value: Value<'_>) -> Self {
        self.push(value);
        self
    }

    pub fn as_array(&self) -> Array<'_> {
        Array(&self.0)
    }
}

impl<'a> FromIterator<Value<'a>> for ArrayBuf {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        values.into_iter().fold(Self::new(), Self::with)
    }
}

impl fmt::Debug for ArrayBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.as_array(), f)
    }
}
