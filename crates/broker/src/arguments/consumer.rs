//! The arguments of a consumer.

use leveret_fields::Value;
use leveret_shard::{Millis, QueueKind, StreamStart};

use super::{Arguments, interval};
use crate::Error;

const OFFSET: &str = "x-stream-offset";

impl Arguments<'_> {
    pub(crate) fn consumer_priority(&self) -> Result<i64, Error> {
        Ok(self.integer("x-priority", i64::MIN..=i64::MAX)?.unwrap_or(0))
    }

    pub(crate) fn stream_start(&self, kind: QueueKind, now: Millis) -> Result<StreamStart, Error> {
        if kind != QueueKind::Stream {
            self.forbid(OFFSET, "only streams support it")?;
        }
        let offset = self
            .table
            .get(OFFSET)
            .map(|value| if let Value::Bytes(text) = value { Value::Text(text) } else { value });
        Ok(match offset {
            None | Some(Value::Text(b"next")) => StreamStart::Next,
            Some(Value::Text(b"first")) => StreamStart::First,
            Some(Value::Text(b"last")) => StreamStart::Last,
            Some(Value::Timestamp(seconds)) => StreamStart::Time(seconds.saturating_mul(1000)),
            Some(text @ Value::Text(_)) => {
                let unknown = || self.invalid(OFFSET, format_args!("{{invalid_stream_offset_arg,{text}}}"));
                StreamStart::Time(now.saturating_sub(text.as_str().and_then(interval).ok_or_else(unknown)?))
            }
            Some(_) => StreamStart::Offset(self.count(OFFSET)?.expect("it is there")),
        })
    }
}
