//! Field tables as JSON, and back.

use base64::prelude::{BASE64_STANDARD, Engine};
use leveret_fields::{ArrayBuf, MAX_DEPTH, Table, TableBuf, Value};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value as Json};
use utoipa::ToSchema;

/// Arguments, headers or a policy's keys. A null or an empty list stands for an empty object.
#[derive(Clone, Default, ToSchema)]
#[schema(value_type = HashMap<String, Value>)]
pub(crate) struct Fields(pub(crate) TableBuf);

pub(crate) struct Field<'a>(pub(crate) Value<'a>);

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Bool(flag) => out.serialize_bool(flag),
            Value::F32(number) => out.serialize_f32(number),
            Value::F64(_) | Value::Decimal { .. } => self.0.as_f64().serialize(out),
            Value::Text(text) => out.serialize_str(&String::from_utf8_lossy(text)),
            Value::Bytes(bytes) => out.serialize_str(&BASE64_STANDARD.encode(bytes)),
            Value::Timestamp(seconds) => out.serialize_u64(seconds),
            Value::Array(array) => out.collect_seq(array.iter().map(Field)),
            Value::Table(table) => {
                out.collect_map(table.iter().map(|(key, value)| (String::from_utf8_lossy(key), Field(value))))
            }
            integer_or_void => integer_or_void.as_i64().serialize(out),
        }
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Field(Value::Table(self.0.as_table())).serialize(out)
    }
}

/// Hands `take` the value, which may use `levels` more levels.
fn convert(json: &Json, levels: usize, take: &mut dyn FnMut(Value<'_>)) -> Result<(), String> {
    match json {
        Json::Null => take(Value::Void),
        Json::Bool(flag) => take(Value::Bool(*flag)),
        Json::String(text) => take(Value::Text(text.as_bytes())),
        Json::Number(number) => take(match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => Value::I64(integer),
            (None, Some(float)) if number.is_f64() => Value::F64(float),
            _ => return Err(format!("{number} does not fit a signed 64-bit integer")),
        }),
        Json::Array(items) => {
            let (mut array, levels) = (ArrayBuf::new(), deeper(levels)?);
            items.iter().try_for_each(|item| convert(item, levels, &mut |value| array.push(value)))?;
            take(Value::Array(array.as_array()));
        }
        Json::Object(entries) => take(Value::Table(table(entries, levels)?.as_table())),
    }
    Ok(())
}

fn deeper(levels: usize) -> Result<usize, String> {
    levels.checked_sub(1).ok_or_else(|| format!("values may nest {MAX_DEPTH} deep"))
}

fn table(entries: &Map<String, Json>, levels: usize) -> Result<TableBuf, String> {
    let (mut table, levels) = (TableBuf::new(), deeper(levels)?);
    for (key, json) in entries {
        if key.len() > u8::MAX.into() {
            return Err(format!("a key may have 255 bytes, not {}", key.len()));
        }
        convert(json, levels, &mut |value| table.push(key, value))?;
    }
    Ok(table.as_table().sorted())
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::Object(entries) => table(&entries, MAX_DEPTH).map(Self).map_err(D::Error::custom),
            Json::Null => Ok(Self::default()),
            Json::Array(items) if items.is_empty() => Ok(Self::default()),
            _ => Err(D::Error::custom("expected an object")),
        }
    }
}

impl Fields {
    /// In order of their keys, so that an export does not depend on how a client wrote them.
    pub(crate) fn sorted(table: Table<'_>) -> Self {
        Self(table.sorted())
    }
}

/// Any value, as the one entry of a table.
pub(crate) fn wrap(json: Json) -> Result<TableBuf, String> {
    table(&Map::from_iter([(String::new(), json)]), MAX_DEPTH)
}

pub(crate) fn unwrap(table: &TableBuf) -> Json {
    to_json(&table.as_table().iter().next().map(|(_, value)| Field(value)))
}

pub(crate) fn to_json(value: &impl Serialize) -> Json {
    serde_json::to_value(value).expect("plain data serialises")
}
