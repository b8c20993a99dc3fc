//! AMQP's primitive encodings: big-endian integers and length-prefixed strings.

use bytes::BufMut;

use crate::{FieldError, Table};

/// A cursor over untrusted bytes. Every read is checked, and what it returns borrows the input.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not read yet.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Checks that everything was read.
    #[inline]
    pub fn finish(self) -> Result<(), FieldError> {
        if self.is_empty() { Ok(()) } else { Err(FieldError::TrailingBytes) }
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], FieldError> {
        let (taken, rest) = self.rest.split_at_checked(len).ok_or(FieldError::Truncated)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline]
    pub fn fixed<const N: usize>(&mut self) -> Result<[u8; N], FieldError> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or(FieldError::Truncated)?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, FieldError> {
        self.fixed().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, FieldError> {
        self.fixed().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, FieldError> {
        self.fixed().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, FieldError> {
        self.fixed().map(u64::from_be_bytes)
    }

    /// A `shortstr`. Like RabbitMQ, we do not insist on UTF-8.
    #[inline]
    pub fn short_bytes(&mut self) -> Result<&'a [u8], FieldError> {
        let len = self.u8()?;
        self.take(len.into())
    }

    /// A `longstr`.
    #[inline]
    pub fn long_bytes(&mut self) -> Result<&'a [u8], FieldError> {
        let len = self.u32()?;
        self.take(len as usize)
    }

    /// A table with its length prefix, validated wholly.
    #[inline]
    pub fn table(&mut self) -> Result<Table<'a>, FieldError> {
        Table::parse(self.long_bytes()?)
    }
}

/// The part of `bytes` that fits a `shortstr`.
///
/// Reply texts quote names and so can outgrow it. The cut avoids the middle of a UTF-8 character,
/// which some clients would fail to decode.
#[inline]
pub fn clip_short(bytes: &[u8]) -> &[u8] {
    const MAX: usize = u8::MAX as usize;
    if bytes.len() <= MAX {
        return bytes;
    }
    let starts_character = |&at: &usize| bytes[at] & 0xc0 != 0x80;
    &bytes[..(MAX - 3..=MAX).rev().find(starts_character).unwrap_or(MAX)]
}

/// Writes a `shortstr`, cut by [`clip_short`].
#[inline]
pub fn put_short_bytes(out: &mut impl BufMut, bytes: &[u8]) {
    let bytes = clip_short(bytes);
    out.put_u8(bytes.len() as u8);
    out.put_slice(bytes);
}

/// Writes a `longstr`.
#[inline]
pub fn put_long_bytes(out: &mut impl BufMut, bytes: &[u8]) {
    out.put_u32(u32::try_from(bytes.len()).expect("fields come from frames, whose size is a u32"));
    out.put_slice(bytes);
}

/// Writes a table with its length prefix.
#[inline]
pub fn put_table(out: &mut impl BufMut, table: Table<'_>) {
    put_long_bytes(out, table.as_bytes());
}
