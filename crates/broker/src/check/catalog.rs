//! Rebuilds the catalog from facts of which some may be missing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use leveret_journal::{Flaw, Inspection};
use leveret_log::LogError;
use leveret_log::disk::Dir;
use leveret_shard::{QueueId, QueueKind, Settings};

use super::report::count;
use super::{Finding, Report};
use crate::catalog::{Catalog, Fact};
use crate::defaults::LOCKED_OUT;
use crate::recovery::{UNKNOWN_QUEUE, decode_catalog};
use crate::{Edit, Error, Name, QueueDefinition, QueueType};

/// For the queues whose declaration is lost. Whose they were is lost too, so no existing vhost may have them.
const ORPHANAGE: &str = "salvaged";

pub(super) struct Mended {
    path: PathBuf,
    catalog: Catalog,
    /// What became of a queue is known if its number is below this, or if a later fact mentions it.
    known_below: u64,
    mentioned: BTreeSet<QueueId>,
    queues: BTreeMap<QueueId, Arc<Settings>>,
    has_lost_facts: bool,
}

fn subject(kind: &str, name: &str, vhost: &str) -> String {
    format!("{kind} '{}' in vhost '{}'", name.escape_debug(), vhost.escape_debug())
}

/// `None` if the flaw costs nothing.
fn effects(flaw: &Flaw<'_>) -> Option<Vec<String>> {
    let (lost, mut remains) = match *flaw {
        Flaw::Torn | Flaw::Raft { has_salt: true } | Flaw::Checkpoint { is_journal_whole: true } => {
            return None;
        }
        Flaw::Raft { .. } => ("after the last checkpoint", &[][..]),
        Flaw::Checkpoint { .. } => ("before the segments that are left", &[][..]),
        Flaw::Batches { remains } => ("there", remains),
    };
    let facts = std::iter::from_fn(|| Fact::decode(&mut remains));
    let guesses = facts.filter_map(|fact| match fact {
        Fact::QueueAdded { vhost, queue, .. } => Some(subject("queue", &queue.name, &vhost)),
        Fact::ExchangeAdded { vhost, exchange, .. } => Some(subject("exchange", &exchange.name, &vhost)),
        Fact::Bound { vhost, binding } => Some(subject("a binding of exchange", &binding.source, &vhost)),
        _ => None,
    });
    let loss = format!("Definitions that were made, changed or deleted {lost} are lost, or are as before.");
    let advice = "Review users and permissions, and import the definitions again.".to_owned();
    let guesses = guesses.map(|subject| format!("It seems to have declared {subject}."));
    Some([loss].into_iter().chain(guesses).chain([advice]).collect())
}

impl Mended {
    pub(super) fn read(dir: Dir, report: &mut Report) -> Result<Self, LogError> {
        let (inspection, catalog) = Inspection::begin(dir.clone(), decode_catalog)?;
        let (path, known_below) = (dir.path().to_owned(), catalog.next_queue_id(true).number());
        let mut mended = Self {
            path,
            catalog,
            known_below,
            mentioned: BTreeSet::new(),
            queues: BTreeMap::new(),
            has_lost_facts: false,
        };
        let (mut notes, mut has_lost_facts) = (BTreeSet::new(), false);
        inspection.replay(
            |record| {
                let mut bytes = &record.payload[..];
                while !bytes.is_empty() {
                    let undecodable = || dir.damaged_at(record.place, "a batch cannot be decoded");
                    if let Err(error) =
                        mended.apply(&Fact::decode(&mut bytes).ok_or_else(undecodable)?, &mut notes)
                    {
                        notes.insert(format!("A later change is dropped: {error}."));
                    }
                }
                Ok(())
            },
            |damage, flaw| {
                let effects = effects(&flaw);
                has_lost_facts |= effects.is_some();
                report.add(damage, &flaw, effects);
            },
        )?;
        mended.has_lost_facts |= has_lost_facts;
        mended.report(
            "some of its changes build on others that are lost",
            notes.into_iter().collect(),
            report,
        );
        mended.queues = mended.catalog.all_queues().collect();
        Ok(mended)
    }

    fn report(&self, problem: &'static str, effects: Vec<String>, report: &mut Report) {
        if !effects.is_empty() {
            report.damage.push(Finding { path: self.path.clone(), offsets: Vec::new(), problem, effects });
        }
    }

    /// Applies a fact, after whatever it proves to have happened: its vhost was added, and its name was free.
    fn apply(&mut self, fact: &Fact, notes: &mut BTreeSet<String>) -> Result<(), Error> {
        let (vhost, id) = match fact {
            Fact::QueueAdded { vhost, id, .. } => (Some(vhost), Some(*id)),
            Fact::ExchangeAdded { vhost, delay_queue, .. } => (Some(vhost), *delay_queue),
            Fact::QueueRemoved { id } => (None, Some(*id)),
            Fact::Edited(
                Edit::Permission { vhost, .. }
                | Edit::TopicPermission { vhost, .. }
                | Edit::Policy { vhost, .. }
                | Edit::VhostQuotas { vhost, .. },
            ) => (Some(vhost), None),
            _ => (None, None),
        };
        if let Some(vhost) = vhost {
            if self.ensure_vhost(vhost)? {
                notes.insert(format!(
                    "Vhost '{}' is added again, with default settings.",
                    vhost.escape_debug()
                ));
            }
            if let Some((subject, removal)) = self.predecessor(fact) {
                notes.insert(format!("An earlier {subject} is deleted, since its name was declared again."));
                self.catalog.apply(&removal)?;
            }
        }
        self.catalog.apply(fact)?;
        self.catalog.touched.clear();
        self.mentioned.extend(id);
        Ok(())
    }

    /// Returns whether it was missing.
    fn ensure_vhost(&mut self, name: &Name) -> Result<bool, Error> {
        if self.catalog.vhost_key(name).is_ok() {
            return Ok(false);
        }
        self.has_lost_facts = true;
        let edit = Edit::Vhost { name: name.clone(), settings: Some(Default::default()) };
        self.catalog.apply(&Fact::Edited(edit)).map(|()| true)
    }

    /// What still has the name that `fact` declares, and the fact that removes it.
    fn predecessor(&self, fact: &Fact) -> Option<(String, Fact)> {
        let key = |vhost: &Name| self.catalog.vhost_key(vhost).ok();
        match fact {
            Fact::QueueAdded { vhost, queue, .. } => {
                let id = self.catalog.queue_id(key(vhost)?, &queue.name).ok()?;
                Some((subject("queue", &queue.name, vhost), Fact::QueueRemoved { id }))
            }
            Fact::ExchangeAdded { vhost, exchange, .. } => {
                self.catalog.exchange_key(key(vhost)?, exchange.name.as_ref()).ok()?;
                let removal = Fact::ExchangeRemoved { vhost: vhost.clone(), name: exchange.name.clone() };
                Some((subject("exchange", &exchange.name, vhost), removal))
            }
            _ => None,
        }
    }

    pub(super) fn has_deleted(&self, id: QueueId) -> bool {
        !self.queues.contains_key(&id) && (id.number() < self.known_below || self.mentioned.contains(&id))
    }

    /// Declares a queue for the messages of each that the shard holds and the catalog has never heard of.
    pub(super) fn adopt(&mut self, messages: &BTreeMap<QueueId, u64>, report: &mut Report) {
        let orphans: Vec<_> = messages.iter().filter(|(id, _)| !self.queues.contains_key(id)).collect();
        let effects = orphans.into_iter().map(|(&id, &messages)| {
            let below = self.catalog.next_queue_id(true).number().max(id.number() + 1);
            self.catalog.apply(&Fact::QueueNumbersUsed { below }).expect("any number fits");
            if messages == 0 {
                return "An empty queue whose declaration is lost is left out.".to_owned();
            }
            let queue = subject("queue", &self.declare_orphan(id), ORPHANAGE);
            format!(
                "A queue of {} has lost its declaration, and becomes {queue}.",
                count(messages, "message")
            )
        });
        let effects = effects.collect();
        self.report(UNKNOWN_QUEUE, effects, report);
        self.queues = self.catalog.all_queues().collect();
    }

    fn declare_orphan(&mut self, id: QueueId) -> Name {
        let vhost = Name::from(ORPHANAGE);
        self.ensure_vhost(&vhost).expect("the name is valid");
        let key = self.catalog.vhost_key(&vhost).expect("it is there now");
        let mut name = format!("queue-{}", id.number());
        while self.catalog.queue_id(key, &name).is_ok() {
            name.push('+');
        }
        let name = Name::from(name.as_str());
        let queue = QueueDefinition { name: name.clone(), durable: true, ..QueueDefinition::default() };
        self.catalog
            .apply(&Fact::QueueAdded { vhost, queue, kind: QueueType::Classic, id })
            .expect("a queue without arguments is valid");
        name
    }

    /// Sees to it that someone can log in and repair the rest.
    pub(super) fn keep_a_way_in(&mut self, report: &mut Report) {
        if self.has_lost_facts && !self.catalog.rules.has_administrator() {
            let edit = Edit::GlobalParameter { name: LOCKED_OUT.into(), value: Some(Default::default()) };
            self.catalog.apply(&Fact::Edited(edit)).expect("the name is valid");
            let effect = "The first start adds the default user, as on an empty directory.";
            self.report("no administrator is left", vec![effect.into()], report);
        }
    }

    pub(super) fn label(&self, id: QueueId) -> Option<String> {
        let settings = self.queues.get(&id)?;
        let kind = if settings.kind == QueueKind::Delay { "exchange" } else { "queue" };
        Some(subject(kind, &settings.name, &settings.vhost))
    }

    pub(super) fn queue_count(&self) -> u64 {
        self.catalog.queues.len() as u64
    }

    pub(super) fn snapshot(&self) -> Vec<u8> {
        self.catalog.snapshot()
    }
}
