//! Header values as index keys: two values match exactly when their canonical bytes are equal.

use leveret_fields::Value;
use smallvec::SmallVec;

/// Holds a UUID or a typical name without allocating.
pub(crate) type Canonical = SmallVec<[u8; 64]>;

/// As in RabbitMQ, the width of a number does not count, nor whether a string is text or bytes, but `1`,
/// `1.0` and `"1"` all differ, and tables and arrays must be encoded identically.
pub(crate) fn canonical(value: Value<'_>) -> Canonical {
    let integer = |n: i128| tagged(b'i', &n.to_ne_bytes());
    let float = |n: f64| tagged(b'f', &n.to_ne_bytes());
    match value {
        Value::Bool(flag) => tagged(b't', &[flag.into()]),
        Value::I8(n) => integer(n.into()),
        Value::U8(n) => integer(n.into()),
        Value::I16(n) => integer(n.into()),
        Value::U16(n) => integer(n.into()),
        Value::I32(n) => integer(n.into()),
        Value::U32(n) => integer(n.into()),
        Value::I64(n) => integer(n.into()),
        Value::Timestamp(seconds) => integer(seconds.into()),
        Value::F32(n) => float(n.into()),
        Value::F64(n) => float(n),
        Value::Decimal { scale, value } => {
            let [a, b, c, d] = value.to_ne_bytes();
            tagged(b'D', &[scale, a, b, c, d])
        }
        Value::Text(bytes) | Value::Bytes(bytes) => tagged(b'S', bytes),
        Value::Array(array) => tagged(b'A', array.as_bytes()),
        Value::Table(table) => tagged(b'F', table.as_bytes()),
        Value::Void => tagged(b'V', &[]),
    }
}

fn tagged(tag: u8, bytes: &[u8]) -> Canonical {
    let mut canonical = Canonical::new();
    canonical.push(tag);
    canonical.extend_from_slice(bytes);
    canonical
}
