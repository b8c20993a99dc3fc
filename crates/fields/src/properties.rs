//! The properties of a message: a word of flags, then the value of each property whose flag is set.

use bytes::BufMut;

use crate::{FieldError, Reader, Table, TableBuf, Value, put_short_bytes, put_table};

/// The lowest two flags: a fifteenth property, and "another flags word follows".
const UNUSED_FLAGS: u16 = 0b11;

macro_rules! properties {
    ($($(#[$doc:meta])* $bit:literal $name:ident: $type:ty = $read:ident / $write:path,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Properties<'a> {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl<'a> Properties<'a> {
            #[inline(always)]
fn read_flagged(flags: u16, mut reader: Reader<'a>) -> Result<Self, FieldError> {
                let properties = Self {
                    $($name: if flags & (1 << $bit) == 0 { None } else { Some(reader.$read()?) },)*
                };
                reader.finish()?;
                Ok(properties)
            }

            /// Writes the flags word and the properties.
            pub fn encode(&self, out: &mut impl BufMut) {
                out.put_u16($(u16::from(self.$name.is_some()) << $bit)|*);
                $(if let Some(value) = self.$name {
                    $write(out, value);
                })*
            }
        }
    };
}

properties! {
    15 content_type: &'a [u8] = short_bytes / put_short_bytes,
    14 content_encoding: &'a [u8] = short_bytes / put_short_bytes,
    13 headers: Table<'a> = table / put_table,
    /// 2 is persistent.
    12 delivery_mode: u8 = u8 / BufMut::put_u8,
    11 priority: u8 = u8 / BufMut::put_u8,
    10 correlation_id: &'a [u8] = short_bytes / put_short_bytes,
    9 reply_to: &'a [u8] = short_bytes / put_short_bytes,
    /// Milliseconds to live, in decimal digits.
    8 expiration: &'a [u8] = short_bytes / put_short_bytes,
    7 message_id: &'a [u8] = short_bytes / put_short_bytes,
    /// Seconds since the Unix epoch.
    6 timestamp: u64 = u64 / BufMut::put_u64,
    /// The property that AMQP calls `type`.
    5 kind: &'a [u8] = short_bytes / put_short_bytes,
    4 user_id: &'a [u8] = short_bytes / put_short_bytes,
    3 app_id: &'a [u8] = short_bytes / put_short_bytes,
    2 cluster_id: &'a [u8] = short_bytes / put_short_bytes,
}

impl<'a> Properties<'a> {
    /// Validates a content header from its flags word to its end.
    ///
    /// Consumers get these bytes as they are, so whatever could trip their decoders is refused here.
    /// It is inlined so that only the fields that the caller reads are ever stored.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, FieldError> {
        let mut reader = Reader::new(bytes);
        match reader.u16()? {
            flags if flags & UNUSED_FLAGS != 0 => Err(FieldError::UnknownProperty),
            flags => Self::read_flagged(flags, reader),
        }
    }

    /// The properties that are text, by RabbitMQ's names.
    pub fn texts(&mut self) -> [(&'static str, &mut Option<&'a [u8]>); 10] {
        [
            ("content_type", &mut self.content_type),
            ("content_encoding", &mut self.content_encoding),
            ("correlation_id", &mut self.correlation_id),
            ("reply_to", &mut self.reply_to),
            ("expiration", &mut self.expiration),
            ("message_id", &mut self.message_id),
            ("type", &mut self.kind),
            ("user_id", &mut self.user_id),
            ("app_id", &mut self.app_id),
            ("cluster_id", &mut self.cluster_id),
        ]
    }

    /// Those that are set, by RabbitMQ's names. The result is one level deeper than the headers.
    pub fn to_table(mut self) -> TableBuf {
        let others = [
            ("headers", self.headers.map(Value::Table)),
            ("delivery_mode", self.delivery_mode.map(|mode| Value::I32(mode.into()))),
            ("priority", self.priority.map(|priority| Value::I32(priority.into()))),
            ("timestamp", self.timestamp.map(Value::Timestamp)),
        ];
        let texts = self.texts().map(|(name, text)| (name, text.map(Value::Text)));
        texts.into_iter().chain(others).filter_map(|(name, value)| Some((name, value?))).collect()
    }

    #[inline]
    pub fn is_persistent(&self) -> bool {
        self.delivery_mode == Some(2)
    }
}
