//! The ways in which encoded fields can be wrong.

use crate::MAX_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FieldError {
    #[error("a field runs past the end of its data")]
    Truncated,
    #[error("bytes are left after the last field")]
    TrailingBytes,
    #[error("unknown field type {0:#04x}")]
    UnknownType(u8),
    #[error("tables and arrays are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("property flags name a property that does not exist")]
    UnknownProperty,
}
