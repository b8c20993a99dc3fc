//! Why a binding is refused.

use leveret_fields::Value;

/// Displays as RabbitMQ's text for the same mistake. Values are held as they appear in that text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BindingError {
    #[error("Invalid x-match field value {value}; expected all, any, all-with-x, or any-with-x")]
    MatchValue { value: String },
    #[error("Invalid x-match field type {type_name} (value {value}); expected longstr")]
    MatchType { type_name: &'static str, value: String },
}

impl BindingError {
    pub(crate) fn invalid_match(found: Value<'_>) -> Self {
        match found {
            Value::Text(text) => Self::MatchValue { value: erlang_binary(text) },
            Value::Bytes(bytes) => {
                Self::MatchType { type_name: found.type_name(), value: erlang_binary(bytes) }
            }
            _ => Self::MatchType { type_name: found.type_name(), value: found.to_string() },
        }
    }
}

fn erlang_binary(bytes: &[u8]) -> String {
    match String::from_utf8_lossy(bytes) {
        text if text.is_empty() => "<<>>".to_owned(),
        text if text.is_ascii() => format!("<<{text:?}>>"),
        text => format!("<<{text:?}/utf8>>"),
    }
}
