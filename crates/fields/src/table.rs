//! Field tables: a borrowed view and an owned buffer, both holding the wire bytes.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{FieldError, Reader, Value, put_short_bytes};

/// How deep tables and arrays may nest, the outermost table included. It bounds every recursion here.
pub const MAX_DEPTH: usize = 64;

/// A valid table, without its length prefix. `==` compares bytes; see also [`Table::equivalent`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Table<'a>(&'a [u8]);

impl<'a> Table<'a> {
    pub const EMPTY: Self = Self(&[]);

    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, FieldError> {
        let table = Self(bytes);
        table.validate(MAX_DEPTH)?;
        Ok(table)
    }

    pub(crate) fn unchecked(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(crate) fn validate(&self, levels: usize) -> Result<(), FieldError> {
        let levels = levels.checked_sub(1).ok_or(FieldError::TooDeep)?;
        let mut reader = Reader::new(self.0);
        while !reader.is_empty() {
            reader.short_bytes()?;
            Value::read(&mut reader)?.validate(levels)?;
        }
        Ok(())
    }

    #[inline]
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries in wire order, duplicates included.
    #[inline]
    pub fn iter(&self) -> Entries<'a> {
        Entries(Reader::new(self.0))
    }

    /// The first value under `key`, which is the one RabbitMQ uses.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value<'a>> {
        let wanted = key.as_ref();
        self.iter().find_map(|(key, value)| (key == wanted).then_some(value))
    }

    pub fn to_buf(&self) -> TableBuf {
        TableBuf(self.0.to_vec())
    }

    /// A copy stably sorted by key, so that the order a client chose is no part of a binding's identity.
    pub fn sorted(&self) -> TableBuf {
        self.sorted_entries().into_iter().collect()
    }

    /// Whether both hold the same keys with equivalent values, in any order.
    pub fn equivalent(&self, other: &Table<'_>) -> bool {
        if self.0 == other.0 {
            return true;
        }
        // Sorted rather than searched: a peer chooses the size, so the cost must not be quadratic.
        let (ours, theirs) = (self.sorted_entries(), other.sorted_entries());
        ours.len() == theirs.len()
            && ours
                .iter()
                .zip(&theirs)
                .all(|(ours, theirs)| ours.0 == theirs.0 && ours.1.equivalent(&theirs.1))
    }

    fn sorted_entries(&self) -> Vec<(&'a [u8], Value<'a>)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by_key(|&(key, _)| key);
        entries
    }
}

impl<'a> IntoIterator for Table<'a> {
    type Item = (&'a [u8], Value<'a>);
    type IntoIter = Entries<'a>;

    fn into_iter(self) -> Entries<'a> {
        self.iter()
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(key, value)| (String::from_utf8_lossy(key), value))).finish()
    }
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        for (index, (key, value)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{}: {value}", String::from_utf8_lossy(key))?;
        }
        f.write_str("}")
    }
}

/// The keys and values of a [`Table`].
#[derive(Clone, Debug)]
pub struct Entries<'a>(Reader<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a [u8], Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        // The bytes are valid, so a read can fail only at their end.
        Some((self.0.short_bytes().ok()?, Value::read(&mut self.0).ok()?))
    }
}

/// An owned [`Table`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableBuf(Vec<u8>);

impl TableBuf {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Appends an entry, even if the key is present already. A key is cut at 255 bytes.
    ///
    /// Depth is not checked here: whoever wraps a peer's table in another must leave room under
    /// [`MAX_DEPTH`], or the result will not parse again.
    pub fn push(&mut self, key: impl AsRef<[u8]>, value: Value<'_>) {
        put_short_bytes(&mut self.0, key.as_ref());
        value.write(&mut self.0);
    }

    #[must_use]
    pub fn with(mut self, key: impl AsRef<[u8]>, value: Value<'_>) -> Self {
        self.push(key, value);
        self
    }

    #[inline]
    pub fn as_table(&self) -> Table<'_> {
        Table(&self.0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a, K: AsRef<[u8]>> FromIterator<(K, Value<'a>)> for TableBuf {
    fn from_iter<I: IntoIterator<Item = (K, Value<'a>)>>(entries: I) -> Self {
        entries.into_iter().fold(Self::new(), |table, (key, value)| table.with(key, value))
    }
}

impl<'a, K: AsRef<[u8]>> Extend<(K, Value<'a>)> for TableBuf {
    fn extend<I: IntoIterator<Item = (K, Value<'a>)>>(&mut self, entries: I) {
        entries.into_iter().for_each(|(key, value)| self.push(key, value));
    }
}

impl fmt::Debug for TableBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.as_table(), f)
    }
}

impl Serialize for TableBuf {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for TableBuf {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Validate;

        impl de::Visitor<'_> for Validate {
            type Value = TableBuf;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the bytes of a field table")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<TableBuf, E> {
                Table::parse(bytes).map(|table| table.to_buf()).map_err(E::custom)
            }
        }

        deserializer.deserialize_bytes(Validate)
    }
}
