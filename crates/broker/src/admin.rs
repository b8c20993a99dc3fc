//! An operator's changes: edits of the rules, and imports. Each is one batch, and is answered once it is on disk.

use std::future::poll_fn;
use std::task::Poll;

use crate::arguments::Arguments;
use crate::catalog::{Catalog, Fact, is_hidden, is_predeclared};
use crate::change::Change;
use crate::error::Subject;
use crate::{
    BindingDefinition, Broker, Destination, Edit, Error, ExchangeDefinition, Name, QueueDefinition,
    QueueType, Rules,
};

/// One entry of an import. The names are of vhosts.
pub enum Entry {
    Edit(Edit),
    Exchange(Name, ExchangeDefinition),
    Queue(Name, QueueDefinition),
    Binding(Name, BindingDefinition),
}

impl Entry {
    fn mentions(&self, mut each: impl FnMut(&Name, Destination)) {
        match self {
            Self::Edit(_) => {}
            Self::Exchange(vhost, exchange) => each(vhost, Destination::Exchange(exchange.name.clone())),
            Self::Queue(vhost, queue) => each(vhost, Destination::Queue(queue.name.clone())),
            Self::Binding(vhost, binding) => {
                each(vhost, Destination::Exchange(binding.source.clone()));
                each(vhost, binding.destination.clone());
            }
        }
    }
}

impl Catalog {
    /// The fact that adds the entry, and whether it is durable. A queue or an exchange that exists stays as it is.
    fn plan(&self, entry: Entry, default_type: QueueType) -> Result<Option<(Fact, bool)>, Error> {
        let key = |vhost: &Name| {
            self.vhost_key(vhost).map_err(|_| Error::NotFound(format!("vhost '{vhost}' does not exist")))
        };
        Ok(match entry {
            Entry::Edit(edit) => Some((Fact::Edited(edit), true)),
            Entry::Exchange(_, exchange) if is_predeclared(&exchange.name) => None,
            Entry::Exchange(vhost, exchange) => {
                let subject = Subject::exchange(&vhost, &exchange.name);
                let arguments = Arguments { table: exchange.arguments.as_table(), subject };
                let delays = arguments.exchange_behaviour(&exchange.kind)?.delays;
                if let Ok(current) = self.exchange_key(key(&vhost)?, exchange.name.as_ref()) {
                    return Ok(keep(self.exchanges[current].check_same(&exchange, subject)));
                }
                subject.check_prefix()?;
                Some(self.exchange_added(key(&vhost)?, exchange, delays))
            }
            Entry::Queue(vhost, queue) => {
                let subject = Subject::queue(&vhost, &queue.name);
                // An export may hold queues that a broker has named.
                if queue.name.is_empty() || is_hidden(&queue.name) {
                    return Err(Error::Precondition(format!("no queue can be named '{}'", queue.name)));
                }
                let kind = self.type_for(key(&vhost)?, &queue, default_type)?;
                if let Ok(id) = self.queue_id(key(&vhost)?, &queue.name) {
                    return Ok(keep(self.queues[&id].check_same(id, &queue, kind, subject)));
                }
                Some(self.queue_added(key(&vhost)?, queue, kind)?)
            }
            Entry::Binding(_, binding) if binding.source.is_empty() => None,
            Entry::Binding(vhost, binding) => {
                binding.check_ends()?;
                let durable = self.is_durable(&self.resolve(key(&vhost)?, &binding)?);
                Some((Fact::Bound { vhost, binding }, durable))
            }
        })
    }
}

fn keep<T>(same: Result<(), Error>) -> Option<T> {
    if let Err(difference) = same {
        tracing::warn!(difference = ?difference.to_string(), "an import left something as it is");
    }
    None
}

impl Broker {
    pub fn rules<T>(&self, read: impl FnOnce(&Rules) -> T) -> T {
        read(&self.0.names.read().catalog.rules)
    }

    /// Applies what `decide` makes of the rules as they are. Only the first of its edits may be one that fails.
    pub async fn edit<T, E: From<Error>>(
        &self,
        decide: impl FnOnce(&Rules) -> Result<(Vec<Edit>, T), E>,
    ) -> Result<T, E> {
        let result = self.0.change(|change| {
            let (edits, result) = decide(&change.catalog.rules)?;
            edits.into_iter().try_for_each(|edit| self.record(change, Fact::Edited(edit), true))?;
            Ok::<_, E>(result)
        })?;
        self.await_catalog().await;
        Ok(result)
    }

    /// Applies all entries or none. The error comes with the index of its entry.
    pub async fn import(&self, decide: impl FnOnce(&Rules) -> Vec<Entry>) -> Result<(), (usize, Error)> {
        {
            // Publishers go on during the rehearsal.
            let names = self.0.names.upgradable_read();
            let (mut understudy, mut facts) = (names.catalog.understudy(), Vec::new());
            for (index, entry) in decide(&names.catalog.rules).into_iter().enumerate() {
                entry.mentions(|vhost, name| understudy.borrow(&names.catalog, vhost, &name));
                let planned = understudy.plan(entry, self.0.defaults.queue_type);
                if let Some((fact, durable)) = planned.map_err(|error| (index, error))? {
                    understudy.apply(&fact).map_err(|error| (index, error))?;
                    if let Fact::Edited(Edit::VhostQuotas { vhost, .. }) = &fact {
                        // An export can have more queues than a limit that was lowered later allows.
                        understudy.rules.vhosts.get_mut(vhost).expect("it took the edit").quotas.clear();
                    }
                    facts.push((fact, durable));
                }
            }
            self.0.change_locked(&mut parking_lot::RwLockUpgradableReadGuard::upgrade(names), |change| {
                for (fact, durable) in facts {
                    self.record(change, fact, durable).expect("the understudy took it");
                }
            });
        }
        self.await_catalog().await;
        Ok(())
    }

    /// Also tells the sessions that the fact concerns.
    fn record(&self, change: &mut Change<'_>, fact: Fact, durable: bool) -> Result<(), Error> {
        change.record(&fact, durable)?;
        let Fact::Edited(edit) = &fact else { return Ok(()) };
        let register = self.0.register.lock();
        let sessions = register.sessions.values();
        match edit {
            Edit::Vhost { name, settings: None } => sessions
                .filter(|session| session.vhost() == name)
                .for_each(|session| session.dismiss(format!("vhost '{name}' is deleted"))),
            Edit::User { name, user: None } => sessions
                .filter(|session| session.user() == name)
                .for_each(|session| session.dismiss(format!("user '{name}' is deleted"))),
            Edit::Permission { vhost, user, .. } | Edit::TopicPermission { vhost, user, .. } => sessions
                .filter(|session| session.user() == user && session.vhost() == vhost)
                .for_each(|session| session.waker.wake_by_ref()),
            _ => {}
        }
        Ok(())
    }

    async fn await_catalog(&self) {
        let position = self.0.names.read().batch.follows();
        poll_fn(|cx| if self.0.await_catalog(position, cx.waker()) { Poll::Pending } else { Poll::Ready(()) })
            .await
    }
}
