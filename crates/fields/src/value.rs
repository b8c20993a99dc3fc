//! One field value. The type tags are RabbitMQ's, which differ from the 0-9-1 specification's and are
//! what every client sends.

use std::fmt;

use bytes::BufMut;

use crate::{Array, FieldError, Reader, Table, put_long_bytes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    /// `value` divided by ten to the power of `scale`.
    Decimal {
        scale: u8,
        value: u32,
    },
    /// A `longstr`: usually UTF-8, but nothing enforces that.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Seconds since the Unix epoch.
    Timestamp(u64),
    Array(Array<'a>),
    Table(Table<'a>),
    Void,
}

impl<'a> Value<'a> {
    /// An integer of any width. Clients choose widths freely, so a width never carries meaning.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::I8(n) => Some(n.into()),
            Self::U8(n) => Some(n.into()),
            Self::I16(n) => Some(n.into()),
            Self::U16(n) => Some(n.into()),
            Self::I32(n) => Some(n.into()),
            Self::U32(n) => Some(n.into()),
            Self::I64(n) => Some(n),
            _ => None,
        }
    }

    /// A number of any type.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Decimal { scale, value } => Some(f64::from(value) / 10f64.powi(scale.into())),
            _ => self.as_float().or_else(|| self.as_i64().map(|number| number as f64)),
        }
    }

    /// The bytes of a `Text`. RabbitMQ does not take `Bytes` where it expects a string.
    pub fn as_bytes(&self) -> Option<&'a [u8]> {
        if let Self::Text(text) = *self { Some(text) } else { None }
    }

    /// A `Text` that is valid UTF-8.
    pub fn as_str(&self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = *self { Some(flag) } else { None }
    }

    pub fn as_array(&self) -> Option<Array<'a>> {
        if let Self::Array(array) = *self { Some(array) } else { None }
    }

    pub fn as_table(&self) -> Option<Table<'a>> {
        if let Self::Table(table) = *self { Some(table) } else { None }
    }

    /// The name that RabbitMQ's error texts give this type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Bool(_) => "bool",
            Self::I8(_) => "byte",
            Self::U8(_) => "unsignedbyte",
            Self::I16(_) => "short",
            Self::U16(_) => "unsignedshort",
            Self::I32(_) => "signedint",
            Self::U32(_) => "unsignedint",
            Self::I64(_) => "long",
            Self::F32(_) => "float",
            Self::F64(_) => "double",
            Self::Decimal { .. } => "decimal",
            Self::Text(_) => "longstr",
            Self::Bytes(_) => "binary",
            Self::Timestamp(_) => "timestamp",
            Self::Array(_) => "array",
            Self::Table(_) => "table",
            Self::Void => "void",
        }
    }

    /// Whether both mean the same: integers and floats whatever their width, tables in any order.
    pub fn equivalent(&self, other: &Value<'_>) -> bool {
        if let (Some(ours), Some(theirs)) = (self.as_i64(), other.as_i64()) {
            return ours == theirs;
        }
        if let (Some(ours), Some(theirs)) = (self.as_float(), other.as_float()) {
            // A queue declared with a NaN argument must still be equivalent to itself.
            return ours == theirs || (ours.is_nan() && theirs.is_nan());
        }
        match (self, other) {
            (Self::Array(ours), Value::Array(theirs)) => ours.equivalent(theirs),
            (Self::Table(ours), Value::Table(theirs)) => ours.equivalent(theirs),
            _ => self == other,
        }
    }

    fn as_float(&self) -> Option<f64> {
        match *self {
            Self::F32(n) => Some(n.into()),
            Self::F64(n) => Some(n),
            _ => None,
        }
    }

    /// Reads a tag and its value without looking inside tables and arrays: unless the bytes are known
    /// to be valid, [`Self::validate`] must follow.
    #[inline]
    pub(crate) fn read(reader: &mut Reader<'a>) -> Result<Self, FieldError> {
        Ok(match reader.u8()? {
            b't' => Self::Bool(reader.u8()? != 0),
            b'b' => Self::I8(reader.u8()?.cast_signed()),
            b'B' => Self::U8(reader.u8()?),
            b's' => Self::I16(reader.u16()?.cast_signed()),
            b'u' => Self::U16(reader.u16()?),
            b'I' => Self::I32(reader.u32()?.cast_signed()),
            b'i' => Self::U32(reader.u32()?),
            // `L` is the specification's tag for the same type, and py-amqp sends it.
            b'l' | b'L' => Self::I64(reader.u64()?.cast_signed()),
            b'f' => Self::F32(f32::from_bits(reader.u32()?)),
            b'd' => Self::F64(f64::from_bits(reader.u64()?)),
            b'D' => Self::Decimal { scale: reader.u8()?, value: reader.u32()? },
            b'S' => Self::Text(reader.long_bytes()?),
            b'x' => Self::Bytes(reader.long_bytes()?),
            b'T' => Self::Timestamp(reader.u64()?),
            b'A' => Self::Array(Array::unchecked(reader.long_bytes()?)),
            b'F' => Self::Table(Table::unchecked(reader.long_bytes()?)),
            b'V' => Self::Void,
            tag => return Err(FieldError::UnknownType(tag)),
        })
    }

    /// Checks what is nested in this value, which may use `levels` more levels.
    #[inline]
    pub(crate) fn validate(&self, levels: usize) -> Result<(), FieldError> {
        match self {
            Self::Array(array) => array.validate(levels),
            Self::Table(table) => table.validate(levels),
            _ => Ok(()),
        }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        fn fixed(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
            out.push(tag);
            out.extend_from_slice(bytes);
        }
        fn sized(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
            out.push(tag);
            put_long_bytes(out, bytes);
        }
        match *self {
            Self::Bool(flag) => fixed(out, b't', &[flag.into()]),
            Self::I8(n) => fixed(out, b'b', &n.to_be_bytes()),
            Self::U8(n) => fixed(out, b'B', &n.to_be_bytes()),
            Self::I16(n) => fixed(out, b's', &n.to_be_bytes()),
            Self::U16(n) => fixed(out, b'u', &n.to_be_bytes()),
            Self::I32(n) => fixed(out, b'I', &n.to_be_bytes()),
            Self::U32(n) => fixed(out, b'i', &n.to_be_bytes()),
            Self::I64(n) => fixed(out, b'l', &n.to_be_bytes()),
            Self::F32(n) => fixed(out, b'f', &n.to_be_bytes()),
            Self::F64(n) => fixed(out, b'd', &n.to_be_bytes()),
            Self::Decimal { scale, value } => {
                fixed(out, b'D', &[scale]);
                out.put_u32(value);
            }
            Self::Text(text) => sized(out, b'S', text),
            Self::Bytes(bytes) => sized(out, b'x', bytes),
            Self::Timestamp(seconds) => fixed(out, b'T', &seconds.to_be_bytes()),
            Self::Array(array) => sized(out, b'A', array.as_bytes()),
            Self::Table(table) => sized(out, b'F', table.as_bytes()),
            Self::Void => out.push(b'V'),
        }
    }
}

/// Text appears without quotes, as in RabbitMQ's error texts.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(flag) => flag.fmt(f),
            Self::I8(n) => n.fmt(f),
            Self::U8(n) => n.fmt(f),
            Self::I16(n) => n.fmt(f),
            Self::U16(n) => n.fmt(f),
            Self::I32(n) => n.fmt(f),
            Self::U32(n) => n.fmt(f),
            Self::I64(n) => n.fmt(f),
            Self::F32(n) => write!(f, "{n:?}"),
            Self::F64(n) => write!(f, "{n:?}"),
            Self::Decimal { scale: 0, value } => value.fmt(f),
            Self::Decimal { scale, value } => {
                let scale = usize::from(scale);
                let digits = format!("{value:0width$}", width = scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{whole}.{fraction}")
            }
            Self::Text(text) => String::from_utf8_lossy(text).fmt(f),
            Self::Bytes(bytes) => bytes.escape_ascii().fmt(f),
            Self::Timestamp(seconds) => seconds.fmt(f),
            Self::Array(array) => array.fmt(f),
            Self::Table(table) => table.fmt(f),
            Self::Void => f.write_str("undefined"),
        }
    }
}
