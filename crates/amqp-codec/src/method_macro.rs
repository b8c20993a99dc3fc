//! Turns the table of methods into the `Method` enum and a decoder and an encoder for each variant.

macro_rules! argument_type {
    (bit $a:lifetime) => { bool };
    (octet $a:lifetime) => { u8 };
    (short $a:lifetime) => { u16 };
    (long $a:lifetime) => { u32 };
    (longlong $a:lifetime) => { u64 };
    (shortstr $a:lifetime) => { &$a [u8] };
    (longstr $a:lifetime) => { &$a [u8] };
    (table $a:lifetime) => { leveret_fields::Table<$a> };
}

/// A row is `class method "name" Variant [reserved] { arguments } [reserved];`, the last three optional.
/// Reserved arguments are skipped when read and written as zero.
macro_rules! methods {
    ($(
        $(#[$doc:meta])*
        $class:literal $method:literal $name:literal $variant:ident
        $([$($before:ident),+])? $({ $($field:ident: $type:ident),+ $(,)? } $([$($after:ident),+])?)?;
    )*) => {
        /// A method and its arguments. Strings are bytes, because RabbitMQ does not insist on UTF-8.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method<'a> {
            $($(#[$doc])* $variant $({ $($field: argument_type!($type 'a)),+ })?,)*
        }

        impl<'a> Method<'a> {
            pub fn id(&self) -> MethodId {
                match self {
                    $(Self::$variant { .. } => layout::$variant::ID,)*
                }
            }

            /// The specification's name, such as `queue.declare`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }

            pub(crate) fn decode_any(id: MethodId, arguments: &'a [u8]) -> Result<Self, MethodError> {
                match id {
                    $(layout::$variant::ID => decode_as::<layout::$variant>(arguments),)*
                    _ => Err(MethodError::Unknown { id }),
                }
            }

            pub(crate) fn encode_any(&self, channel: u16, out: &mut BytesMut) {
                match self {
                    $(Self::$variant { .. } => encode_as::<layout::$variant>(self, channel, out),)*
                }
            }
        }

        impl MethodId {
            /// The method's name, if there is such a method.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(layout::$variant::ID => Some($name),)*
                    _ => None,
                }
            }
        }

        pub(crate) mod layout {
            $(pub(crate) struct $variant;)*
        }

        $(impl Layout for layout::$variant {
            const ID: MethodId = MethodId { class: $class, method: $method };

            #[inline(always)]
            fn read<'a>(_reader: &mut ArgumentReader<'a>) -> Result<Method<'a>, FieldError> {
                $($(_reader.$before()?;)+)?
                $($(let $field = _reader.$type()?;)+ $($(_reader.$after()?;)+)?)?
                Ok(Method::$variant $({ $($field),+ })?)
            }

            #[inline(always)]
            fn write(method: &Method<'_>, _writer: &mut ArgumentWriter<'_, impl Sink>) {
                let Method::$variant $({ $($field),+ })? = *method else {
                    unreachable!("the layout is chosen by the variant")
                };
                $($(_writer.$before(Default::default());)+)?
                $($(_writer.$type($field);)+ $($(_writer.$after(Default::default());)+)?)?
            }
        })*
    };
}

pub(crate) use {argument_type, methods};
