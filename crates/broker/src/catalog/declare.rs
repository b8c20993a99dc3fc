//! Decides what a declaration means, whether it comes from a client or from an import.

use leveret_shard::QueueId;

use super::{Catalog, Exchange, Fact, Queue, VhostKey, default_exchange, is_hidden};
use crate::arguments::Arguments;
use crate::error::Subject;
use crate::rules::reached;
use crate::{
    BindingDefinition, Destination, Error, ExchangeDefinition, Policies, QueueDefinition, QueueType,
};

impl QueueDefinition {
    /// What keeps it from being a quorum queue or a stream.
    fn flaw(&self) -> Option<&'static str> {
        let flaws = [
            (self.auto_delete, "auto-delete"),
            (self.exclusive, "exclusive-owner"),
            (!self.durable, "non-durable"),
        ];
        flaws.into_iter().find(|&(present, _)| present).map(|(_, flaw)| flaw)
    }
}

impl BindingDefinition {
    pub(crate) fn check_ends(&self) -> Result<(), Error> {
        let to_default = matches!(&self.destination, Destination::Exchange(name) if name.is_empty());
        if self.source.is_empty() || to_default { Err(default_exchange()) } else { Ok(()) }
    }
}

impl Exchange {
    pub(crate) fn check_same(&self, again: &ExchangeDefinition, subject: Subject<'_>) -> Result<(), Error> {
        let current = &self.definition;
        subject.check_same("type", &again.kind, &current.kind)?;
        subject.check_same("durable", again.durable, current.durable)?;
        subject.check_same("auto_delete", again.auto_delete, current.auto_delete)?;
        subject.check_same("internal", again.internal, current.internal)?;
        Arguments { table: again.arguments.as_table(), subject }
            .check_same_exchange(&again.kind, current.arguments.as_table())
    }
}

impl Queue {
    /// `kind` is what `again` would get if it were new.
    pub(crate) fn check_same(
        &self,
        id: QueueId,
        again: &QueueDefinition,
        kind: QueueType,
        subject: Subject<'_>,
    ) -> Result<(), Error> {
        subject.check_same("durable", again.durable && !again.exclusive, id.is_durable())?;
        subject.check_same("auto_delete", again.auto_delete, self.definition.auto_delete)?;
        let arguments = Arguments { table: again.arguments.as_table(), subject };
        let current = Arguments { table: self.definition.arguments.as_table(), subject };
        // A change of the default type must not break the clients of queues that got the old one.
        if arguments.queue_type()?.or(current.queue_type()?).is_some() {
            subject.check_same("x-queue-type", kind.name(), self.kind.name())?;
        }
        let was_so =
            self.former_arguments.iter().any(|former| arguments.check_same_queue(former.as_table()).is_ok());
        if was_so { Ok(()) } else { arguments.check_same_queue(current.table) }
    }
}

impl Catalog {
    /// Checks a queue's arguments, and returns its type. The default is only for queues that can have it.
    pub(crate) fn type_for(
        &self,
        vhost: VhostKey,
        queue: &QueueDefinition,
        default: QueueType,
    ) -> Result<QueueType, Error> {
        let vhost = &self.vhosts[vhost].name;
        let arguments =
            Arguments { table: queue.arguments.as_table(), subject: Subject::queue(vhost, &queue.name) };
        let default = self.rules.vhosts[vhost].settings.default_queue_type.unwrap_or(default);
        let kind = arguments.queue_type()?.unwrap_or(if queue.flaw().is_none() {
            default
        } else {
            QueueType::Classic
        });
        Policies::default().queue_settings(vhost, queue, kind).map(|_| kind)
    }

    /// The fact that adds a queue, and whether it is durable. An exclusive queue ends with its connection, so it
    /// never is.
    pub(crate) fn queue_added(
        &self,
        vhost: VhostKey,
        queue: QueueDefinition,
        kind: QueueType,
    ) -> Result<(Fact, bool), Error> {
        let (vhost, name) = (&self.vhosts[vhost], &queue.name);
        if let Some(flaw) = queue.flaw().filter(|_| kind != QueueType::Classic) {
            let subject = Subject::queue(&vhost.name, name);
            return Err(Error::Precondition(format!("invalid property '{flaw}' for {subject}")));
        }
        let (count, vhost) = (vhost.queue_count, vhost.name.clone());
        let limit = reached(&self.rules.vhosts[&vhost].quotas, "max-queues", count);
        if let Some(limit) = limit.filter(|_| !is_hidden(name)) {
            return Err(Error::Precondition(format!(
                "cannot declare queue \"{name}\": queue limit in vhost \"{vhost}\" ({limit}) is reached"
            )));
        }
        let id = self.next_queue_id(queue.durable && !queue.exclusive);
        Ok((Fact::QueueAdded { vhost, queue, kind, id }, id.is_durable()))
    }

    pub(crate) fn exchange_added(
        &self,
        vhost: VhostKey,
        exchange: ExchangeDefinition,
        delays: bool,
    ) -> (Fact, bool) {
        let (vhost, durable) = (self.vhosts[vhost].name.clone(), exchange.durable);
        let delay_queue = delays.then(|| self.next_queue_id(durable));
        (Fact::ExchangeAdded { vhost, exchange, delay_queue }, durable)
    }
}
