//! Reading and writing the arguments of a method, with one function for each of AMQP's types.
//!
//! Neighbouring bits share a byte. Both cursors track that at run time, which costs nothing: a method's
//! sequence of calls is fixed, so the compiler works out every mask.

use bytes::BytesMut;
use leveret_fields::{FieldError, Reader, Table, clip_short};

/// The mask to use next when no byte of bits is open.
const NO_OPEN_BYTE: u8 = 0;

pub(crate) struct ArgumentReader<'a> {
    reader: Reader<'a>,
    bits: u8,
    mask: u8,
}

macro_rules! read_with {
    ($($name:ident -> $type:ty = $read:ident,)*) => {$(
        #[inline]
        pub(crate) fn $name(&mut self) -> Result<$type, FieldError> {
            self.mask = NO_OPEN_BYTE;
            self.reader.$read()
        }
    )*};
}

impl<'a> ArgumentReader<'a> {
    #[inline]
    pub(crate) fn new(arguments: &'a [u8]) -> Self {
        Self { reader: Reader::new(arguments), bits: 0, mask: NO_OPEN_BYTE }
    }

    read_with! {
        octet -> u8 = u8,
        short -> u16 = u16,
        long -> u32 = u32,
        longlong -> u64 = u64,
        shortstr -> &'a [u8] = short_bytes,
        longstr -> &'a [u8] = long_bytes,
        table -> Table<'a> = table,
    }

    #[inline]
    pub(crate) fn bit(&mut self) -> Result<bool, FieldError> {
        if self.mask == NO_OPEN_BYTE {
            (self.bits, self.mask) = (self.reader.u8()?, 1);
        }
        let bit = self.bits & self.mask != 0;
        self.mask <<= 1;
        Ok(bit)
    }

    #[inline]
    pub(crate) fn finish(self) -> Result<(), FieldError> {
        self.reader.finish()
    }
}

/// Where arguments go. They are written twice, first only to be measured, because the size comes first.
pub(crate) trait Sink {
    fn put(&mut self, bytes: &[u8]);
}

pub(crate) struct Measure(pub(crate) usize);

impl Sink for Measure {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }
}

impl Sink for BytesMut {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

pub(crate) struct ArgumentWriter<'s, S> {
    sink: &'s mut S,
    bits: u8,
    bit_count: u8,
}

impl<'s, S: Sink> ArgumentWriter<'s, S> {
    #[inline]
    pub(crate) fn new(sink: &'s mut S) -> Self {
        Self { sink, bits: 0, bit_count: 0 }
    }

    #[inline]
    pub(crate) fn octet(&mut self, value: u8) {
        self.fixed([value]);
    }

    #[inline]
    pub(crate) fn short(&mut self, value: u16) {
        self.fixed(value.to_be_bytes());
    }

    #[inline]
    pub(crate) fn long(&mut self, value: u32) {
        self.fixed(value.to_be_bytes());
    }

    #[inline]
    pub(crate) fn longlong(&mut self, value: u64) {
        self.fixed(value.to_be_bytes());
    }

    #[inline(always)]
    pub(crate) fn shortstr(&mut self, value: &[u8]) {
        let value = clip_short(value);
        self.octet(value.len() as u8);
        self.sink.put(value);
    }

    #[inline]
    pub(crate) fn longstr(&mut self, value: &[u8]) {
        // No check of its own: the frame's size, which includes this one, is checked.
        self.long(value.len() as u32);
        self.sink.put(value);
    }

    #[inline]
    pub(crate) fn table(&mut self, value: Table<'_>) {
        self.longstr(value.as_bytes());
    }

    /// No method has more than eight bits in a row.
    #[inline]
    pub(crate) fn bit(&mut self, value: bool) {
        self.bits |= u8::from(value) << self.bit_count;
        self.bit_count += 1;
    }

    #[inline(always)]
    pub(crate) fn flush_bits(&mut self) {
        if self.bit_count > 0 {
            self.sink.put(&[self.bits]);
            (self.bits, self.bit_count) = (0, 0);
        }
    }

    #[inline(always)]
    fn fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        self.flush_bits();
        self.sink.put(&bytes);
    }
}
