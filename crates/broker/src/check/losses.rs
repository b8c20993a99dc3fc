//! Says what damage to the shard's files costs each queue.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use leveret_journal::Flaw;
use leveret_log::Damage;
use leveret_shard::{Guess, Loss, QueueId, guess_batch};

use super::catalog::Mended;
use super::report::{MAX_OFFSETS, count};
use super::{Finding, Report};

const REPEATS: &str = "Messages that were acknowledged may come again, so all are flagged as redelivered.";

/// `None` if the flaw costs nothing.
pub(super) fn of_journal(flaw: &Flaw<'_>, catalog: &Mended) -> Option<Vec<String>> {
    let (loss, remains) = match *flaw {
        Flaw::Torn | Flaw::Raft { has_salt: true } | Flaw::Checkpoint { is_journal_whole: true } => {
            return None;
        }
        Flaw::Raft { .. } => ("What was published after the last checkpoint is lost.", &[][..]),
        Flaw::Checkpoint { .. } => (
            "The queues are rebuilt from the segments that are left. Messages that only a pack holds are lost.",
            &[][..],
        ),
        Flaw::Batches { remains } => ("The messages that were published there are lost.", remains),
    };
    let guesses = guess_batch(remains).into_iter().filter_map(|(id, Guess { added, removed })| {
        let added = count(added, "message");
        Some(format!("It seems to have added {added} to {} and removed {removed}.", catalog.label(id)?))
    });
    Some([loss.to_owned()].into_iter().chain(guesses).chain([REPEATS.to_owned()]).collect())
}

#[derive(Default)]
struct Tally {
    bodies: u64,
    pages: u64,
    /// The messages of those pages, how many were rebuilt, and how many that leaves.
    paged: u64,
    rebuilt: u64,
    unindexed: u64,
    fingerprints: u64,
}

#[derive(Default)]
struct Site {
    offsets: BTreeSet<u64>,
    queues: BTreeMap<QueueId, Tally>,
}

/// By file and problem, since one missing file can cost very many messages.
#[derive(Default)]
pub(super) struct Losses(BTreeMap<(PathBuf, &'static str), Site>);

impl Losses {
    pub(super) fn add(&mut self, queue: QueueId, Damage { path, offset, problem }: Damage, loss: Loss) {
        let site = self.0.entry((path, problem)).or_default();
        site.offsets.insert(offset);
        if site.offsets.len() > MAX_OFFSETS + 1 {
            site.offsets.pop_last();
        }
        let tally = site.queues.entry(queue).or_default();
        match loss {
            Loss::Message => tally.bodies += 1,
            Loss::Page { messages, rebuilt } => {
                tally.pages += 1;
                tally.paged += messages;
                tally.rebuilt += rebuilt;
                tally.unindexed += messages.saturating_sub(rebuilt);
            }
            Loss::Fingerprints(fingerprints) => tally.fingerprints += fingerprints,
        }
    }

    pub(super) fn report(self, catalog: &Mended, report: &mut Report) {
        for ((path, problem), Site { offsets, queues }) in self.0 {
            let mut effects = Vec::new();
            for (id, Tally { bodies, pages, paged, rebuilt, unindexed, fingerprints }) in queues {
                let queue = catalog.label(id).unwrap_or_else(|| "a queue that the catalog has lost".into());
                if bodies > 0 {
                    effects.push(format!("Lost from {queue}: {}.", count(bodies, "message")));
                }
                if pages > 0 {
                    let (pages, paged) = (count(pages, "index page"), count(paged, "message"));
                    effects.push(format!(
                        "Lost from {queue}: {pages} of {paged}. The journal gives back {rebuilt}, flagged as \
                         redelivered, since some may have been acknowledged."
                    ));
                }
                if fingerprints > 0 {
                    let fingerprints = count(fingerprints, "fingerprint");
                    effects
                        .push(format!("Lost from {queue}: {fingerprints}, whose duplicates will be let in."));
                }
                report.lost_messages += bodies + unindexed;
                // One that comes back from among the acknowledged can hide one that does not come back.
                report.is_loss_uncounted |= pages > 0;
            }
            report.damage.push(Finding { path, offsets: offsets.into_iter().collect(), problem, effects });
        }
    }
}
