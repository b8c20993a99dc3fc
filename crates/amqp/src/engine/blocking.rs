//! A connection whose publishes are blocked. Their frames are put aside, up to an allowance, so that its
//! acknowledgements, its other channels and its close still get through.

use foldhash::HashMap;
use leveret_amqp_codec::{Frame, FrameKind, Method};
use leveret_broker::Shortage;

use super::methods::settlement;
use super::{Engine, Phase, Step};

const ALLOWANCE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Stash {
    frames: Vec<u8>,
    /// The channels that have frames here, and whether those are publishes only, which a settlement may overtake.
    channels: HashMap<u16, bool>,
}

impl Stash {
    fn is_full(&self) -> bool {
        self.frames.len() >= ALLOWANCE_BYTES
    }

    fn push(&mut self, channel: u16, bytes: &[u8], is_publish: bool) {
        *self.channels.entry(channel).or_insert(true) &= is_publish;
        self.frames.extend_from_slice(bytes);
    }
}

fn method_of(frame: Frame<'_>) -> Option<Method<'_>> {
    (frame.kind == FrameKind::Method).then(|| Method::decode(frame.payload).ok()).flatten()
}

impl Engine {
    pub(crate) fn is_blocked(&self) -> bool {
        self.stash.is_some()
    }

    /// Whether it has used up its allowance, so that its socket is not read.
    pub(crate) fn is_stash_full(&self) -> bool {
        self.stash.as_ref().is_some_and(|stash| stash.is_full())
    }

    pub(super) fn block(&mut self, shortage: Shortage, header: Frame<'_>, bytes: &[u8]) {
        if self.stash.is_none() && self.terms.wants_blocked {
            self.output.send(0, Method::ConnectionBlocked { reason: shortage.reason().as_bytes() });
        }
        self.stash.get_or_insert_default().push(header.channel, bytes, true);
    }

    pub(super) fn handle_while_blocked(&mut self, frame: Frame<'_>, bytes: &[u8]) {
        let is_close =
            matches!(method_of(frame), Some(Method::ConnectionClose { .. } | Method::ChannelClose { .. }));
        if self.set_aside(frame, bytes) && is_close {
            let closed =
                self.channels.iter_mut().filter(|(number, _)| frame.channel == 0 || *number == frame.channel);
            closed.for_each(|(_, channel)| channel.leaving = true);
            self.retry_blocked();
        }
    }

    /// Handles the frame if it can go ahead, and otherwise returns true.
    fn set_aside(&mut self, frame: Frame<'_>, bytes: &[u8]) -> bool {
        let (stash, method) = (self.stash.get_or_insert_default(), method_of(frame));
        let must_wait = match (stash.channels.get(&frame.channel), method) {
            (None, Some(Method::ConnectionClose { .. })) => !stash.frames.is_empty(),
            (None, _) => false,
            (Some(true), Some(method)) if let Some((tag, multiple, outcome)) = settlement(method) => {
                // One that is wrong waits, so that the channel fails where the client expects it to.
                if self.session.settle(frame.channel, tag, multiple, outcome).is_ok() {
                    return false;
                }
                true
            }
            (Some(_), _) => true,
        };
        if must_wait {
            let is_publish =
                frame.kind != FrameKind::Method || matches!(method, Some(Method::BasicPublish { .. }));
            stash.push(frame.channel, bytes, is_publish);
        } else if let Step::Blocked(shortage) = self.handle(frame, &mut &[][..]) {
            self.block(shortage, frame, bytes);
        }
        must_wait
    }

    /// Takes what was put aside, despite the shortage, from a connection that is ending.
    pub(crate) fn take_leave(&mut self) {
        self.channels.iter_mut().for_each(|(_, channel)| channel.leaving = true);
        self.retry_blocked();
    }

    /// Tries again what was put aside.
    pub(crate) fn retry_blocked(&mut self) {
        let Some(stash) = &mut self.stash else { return };
        let frames = std::mem::take(&mut **stash).frames;
        let mut rest = &frames[..];
        while let Ok(Some(frame)) = Frame::parse(rest, self.terms.frame_max)
            && self.phase == Phase::Open
        {
            let (bytes, after) = rest.split_at(frame.wire_len());
            rest = after;
            self.set_aside(frame, bytes);
        }
        let unblocked = self.stash.take_if(|stash| stash.frames.is_empty()).is_some();
        if unblocked && self.phase == Phase::Open && self.terms.wants_blocked {
            self.output.send(0, Method::ConnectionUnblocked);
        }
    }
}
