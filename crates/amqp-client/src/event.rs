//! What the broker sends, copied out of the buffer: a method and any content that came with it.

use std::collections::HashMap;
use std::fmt;

use leveret_amqp_codec::{ContentHeader, Frame, FrameKind, Method};
use leveret_fields::Properties;

use crate::Error;

#[derive(Clone, PartialEq, Eq)]
pub struct Event {
    channel: u16,
    method: Vec<u8>,
    properties: Option<Vec<u8>>,
    body: Vec<u8>,
}

impl Event {
    pub fn channel(&self) -> u16 {
        self.channel
    }

    pub fn method(&self) -> Method<'_> {
        Method::decode(&self.method).expect("validated on arrival")
    }

    /// Empty for a method without content.
    pub fn properties(&self) -> Properties<'_> {
        let parse = |bytes| Properties::parse(bytes).expect("validated on arrival");
        self.properties.as_deref().map(parse).unwrap_or_default()
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} on channel {} with a body of {} bytes", self.method(), self.channel, self.body.len())
    }
}

/// Joins frames into events. The frames of different channels may interleave.
#[derive(Default)]
pub(crate) struct Assembler {
    /// With the body size, once the header has given it.
    unfinished: HashMap<u16, (Event, Option<u64>)>,
}

impl Assembler {
    pub(crate) fn push(&mut self, frame: Frame<'_>) -> Result<Option<Event>, Error> {
        let Frame { kind, channel, payload } = frame;
        let (event, body_size) = match (kind, self.unfinished.remove(&channel)) {
            (FrameKind::Heartbeat, None) => return Ok(None),
            (FrameKind::Method, None) => {
                let has_content = Method::decode(payload)?.has_content();
                let event = Event { channel, method: payload.to_vec(), properties: None, body: Vec::new() };
                (event, (!has_content).then_some(0))
            }
            (FrameKind::Header, Some((mut event, None))) => {
                let header = ContentHeader::decode(payload).map_err(Error::Header)?;
                Properties::parse(header.properties).map_err(Error::Header)?;
                event.properties = Some(header.properties.to_vec());
                (event, Some(header.body_size))
            }
            (FrameKind::Body, Some((mut event, Some(size))))
                if (event.body.len() + payload.len()) as u64 <= size =>
            {
                event.body.extend_from_slice(payload);
                (event, Some(size))
            }
            _ => return Err(Error::Unexpected("a frame")),
        };
        if body_size == Some(event.body.len() as u64) {
            return Ok(Some(event));
        }
        self.unfinished.insert(channel, (event, body_size));
        Ok(None)
    }
}
