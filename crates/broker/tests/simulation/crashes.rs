//! The seeded crash tests. `model` has the clients and the rules; these insist that the hard cases came up.

use crate::harness::for_each_seed;
use crate::model::{Family, Tally, World};

const HARD_CRASHES: &[(&str, u64)] = &[
    ("crash", 4000),
    ("crash in a disk operation", 1500),
    ("crash in recovery", 1000),
    ("crash in a compaction", 250),
    ("crash in a transaction", 500),
    ("crash on a full disk", 100),
    ("crash with transient messages paged out", 1000),
    ("start from a checkpoint", 2000),
    ("purge", 500),
    ("deletion", 500),
];
const FEATURES: &[(&str, u64)] = &[
    ("expired", 1000),
    ("maxlen", 1000),
    ("rejected", 1000),
    ("delivery_limit", 1000),
    ("refusal", 1000),
    ("delivery after a failed attempt", 1000),
    ("message retained in a stream", 1000),
];

#[test]
fn plain_queues_keep_their_promises_through_crashes() {
    let mut tally = Tally::default();
    if for_each_seed(400, |seed| _ = World::new(seed, Family::plain(), &mut tally).play()) {
        tally.expect(HARD_CRASHES);
    }
}

#[test]
fn all_features_together_keep_their_promises_through_crashes() {
    let mut tally = Tally::default();
    if for_each_seed(400, |seed| _ = World::new(seed, Family::mixed(seed), &mut tally).play()) {
        tally.expect(HARD_CRASHES);
        tally.expect(FEATURES);
    }
}

#[test]
fn a_seed_replays_exactly() {
    for_each_seed(10, |seed| {
        let play = || World::new(seed, Family::mixed(seed), &mut Tally::default()).play();
        assert_eq!(play(), play());
    });
}
