//! What must, may and must not come out of each family, given what clients have asked for and been told.

use std::collections::BTreeMap;

use leveret_broker::Millis;

use super::Family;
use super::deliveries::{History, Holds};
use crate::harness::Letter;

/// A family's index and a message's id.
pub(super) type CopyId = (usize, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// It must be delivered.
    Owed,
    Unknown,
    /// It was removed, though a crash may undo that.
    Removed,
    Gone,
}

/// A letter, with what its headers say.
#[derive(Clone, Debug, Default)]
pub(super) struct Post {
    pub(super) letter: Letter,
    pub(super) at: Millis,
    pub(super) delay: u64,
    pub(super) via_delayed_exchange: bool,
    pub(super) key: Option<u64>,
    pub(super) fingerprint: Option<u64>,
}

/// A message in one family.
#[derive(Clone, Debug)]
pub(super) struct Copy {
    pub(super) post: Post,
    pub(super) fate: Fate,
    /// Whether the broker has promised that it is on disk.
    pub(super) safe: bool,
    /// Whether an earlier run of the broker received it.
    pub(super) inherited: bool,
    pub(super) history: History,
}

/// What a reply tells the client.
#[derive(Clone, Debug, Default)]
pub(super) struct Promise {
    pub(super) published: Vec<CopyId>,
    pub(super) removed: Vec<CopyId>,
    pub(super) rejected: Vec<CopyId>,
    /// Whether all of it or none must survive a crash that comes before the reply.
    pub(super) atomic: bool,
}

impl Post {
    fn is_persistent_in(&self, family: &Family) -> bool {
        self.letter.persistent || (family.deduplication.is_some() && self.fingerprint.is_some())
    }
}

/// How long a fingerprint surely counts, how long it may, and the message that brought it.
#[derive(Clone, Default)]
struct Window {
    surely_until: Millis,
    perhaps_until: Millis,
    original: u64,
}

#[derive(Clone, Default)]
pub(super) struct Oracle {
    pub(super) families: Vec<Family>,
    pub(super) copies: BTreeMap<CopyId, Copy>,
    pub(super) holds: Holds,
    windows: BTreeMap<(usize, u64), Window>,
    /// Transactions that a crash interrupted, until a delivery shows how they ended.
    doubts: Vec<Promise>,
}

impl Oracle {
    pub(super) fn new(families: Vec<Family>) -> Self {
        Self { families, ..Self::default() }
    }

    pub(super) fn copy(&mut self, id: CopyId) -> &mut Copy {
        self.copies.get_mut(&id).unwrap_or_else(|| panic!("{id:?} was never published"))
    }

    pub(super) fn copies_of(&self, message: u64) -> Vec<CopyId> {
        (0..self.families.len())
            .map(|family| (family, message))
            .filter(|id| self.copies.contains_key(id))
            .collect()
    }

    pub(super) fn publish(&mut self, family: usize, post: Post) {
        let fate = self.deduplicate(family, &post);
        let id = (family, post.letter.id);
        self.copies
            .insert(id, Copy { post, fate, safe: false, inherited: false, history: History::default() });
    }

    fn deduplicate(&mut self, index: usize, post: &Post) -> Fate {
        let family = &self.families[index];
        let Some((millis, fingerprint)) = family.deduplication.zip(post.fingerprint) else {
            return Fate::Owed;
        };
        let window = self.windows.entry((index, fingerprint)).or_default();
        if post.at < window.surely_until {
            return Fate::Gone;
        }
        let until = post.at + millis + 1;
        if post.at < std::mem::replace(&mut window.perhaps_until, until) {
            return Fate::Unknown;
        }
        // A message that a full queue refuses opens no window.
        if !family.is_bounded() || family.overflow.is_none() {
            (window.surely_until, window.original) = (until, post.letter.id);
        }
        Fate::Owed
    }

    /// Whether a confirm means that it is on disk.
    fn is_journalled(&self, id: CopyId) -> bool {
        let (family, post) = (&self.families[id.0], &self.copies[&id].post);
        family.durable && (post.is_persistent_in(family) || family.quorum)
    }

    pub(super) fn keep(&mut self, promise: &Promise) {
        for &id in &promise.published {
            self.copy(id).safe = self.is_journalled(id);
        }
        for &id in &promise.rejected {
            self.copy(id).history.rejected_for_good = true;
        }
        for &id in &promise.removed {
            self.copy(id).fate = Fate::Gone;
        }
    }

    pub(super) fn select(&self, wanted: impl Fn(&Copy) -> bool) -> Vec<CopyId> {
        self.copies.iter().filter(|(_, copy)| wanted(copy)).map(|(&id, _)| id).collect()
    }

    /// The answer does not say which queue was full, nor for which of the messages.
    pub(super) fn refuse(&mut self, messages: &[u64]) {
        let copies: Vec<_> = messages.iter().flat_map(|&message| self.copies_of(message)).collect();
        let is_suspect = |family: &Family| family.is_bounded() && family.overflow.is_some();
        assert!(copies.iter().any(|id| is_suspect(&self.families[id.0])), "{messages:?} were refused");
        for id in copies {
            if self.families[id.0].overflow == Some("reject-publish") && self.copy(id).fate == Fate::Owed {
                self.copy(id).fate = Fate::Unknown;
            }
        }
    }

    /// Purges or deletes a family's queues.
    pub(super) fn clear(&mut self, family: usize, delete: bool, now: Millis) -> Promise {
        if delete {
            self.holds.forget(family);
            self.windows
                .range_mut((family, 0)..(family + 1, 0))
                .for_each(|(_, window)| window.surely_until = 0);
        }
        for doubt in &mut self.doubts {
            doubt.published.retain(|id| id.0 != family);
            doubt.removed.retain(|id| id.0 != family);
        }
        let mut promise = Promise::default();
        for (&id, copy) in self.copies.range_mut((family, 0)..(family + 1, 0)) {
            if matches!(copy.fate, Fate::Removed | Fate::Gone) || self.holds.contains(id) {
                continue;
            }
            if !copy.post.via_delayed_exchange {
                copy.fate = Fate::Removed;
                promise.removed.push(id);
            } else if now >= copy.post.at + copy.post.delay {
                // It may still be in the exchange.
                copy.fate = Fate::Unknown;
            }
        }
        promise
    }

    /// A clean stop keeps all that was done.
    pub(super) fn stop(&mut self) {
        let [published, removed] =
            [Fate::Owed, Fate::Removed].map(|fate| self.select(|copy| copy.fate == fate));
        let rejected = self.select(|copy| copy.history.rejected);
        self.keep(&Promise { published, removed, rejected, atomic: false });
    }

    pub(super) fn restart(&mut self, unanswered: impl Iterator<Item = Promise>) {
        for mut doubt in unanswered.filter(|promise| promise.atomic) {
            doubt.published.retain(|&id| self.copies[&id].fate == Fate::Owed && self.is_journalled(id));
            doubt.removed.retain(|id| self.copies[id].safe);
            self.doubts.push(doubt);
        }
        for (&(family, _), window) in &mut self.windows {
            if !self.copies.get(&(family, window.original)).is_some_and(|original| original.safe) {
                window.surely_until = 0;
            }
        }
        self.holds = Holds::default();
        for (id, copy) in &mut self.copies {
            let family = &self.families[id.0];
            copy.fate = match copy.fate {
                _ if !family.durable
                    || !(copy.post.is_persistent_in(family)
                        || family.quorum
                        || copy.post.via_delayed_exchange) =>
                {
                    Fate::Gone
                }
                Fate::Gone => Fate::Gone,
                Fate::Owed if copy.safe => Fate::Owed,
                _ => Fate::Unknown,
            };
            copy.inherited = true;
            copy.history.restart();
        }
    }

    /// A copy that comes from the disk stays there, and shows how its transaction ended.
    pub(super) fn witness(&mut self, id: CopyId) {
        let mut survivors = vec![id];
        let involves = |doubt: &mut Promise| doubt.published.contains(&id) || doubt.removed.contains(&id);
        for Promise { published, removed, .. } in self.doubts.extract_if(.., involves).collect::<Vec<_>>() {
            let (kept, lost) =
                if published.contains(&id) { (published, removed) } else { (removed, published) };
            survivors.extend(kept);
            for other in lost {
                assert_ne!(self.copy(other).fate, Fate::Owed, "{other:?} and {id:?} split a transaction");
                self.copy(other).fate = Fate::Gone;
            }
        }
        for id in survivors {
            // A transient one may have survived in the delayed-message exchange, which it has now left.
            (self.copy(id).fate, self.copy(id).safe) = (Fate::Owed, self.is_journalled(id));
        }
    }

    /// For when every queue has been drained.
    pub(super) fn check_nothing_is_owed(&self) {
        if let Some((id, copy)) = self.copies.iter().find(|(_, copy)| copy.fate == Fate::Owed) {
            panic!("{id:?} is lost: {copy:?} in {:?}", self.families[id.0]);
        }
        for doubt in &self.doubts {
            assert!(
                doubt.published.is_empty() || doubt.removed.is_empty(),
                "only the acks survived of {doubt:?}"
            );
        }
    }
}
