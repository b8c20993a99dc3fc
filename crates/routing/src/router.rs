//! One interface over the index of each exchange type.

use std::fmt;
use std::hash::Hash;

use leveret_fields::Table;

use crate::destinations::Destinations;
use crate::direct::Direct;
use crate::headers::Headers;
use crate::topic::Topic;
use crate::{BindingError, ExchangeKind};

/// The bindings of one exchange, indexed for routing to destinations of type `D`.
///
/// A binding is a destination, a key and arguments in any order. The caller keeps the set of them: it binds
/// each once, and unbinds only what it has bound. The amortised cost of either does not depend on how many
/// other bindings there are, and an empty router owns no heap memory.
pub struct Router<D> {
    index: Index<D>,
}

enum Index<D> {
    Direct(Direct<D>),
    Fanout(Destinations<D>),
    Topic(Topic<D>),
    Headers(Headers<D>),
}

impl<D: Copy + Ord + Hash> Router<D> {
    /// A router with no bindings.
    pub fn new(kind: ExchangeKind) -> Self {
        let index = match kind {
            ExchangeKind::Direct => Index::Direct(Direct::new()),
            ExchangeKind::Fanout => Index::Fanout(Destinations::Empty),
            ExchangeKind::Topic => Index::Topic(Topic::new()),
            ExchangeKind::Headers => Index::Headers(Headers::new()),
        };
        Self { index }
    }

    /// Whether the index holds nothing. That is not quite having no bindings: one that can never match,
    /// such as `x-match=any` without conditions, leaves no trace.
    pub fn is_empty(&self) -> bool {
        match &self.index {
            Index::Direct(direct) => direct.is_empty(),
            Index::Fanout(destinations) => destinations.is_empty(),
            Index::Topic(topic) => topic.is_empty(),
            Index::Headers(headers) => headers.is_empty(),
        }
    }

    /// Adds a binding, or changes nothing if its arguments are invalid.
    pub fn bind(&mut self, destination: D, key: &[u8], arguments: Table<'_>) -> Result<(), BindingError> {
        match &mut self.index {
            Index::Direct(direct) => direct.bind(destination, key),
            Index::Fanout(destinations) => destinations.insert(destination),
            Index::Topic(topic) => topic.bind(destination, key),
            Index::Headers(headers) => headers.bind(destination, arguments)?,
        }
        Ok(())
    }

    /// Removes a binding.
    ///
    /// # Panics
    ///
    /// May panic if the binding is not there.
    pub fn unbind(&mut self, destination: D, key: &[u8], arguments: Table<'_>) {
        match &mut self.index {
            Index::Direct(direct) => direct.unbind(destination, key),
            Index::Fanout(destinations) => destinations.remove(destination),
            Index::Topic(topic) => topic.unbind(destination, key),
            Index::Headers(headers) => headers.unbind(destination, arguments),
        }
    }

    /// Appends each destination with a matching binding to `out`, once, whatever `out` already holds.
    ///
    /// Their order depends only on the sequence of binds and unbinds so far.
    #[inline]
    pub fn route(&self, key: &[u8], headers: Table<'_>, out: &mut Vec<D>) {
        match &self.index {
            Index::Direct(direct) => out.extend_from_slice(direct.route(key)),
            Index::Fanout(destinations) => out.extend_from_slice(destinations.as_slice()),
            Index::Topic(topic) => topic.route(key, out),
            Index::Headers(index) => index.route(headers, out),
        }
    }
}

impl<D> Router<D> {
    /// The kind that this router was made for.
    pub fn kind(&self) -> ExchangeKind {
        match self.index {
            Index::Direct(_) => ExchangeKind::Direct,
            Index::Fanout(_) => ExchangeKind::Fanout,
            Index::Topic(_) => ExchangeKind::Topic,
            Index::Headers(_) => ExchangeKind::Headers,
        }
    }
}

impl<D> fmt::Debug for Router<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").field("kind", &self.kind()).finish_non_exhaustive()
    }
}
