//! Finds the queues of a message, through bindings between exchanges, alternates, copies and delays.

use foldhash::HashSet;
use leveret_fields::Table;
use leveret_shard::{Envelope, InvalidMessage, Message, QueueId, Routes};

use super::exchange::Index;
use super::{Catalog, ExchangeKey, Target};

/// A search's buffers, kept from one message to the next.
#[derive(Default)]
pub(crate) struct Search {
    pub(crate) queues: Vec<QueueId>,
    /// Where it started.
    pub(crate) exchange: ExchangeKey,
    /// The taps that the message passes. They are no part of its route.
    pub(crate) taps: Vec<QueueId>,
    /// Whether a tap or the firehose wants a copy.
    pub(crate) observed: bool,
    found: Vec<Target>,
    ahead: Vec<ExchangeKey>,
    /// The version of the catalog in which `queues` is the answer for every message with this address.
    valid_in: Option<u64>,
    address: ([u8; 2], Vec<u8>),
    read_content: bool,
}

impl Search {
    /// Publishers tend to repeat themselves.
    #[inline]
    pub(crate) fn has_answer(&self, version: u64, message: &Message) -> bool {
        self.valid_in == Some(version) && message.address() == (self.address.0, &self.address.1[..])
    }

    #[inline]
    pub(crate) fn keep_answer(&mut self, version: u64, message: &Message) {
        if !self.read_content {
            let (head, names) = message.address();
            (self.valid_in, self.address.0) = (Some(version), head);
            names.clone_into(&mut self.address.1);
        }
    }
}

pub(crate) fn copy_keys<'a>(headers: Table<'a>) -> impl Iterator<Item = &'a [u8]> {
    let lists = ["CC", "BCC"].into_iter().filter_map(move |name| headers.get(name)?.as_array());
    lists.flat_map(|list| list.iter()).filter_map(|key| key.as_bytes())
}

impl Catalog {
    /// Sets `search.queues`, each of them once. `waited` skips the delay of the first exchange. A bad `x-delay`
    /// is reported, and routed as if it were zero.
    #[inline]
    pub(crate) fn route_from(
        &self,
        first: ExchangeKey,
        message: &Message,
        waited: bool,
        search: &mut Search,
    ) -> Result<(), InvalidMessage> {
        search.queues.clear();
        search.taps.clear();
        (search.exchange, search.valid_in, search.read_content) = (first, None, false);
        let mut result = self.visit(first, message, waited, search);
        if !search.ahead.is_empty() || message.has_copies() {
            result = self.route_further(first, message, search).and(result);
        }
        for &(source, tap) in &self.taps {
            search
                .taps
                .extend(matches!(source, Target::Queue(id) if search.queues.contains(&id)).then_some(tap));
        }
        search.observed = !search.taps.is_empty() || self.vhosts[self.exchanges[first].vhost].tracing;
        result
    }

    fn route_further(
        &self,
        first: ExchangeKey,
        message: &Message,
        search: &mut Search,
    ) -> Result<(), InvalidMessage> {
        let (mut visited, mut result) = (HashSet::default(), Ok(()));
        while let Some(key) = search.ahead.pop() {
            if key != first && visited.insert(key) {
                result = result.and(self.visit(key, message, false, search));
            }
        }
        search.queues.sort_unstable();
        search.queues.dedup();
        result
    }

    #[inline]
    fn visit(
        &self,
        key: ExchangeKey,
        message: &Message,
        waited: bool,
        search: &mut Search,
    ) -> Result<(), InvalidMessage> {
        let exchange = &self.exchanges[key];
        for &(source, tap) in &self.taps {
            search.taps.extend((source == Target::Exchange(key) && !waited).then_some(tap));
        }
        let needs_headers =
            message.has_copies() || exchange.delay_queue.is_some() || exchange.index.reads_headers();
        let headers = if needs_headers { message.headers() } else { Table::EMPTY };
        search.read_content |= needs_headers || matches!(exchange.index, Index::Hash(..));
        let mut result = Ok(());
        if let Some((queue, _)) = exchange.delay_queue.as_ref().filter(|_| !waited) {
            match Envelope::exchange_delay(headers) {
                Ok(0) => {}
                Ok(_) => {
                    search.queues.push(*queue);
                    return Ok(());
                }
                Err(error) => result = Err(error),
            }
        }
        let vhost = &self.vhosts[exchange.vhost];
        let mut look_up = |key: &[u8]| match exchange.index {
            Index::QueueNames => search.queues.extend(vhost.queues.get(key)),
            _ => exchange.index.route(message, key, headers, &mut search.found),
        };
        look_up(message.routing_key());
        if message.has_copies() {
            copy_keys(headers).for_each(look_up);
        }
        if search.found.is_empty() {
            search.ahead.extend(exchange.alternate.as_ref().and_then(|name| vhost.exchanges.get(&**name)));
        }
        for target in search.found.drain(..) {
            match target {
                Target::Queue(id) => search.queues.push(id),
                Target::Exchange(key) => search.ahead.push(key),
            }
        }
        result
    }
}

impl Routes for Catalog {
    fn route(&self, vhost: &str, exchange: &[u8], message: &Message, waited: bool, out: &mut Vec<QueueId>) {
        let vhost = self.vhost_keys.get(vhost.as_bytes());
        if let Some(&first) = vhost.and_then(|&vhost| self.vhosts[vhost].exchanges.get(exchange)) {
            let mut search = Search { queues: std::mem::take(out), ..Search::default() };
            // There is no publisher to tell, and the message must not be lost.
            let _ = self.route_from(first, message, waited, &mut search);
            *out = search.queues;
            out.extend(search.taps);
        }
    }
}
