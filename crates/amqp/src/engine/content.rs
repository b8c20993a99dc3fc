//! Puts a published message together from its method, header and body frames.

use leveret_amqp_codec::{BASIC_CLASS, ContentHeader, Frame, FrameKind, MethodId, ReplyCode};
use leveret_broker::{Admission, MAX_BODY_BYTES, Publication};
use leveret_fields::Properties;

use super::{Engine, Step};
use crate::fault::Fault;

const PUBLISH: MethodId = MethodId { class: BASIC_CLASS, method: 40 };
/// What the unfinished messages on all channels of a connection may declare together.
const MAX_ARRIVING_BYTES: u64 = 4 * MAX_BODY_BYTES;

/// What a channel expects next.
#[derive(Default)]
pub(super) enum Content {
    #[default]
    None,
    Header {
        exchange_len: usize,
        mandatory: bool,
    },
    Body {
        publication: Publication,
        body_bytes: u64,
        mandatory: bool,
    },
}

pub(super) fn unexpected(text: &str) -> Fault {
    Fault::new(ReplyCode::UnexpectedFrame, text)
}

fn unexpected_in_body() -> Fault {
    unexpected("expected content body, got non content body frame instead")
}

/// Adds a body frame's payload, and says whether the body is complete.
#[inline(always)]
fn extend(publication: &mut Publication, payload: &[u8]) -> Result<bool, Fault> {
    if payload.len() > publication.draft.missing_bytes() {
        return Err(unexpected_in_body());
    }
    publication.draft.extend(payload);
    Ok(publication.draft.missing_bytes() == 0)
}

impl Engine {
    /// The next frame in `rest`, if it is all there and continues the channel's message.
    #[inline(always)]
    fn peek<'a>(&self, rest: &'a [u8], channel: u16, kind: FrameKind) -> Option<Frame<'a>> {
        Frame::parse(rest, self.terms.frame_max)
            .ok()
            .flatten()
            .filter(|frame| frame.channel == channel && frame.kind == kind)
    }

    /// A message whose frames have arrived together is taken from `rest` without the channel holding any state.
    #[inline(always)]
    pub(super) fn on_publish(
        &mut self,
        number: u16,
        address: (&[u8], &[u8]),
        mandatory: bool,
        rest: &mut &[u8],
    ) -> Result<(), Fault> {
        if let Some(header) = self.peek(rest, number, FrameKind::Header)
            && let (Admission::Open(mut publication), body_bytes) =
                self.admit(number, address, header.payload, false)?
        {
            *rest = &rest[header.wire_len()..];
            while publication.draft.missing_bytes() > 0 {
                let Some(body) = self.peek(rest, number, FrameKind::Body) else {
                    return self.await_body(number, publication, body_bytes, mandatory);
                };
                *rest = &rest[body.wire_len()..];
                extend(&mut publication, body.payload)?;
            }
            return Ok(self.session.publish(number, publication, mandatory)?);
        }
        let (channel, (exchange, routing_key)) = (self.channels.at(number), address);
        channel.address.clear();
        channel.address.extend(exchange.iter().chain(routing_key));
        channel.content = Content::Header { exchange_len: exchange.len(), mandatory };
        Ok(())
    }

    #[inline(always)]
    fn admit(
        &mut self,
        number: u16,
        address: (&[u8], &[u8]),
        header: &[u8],
        leaving: bool,
    ) -> Result<(Admission, u64), Fault> {
        let malformed =
            |error| Fault::new(ReplyCode::FrameError, format_args!("malformed content header: {error}"));
        let ContentHeader { class, body_size, properties: encoded } =
            ContentHeader::decode(header).map_err(malformed)?;
        if class != BASIC_CLASS {
            return Err(unexpected(&format!(
                "expected content header for class 60, got one for class {class} instead"
            )));
        }
        let properties = Properties::parse(encoded).map_err(malformed)?;
        Ok((self.session.admit(number, address, (&properties, encoded), body_size, leaving)?, body_size))
    }

    fn await_body(
        &mut self,
        number: u16,
        publication: Publication,
        body_bytes: u64,
        mandatory: bool,
    ) -> Result<(), Fault> {
        if self.arriving_bytes + body_bytes > MAX_ARRIVING_BYTES {
            let text =
                format!("the unfinished messages of a connection may total {MAX_ARRIVING_BYTES} bytes");
            return Err(Fault::new(ReplyCode::ResourceError, text));
        }
        self.arriving_bytes += body_bytes;
        self.channels.at(number).content = Content::Body { publication, body_bytes, mandatory };
        Ok(())
    }

    pub(super) fn take_content(&mut self, number: u16) -> Content {
        let content = std::mem::take(&mut self.channels.at(number).content);
        if let Content::Body { body_bytes, .. } = content {
            self.arriving_bytes -= body_bytes;
        }
        content
    }

    /// Handles a frame that is not a method, or that comes while the channel expects content.
    pub(super) fn on_content(&mut self, frame: Frame<'_>) -> Result<Step, Fault> {
        let number = frame.channel;
        let handled = match (self.take_content(number), frame.kind) {
            (Content::None, _) => {
                return Err(unexpected("expected method frame, got non method frame instead"));
            }
            (Content::Header { exchange_len, mandatory }, FrameKind::Header) => {
                self.on_header(frame, exchange_len, mandatory)
            }
            (Content::Header { .. }, _) => {
                Err(unexpected("expected content header for class 60, got non content header frame instead"))
            }
            (Content::Body { publication, body_bytes, mandatory }, FrameKind::Body) => {
                self.on_body(number, publication, frame.payload, body_bytes, mandatory)
            }
            (Content::Body { .. }, _) => Err(unexpected_in_body()),
        };
        handled.map_err(|fault| fault.caused_by(PUBLISH))
    }

    fn on_header(&mut self, frame: Frame<'_>, exchange_len: usize, mandatory: bool) -> Result<Step, Fault> {
        let channel = self.channels.at(frame.channel);
        let (address, leaving) = (std::mem::take(&mut channel.address), channel.leaving);
        let admitted = self.admit(frame.channel, address.split_at(exchange_len), frame.payload, leaving);
        self.channels.at(frame.channel).address = address;
        match admitted? {
            (Admission::Open(publication), body_bytes) => {
                self.on_body(frame.channel, publication, &[], body_bytes, mandatory)
            }
            (Admission::Blocked(shortage), _) => {
                self.channels.at(frame.channel).content = Content::Header { exchange_len, mandatory };
                Ok(Step::Blocked(shortage))
            }
        }
    }

    fn on_body(
        &mut self,
        number: u16,
        mut publication: Publication,
        payload: &[u8],
        body_bytes: u64,
        mandatory: bool,
    ) -> Result<Step, Fault> {
        if extend(&mut publication, payload)? {
            self.session.publish(number, publication, mandatory)?;
        } else {
            self.await_body(number, publication, body_bytes, mandatory)?;
        }
        Ok(Step::Done)
    }
}
