//! A session for a caller that has no connection of its own and awaits each answer, such as an HTTP request.

use std::sync::Arc;
use std::task::Wake;

use leveret_fields::Properties;
use leveret_shard::{Delivery, Message, Outcome};
use tokio::sync::Notify;

use super::{Admission, Barrier, Fetched, MAX_BODY_BYTES, Peer, Session};
use crate::{Broker, Destination, Error, User};

const CHANNEL: u16 = 1;

#[derive(Default)]
struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

#[derive(Default)]
pub struct Answers {
    barriers: Vec<Barrier>,
    messages: Vec<Message>,
    cancelled: bool,
    unroutable: bool,
    /// Whether the last publish was confirmed, once it has an answer.
    confirmed: Option<bool>,
}

impl Peer for Answers {
    fn hold(&mut self, barrier: Barrier) {
        self.barriers.push(barrier);
    }

    fn deliver(&mut self, _: u16, _: &str, _: u64, delivery: &Delivery) {
        self.messages.push(delivery.message.clone());
    }

    fn cancelled(&mut self, _: u16, _: &str) {
        self.cancelled = true;
    }

    fn unroutable(&mut self, _: u16, _: &Message) {
        self.unroutable = true;
    }

    fn refused(&mut self, _: u16, _: u64) {
        self.confirmed = Some(false);
    }

    fn confirmed(&mut self, _: u16, _: u64, _: u64) {
        self.confirmed = Some(true);
    }
}

pub struct Errand {
    session: Session,
    answers: Answers,
    signal: Arc<Signal>,
}

impl Errand {
    pub fn new(broker: &Broker, user: &User, vhost: &str) -> Result<Self, Error> {
        let signal = Arc::new(Signal::default());
        let mut session = Session::open(broker.0.clone(), user, vhost, None, signal.clone().into())?;
        session.open_channel(CHANNEL)?;
        Ok(Self { session, answers: Answers::default(), signal })
    }

    /// Waits until nothing holds the answers back and `is_done`.
    async fn until(&mut self, is_done: impl Fn(&Session, &Answers) -> bool) {
        loop {
            self.session.exchange(self.answers.messages.is_empty(), &mut self.answers);
            self.answers.barriers.retain(|&barrier| !self.session.has_passed(barrier));
            if self.answers.barriers.is_empty() && is_done(&self.session, &self.answers) {
                return;
            }
            self.signal.0.notified().await;
        }
    }

    /// Makes a request, and returns once its result is safe to tell.
    pub async fn run<T>(
        mut self,
        request: impl FnOnce(&mut Session, &mut Answers) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let result = request(&mut self.session, &mut self.answers)?;
        self.session.close(&mut self.answers);
        self.until(|_, _| true).await;
        Ok(result)
    }

    /// Returns whether the message was routed, once it is confirmed.
    pub async fn publish(
        mut self,
        (exchange, routing_key): (&str, &str),
        properties: Properties<'_>,
        body: &[u8],
    ) -> Result<bool, Error> {
        crate::Name::from(exchange).check_length("exchange")?;
        crate::Name::from(routing_key).check_length("routing key")?;
        let mut encoded = Vec::new();
        properties.encode(&mut encoded);
        let properties =
            Properties::parse(&encoded).map_err(|error| Error::Precondition(error.to_string()))?;
        let address = (exchange.as_bytes(), routing_key.as_bytes());
        self.session.select_confirms(CHANNEL)?;
        match self.session.admit(CHANNEL, address, (&properties, &encoded), body.len() as u64, false)? {
            Admission::Blocked(shortage) => {
                return Err(Error::Unavailable(format!("publishers are blocked: {}", shortage.reason())));
            }
            Admission::Open(mut publication) => {
                publication.draft.extend(body);
                self.session.publish(CHANNEL, publication, true)?;
            }
        }
        self.until(|_, answers| answers.confirmed.is_some()).await;
        if self.answers.confirmed == Some(false) {
            return Err(Error::Precondition("the message was rejected by a full queue".into()));
        }
        Ok(!self.answers.unroutable)
    }

    /// Takes up to `count` messages, or fewer if they are large, and settles them all alike.
    pub async fn get(self, queue: &str, count: u64, outcome: Outcome) -> Result<Vec<Fetched>, Error> {
        /// About what a message costs in the answer, beyond its body.
        const OVERHEAD_BYTES: u64 = 1024;
        self.run(|session, answers| {
            let (mut messages, mut bytes) = (Vec::new(), 0);
            let mut failure = Ok(());
            while (messages.len() as u64) < count && bytes < MAX_BODY_BYTES {
                match session.get(CHANNEL, queue, false, answers) {
                    Ok(Some(fetched)) => {
                        bytes += fetched.delivery.message.body().len() as u64 + OVERHEAD_BYTES;
                        messages.push(fetched);
                    }
                    other => {
                        failure = other.map(drop);
                        break;
                    }
                }
            }
            // Those that were fetched before a failure are not told, so they must stay.
            session.settle(CHANNEL, 0, true, if failure.is_ok() { outcome } else { Outcome::Released })?;
            session.exchange(false, answers);
            failure.map(|()| messages)
        })
        .await
    }

    /// Starts copying what arrives at a queue or an exchange, for `tapped`.
    pub fn tap(&mut self, source: &Destination) -> Result<(), Error> {
        self.session.tap(CHANNEL, source)
    }

    /// The next copies. `None` once the source, the right to read it or the broker is gone. It can be cancelled.
    pub async fn tapped(&mut self) -> Option<Vec<Message>> {
        self.until(|session, answers| {
            !answers.messages.is_empty() || answers.cancelled || session.dismissal().is_some()
        })
        .await;
        let messages = std::mem::take(&mut self.answers.messages);
        (!messages.is_empty() && self.session.dismissal().is_none()).then_some(messages)
    }
}
