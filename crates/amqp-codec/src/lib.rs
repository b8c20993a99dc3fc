//! AMQP 0-9-1 frames and methods, as RabbitMQ speaks them.
//!
//! Decoding borrows the input and never allocates or panics; encoding appends whole frames to a buffer.
//! There is no I/O and no connection state here, so the broker and the client share all of it.

mod argument;
mod content;
mod delivery;
mod frame;
mod method;
mod method_macro;
mod methods;
mod reply;

pub use content::{BASIC_CLASS, ContentHeader, encode_body, encode_body_frame, encode_content};
pub use delivery::DeliveryHead;
pub use frame::{
    FRAME_END, FRAME_HEAD_LEN, FRAME_MIN_SIZE, FRAME_OVERHEAD, Frame, FrameError, FrameHead, FrameKind,
    HEARTBEAT_FRAME, PROTOCOL_HEADER, encode_heartbeat, frame_head,
};
pub use method::{MethodError, MethodId};
pub use methods::Method;
pub use reply::ReplyCode;
