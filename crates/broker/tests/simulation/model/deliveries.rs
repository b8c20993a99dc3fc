//! Judges each delivery: its order, its time, its flag and its count.
//!
//! A delivery is *sent* when it leaves its queue and *seen* when it passes its barrier. What was sent binds the
//! running broker; what was seen binds it across crashes too.

use std::collections::BTreeMap;

use leveret_broker::{Millis, NEVER, Outcome};

use super::Family;
use super::oracle::{Copy, CopyId, Fate, Oracle};
use crate::harness::Delivered;

/// The arrays are for a family's queue and for its dead-letter queue.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    sent: [bool; 2],
    seen: [bool; 2],
    /// Whether this run has rejected it, whether a reply has vouched for that, and whether any run has.
    pub(super) rejected: bool,
    pub(super) rejected_for_good: bool,
    ever_rejected: bool,
    min_attempts: u64,
    max_attempts: u64,
    seen_attempts: u64,
    /// The end of the wait that followed the latest attempt.
    retry_at: Millis,
}

impl History {
    pub(super) fn restart(&mut self) {
        (self.sent, self.rejected, self.min_attempts) =
            ([false; 2], self.rejected_for_good, self.seen_attempts);
    }
}

#[derive(Clone)]
struct Hold {
    copy: CopyId,
    dead: bool,
    deadline: Millis,
}

/// The deliveries of this run.
#[derive(Clone, Default)]
pub(super) struct Holds {
    /// By channel and tag.
    open: BTreeMap<(u16, u64), Hold>,
    /// The latest first delivery, by family, key and priority.
    newest: BTreeMap<(usize, Option<u64>, u8), u64>,
    /// The latest delivery, by family and key.
    owners: BTreeMap<(usize, u64), u64>,
}

impl Holds {
    pub(super) fn contains(&self, id: CopyId) -> bool {
        self.open.values().any(|hold| hold.copy == id)
    }

    pub(super) fn forget(&mut self, family: usize) {
        self.open.retain(|_, hold| hold.copy.0 != family);
    }

    pub(super) fn next_deadline(&self) -> Millis {
        self.open.values().map(|hold| hold.deadline).min().unwrap_or(NEVER)
    }

    fn disorder(&mut self, id: CopyId, copy: &Copy, keyed: bool, attempts: u64) -> Option<&'static str> {
        let (key, is_first) = (copy.post.key.filter(|_| keyed), !copy.history.sent[0]);
        if let Some(owner) =
            key.and_then(|key| self.owners.insert((id.0, key), id.1)).filter(|&owner| owner != id.1)
        {
            if self.open.values().any(|hold| hold.copy == (id.0, owner) && !hold.dead) {
                return Some("shares its key with a message in flight");
            }
            if !is_first {
                return Some("was overtaken within its key while it was requeued");
            }
        }
        // A retry that outlives a restart holds up its key and nothing else.
        if is_first && copy.post.delay == 0 && (attempts == 0 || key.is_some()) {
            let newest = self.newest.insert((id.0, key, copy.post.letter.priority), id.1);
            return (newest > Some(id.1)).then_some("was overtaken");
        }
        None
    }
}

fn ttl(family: &Family, copy: &Copy) -> Option<u64> {
    family.ttl.into_iter().chain(copy.post.letter.ttl).min()
}

fn fault_of_any(copy: &Copy, delivered: &Delivered, dead: bool, now: Millis) -> Option<&'static str> {
    let (sent, seen) = (copy.history.sent[usize::from(dead)], copy.history.seen[usize::from(dead)]);
    let overflowed = delivered.death.as_deref() == Some("maxlen");
    Some(match () {
        () if matches!(copy.fate, Fate::Removed | Fate::Gone) => "has come back",
        () if now < copy.post.at + copy.post.delay && !overflowed => "is early",
        () if (sent || seen) && !delivered.redelivered => "is not flagged as redelivered",
        () if !sent && !copy.inherited && delivered.redelivered => "is flagged though it is new",
        () => return None,
    })
}

fn fault_of_live(family: &Family, copy: &Copy, attempts: u64, now: Millis) -> Option<&'static str> {
    let (history, post) = (&copy.history, &copy.post);
    Some(match () {
        () if history.rejected || history.sent[1] || history.seen[1] => "has come back from the dead",
        () if post.delay == 0 && ttl(family, copy).is_some_and(|ttl| now > post.at + ttl) => "has expired",
        () if !(history.min_attempts..=history.max_attempts).contains(&attempts) => "has the wrong count",
        () if family.delivery_limit.is_some_and(|limit| attempts > limit) => "is past its delivery limit",
        () if attempts == history.max_attempts && now < history.retry_at => "is retried early",
        () => return None,
    })
}

fn fault_of_dead(family: &Family, copy: &Copy, reason: Option<&str>, now: Millis) -> Option<&'static str> {
    let has_cause = match reason {
        Some("rejected") => copy.history.ever_rejected,
        Some("expired") => ttl(family, copy).is_some_and(|ttl| now >= copy.post.at + copy.post.delay + ttl),
        Some("maxlen") => family.is_bounded(),
        Some("delivery_limit") => {
            family.delivery_limit.is_some_and(|limit| copy.history.max_attempts > limit)
        }
        _ => false,
    };
    (!has_cause).then_some("has died without cause")
}

impl Oracle {
    fn locate(&self, delivered: &Delivered) -> (CopyId, bool) {
        let family =
            self.families.iter().position(|family| delivered.queue.starts_with(&family.name)).unwrap();
        ((family, delivered.id), delivered.queue != self.families[family].name)
    }

    pub(super) fn sent(&mut self, delivered: &Delivered, now: Millis) {
        let (id, dead) = self.locate(delivered);
        let (family, copy) = (&self.families[id.0], &self.copies[&id]);
        let fault = (self.holds.contains(id).then_some("is in flight twice"))
            .or_else(|| fault_of_any(copy, delivered, dead, now))
            .or_else(|| match dead {
                true => fault_of_dead(family, copy, delivered.death.as_deref(), now),
                false => fault_of_live(family, copy, delivered.note, now)
                    .or_else(|| self.holds.disorder(id, copy, family.keyed, delivered.note)),
            });
        if let Some(fault) = fault {
            panic!("at {now}, {id:?} {fault}\n{delivered:?}\n{copy:?}\n{family:?}");
        }
        let deadline = family.timeout.filter(|_| !dead).map_or(NEVER, |millis| now + millis + 1);
        if copy.inherited {
            self.witness(id);
        }
        let copy = self.copy(id);
        let history = &mut copy.history;
        history.sent[usize::from(dead)] = true;
        if !dead {
            (history.min_attempts, history.max_attempts, history.retry_at) =
                (delivered.note, delivered.note, 0);
        }
        if delivered.no_ack {
            copy.fate = Fate::Removed;
        } else {
            self.holds.open.insert((delivered.channel, delivered.tag), Hold { copy: id, dead, deadline });
        }
    }

    pub(super) fn seen(&mut self, delivered: &Delivered) {
        let (id, dead) = self.locate(delivered);
        let history = &mut self.copy(id).history;
        history.seen[usize::from(dead)] = true;
        history.seen_attempts = history.seen_attempts.max(delivered.note);
    }

    /// Returns the copy if that removes it. Settling a delivery that has timed out or lost its queue does nothing.
    pub(super) fn settle(&mut self, delivery: (u16, u64), outcome: Outcome, now: Millis) -> Option<CopyId> {
        let Hold { copy: id, dead, .. } = self.holds.open.remove(&delivery)?;
        let (family, copy) = (&self.families[id.0], self.copies.get_mut(&id)?);
        let history = &mut copy.history;
        match outcome {
            Outcome::Rejected if family.dead_letters && !dead => {
                (history.rejected, history.ever_rejected) = (true, true)
            }
            Outcome::Accepted | Outcome::Rejected => copy.fate = Fate::Removed,
            Outcome::Returned | Outcome::Failed if family.counts_attempts() && !dead => {
                history.max_attempts += 1;
                history.min_attempts = history.max_attempts;
                history.retry_at = now + family.retry_wait(history.max_attempts);
            }
            _ => {}
        }
        (copy.fate == Fate::Removed).then_some(id)
    }

    /// Fails the deliveries that are overdue, or that are on a channel that closes.
    pub(super) fn requeue(&mut self, closing: Option<u16>, now: Millis) {
        let failed = self
            .holds
            .open
            .iter()
            .filter(|((channel, _), hold)| Some(*channel) == closing || hold.deadline <= now);
        for delivery in failed.map(|(&delivery, _)| delivery).collect::<Vec<_>>() {
            self.settle(delivery, Outcome::Failed, now);
        }
    }
}
