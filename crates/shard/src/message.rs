//! A message is one immutable record, the same in memory, in the journal and in packs.
//!
//! Layout: flags (u8), the lengths of the exchange (u8), routing key (u8) and properties (u32, little-endian),
//! those three, then the body. The low four flag bits name the protocol of the properties; 0 is AMQP 0-9-1.

use bytes::Bytes;
use leveret_fields::{Properties, Table, TableBuf, Value};

const HEADER_BYTES: usize = 7;
/// The `x-death` header was written by a broker, not by the publisher.
pub(crate) const HAS_DIED: u8 = 1 << 4;
/// The `BCC` header is kept for routing, and must be hidden from consumers.
pub(crate) const HAS_BCC: u8 = 1 << 5;
pub(crate) const HAS_COPIES: u8 = 1 << 6;
/// What is allocated on the strength of a declared size alone.
const TRUSTED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Message(pub(crate) Bytes);

/// Where the exchange, the routing key and the properties end.
#[inline(always)]
fn ends(record: &[u8]) -> [usize; 3] {
    let &[_, exchange, key, properties @ ..] =
        record.first_chunk::<HEADER_BYTES>().expect("a record's header");
    let exchange = HEADER_BYTES + usize::from(exchange);
    let key = exchange + usize::from(key);
    [exchange, key, key + u32::from_le_bytes(properties) as usize]
}

impl Message {
    #[inline]
    pub fn exchange(&self) -> &[u8] {
        &self.0[HEADER_BYTES..ends(&self.0)[0]]
    }

    #[inline]
    pub fn routing_key(&self) -> &[u8] {
        let [from, to, _] = ends(&self.0);
        &self.0[from..to]
    }

    /// Equal for messages with the same exchange and routing key, unless only one of them has copies.
    #[inline]
    pub fn address(&self) -> ([u8; 2], &[u8]) {
        ([self.0[0], self.0[1]], &self.0[HEADER_BYTES..ends(&self.0)[1]])
    }

    #[inline]
    fn raw_properties(&self) -> &[u8] {
        let [_, from, to] = ends(&self.0);
        &self.0[from..to]
    }

    #[inline]
    pub fn body(&self) -> &[u8] {
        Self::body_of(&self.0)
    }

    #[inline]
    pub(crate) fn body_of(record: &[u8]) -> &[u8] {
        &record[ends(record)[2]..]
    }

    /// The body, without a copy and without a borrow.
    pub fn share_body(&self) -> Bytes {
        self.0.slice(ends(&self.0)[2]..)
    }

    pub fn properties(&self) -> Properties<'_> {
        Properties::parse(self.raw_properties()).expect("properties were validated when they arrived")
    }

    pub fn headers(&self) -> Table<'_> {
        self.properties().headers.unwrap_or_default()
    }

    /// Whether it has a `CC` or `BCC` header that routes it.
    #[inline]
    pub fn has_copies(&self) -> bool {
        self.has(HAS_COPIES)
    }

    pub(crate) fn has(&self, flag: u8) -> bool {
        self.0[0] & flag != 0
    }

    /// The encoded properties as a client sees them: with the `added` header, and without `BCC`.
    #[inline(always)]
    pub fn visible_properties<'a>(&'a self, added: Option<(&str, i64)>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        if added.is_none() && !self.has(HAS_BCC) {
            return self.raw_properties();
        }
        self.rewrite_headers(added, buffer);
        buffer
    }

    fn rewrite_headers(&self, added: Option<(&str, i64)>, out: &mut Vec<u8>) {
        let properties = self.properties();
        let hidden = |key: &[u8]| key == b"BCC" || added.is_some_and(|(name, _)| key == name.as_bytes());
        let kept = properties.headers.unwrap_or_default().iter().filter(|(key, _)| !hidden(key));
        let mut headers = TableBuf::with_capacity(self.raw_properties().len() + 32);
        headers.extend(kept);
        headers.extend(added.map(|(name, number)| (name, Value::I64(number))));
        out.clear();
        Properties { headers: Some(headers.as_table()), ..properties }.encode(out);
    }
}

/// A message whose body is still arriving.
pub struct Draft {
    record: Vec<u8>,
    missing: usize,
}

impl Draft {
    /// `exchange` and `routing_key` are short strings, and `properties` are valid.
    #[inline(always)]
    pub(crate) fn new(flags: u8, exchange: &[u8], key: &[u8], properties: &[u8], body_bytes: usize) -> Self {
        let head_bytes = HEADER_BYTES + exchange.len() + key.len() + properties.len();
        let mut record = Vec::with_capacity(head_bytes + body_bytes.min(TRUSTED_BYTES));
        let [p0, p1, p2, p3] = (properties.len() as u32).to_le_bytes();
        record.extend_from_slice(&[flags, exchange.len() as u8, key.len() as u8, p0, p1, p2, p3]);
        record.extend_from_slice(exchange);
        record.extend_from_slice(key);
        record.extend_from_slice(properties);
        Self { record, missing: body_bytes }
    }

    #[inline]
    pub fn missing_bytes(&self) -> usize {
        self.missing
    }

    /// Adds to the body. `part` must be no longer than what is missing.
    #[inline(always)]
    pub fn extend(&mut self, part: &[u8]) {
        if part.len() > self.record.capacity() - self.record.len() {
            self.record.reserve_exact(self.missing.min(3 * self.record.len()).max(part.len()));
        }
        self.missing -= part.len();
        self.record.extend_from_slice(part);
    }

    #[inline(always)]
    pub fn finish(self) -> Message {
        Message(self.record.into_boxed_slice().into())
    }
}
