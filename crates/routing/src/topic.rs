//! Topic exchanges: patterns of dotted words, in which `*` is one word and `#` is any number.
//!
//! The trie is run as a nondeterministic automaton: all the nodes that the key has reached advance together,
//! a word at a time. A route therefore costs at most words × nodes, where backtracking over `#` would take
//! exponential time.

use std::hash::Hash;
use std::{mem, ptr};

use smallvec::SmallVec;

use crate::matches::Matches;
use crate::trie::{Node, Step};

/// Inline room for a key that follows four literal and wildcard forks at once.
type Nodes<'a, D> = SmallVec<[&'a Node<D>; 16]>;

pub(crate) struct Topic<D> {
    root: Node<D>,
}

impl<D: Copy + Ord + Hash> Topic<D> {
    pub(crate) fn new() -> Self {
        Self { root: Node::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.root.is_empty()
    }

    pub(crate) fn bind(&mut self, destination: D, pattern: &[u8]) {
        self.root.insert(&path(pattern), destination);
    }

    pub(crate) fn unbind(&mut self, destination: D, pattern: &[u8]) {
        self.root.remove(&path(pattern), destination);
    }

    pub(crate) fn route(&self, key: &[u8], out: &mut Vec<D>) {
        // A node behind a `#` absorbs whatever follows, so once reached it stays reached. Any other node
        // lasts for one word.
        let mut lasting = Nodes::new();
        let (mut current, mut next) = (&mut Nodes::new(), &mut Nodes::new());
        current.push(&self.root);
        enter_hashes(current, &mut lasting);

        for word in words(key) {
            for node in current.iter().chain(&lasting) {
                if let Some(child) = node.child(Step::Literal(word)) {
                    next.push(child);
                }
                if let Some(child) = node.child(Step::Star) {
                    next.push(child);
                }
            }
            enter_hashes(next, &mut lasting);
            mem::swap(&mut current, &mut next);
            next.clear();
        }

        let mut matches = Matches::appending_to(out);
        for node in current.iter().chain(&lasting) {
            matches.add(node.destinations());
        }
        matches.finish();
    }
}

/// A `#` may stand for no word, so reaching a node also reaches its `#` child.
fn enter_hashes<'a, D>(reached: &[&'a Node<D>], lasting: &mut Nodes<'a, D>) {
    let before = lasting.len();
    for child in reached.iter().filter_map(|node| node.child(Step::Hash)) {
        lasting.push(child);
    }
    // Below one `#`, another can be entered at several words. Keeping it once is what bounds the work: every
    // other node has a single way in, and so cannot repeat.
    if before > 0 && lasting.len() > before {
        lasting.sort_unstable_by_key(|node| ptr::from_ref(*node));
        lasting.dedup_by_key(|node| ptr::from_ref(*node));
    }
}

/// As in RabbitMQ, the empty key has no words, while `.` has two empty ones.
fn words(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    key.split(|&byte| byte == b'.').skip(usize::from(key.is_empty()))
}

fn path(pattern: &[u8]) -> SmallVec<[Step<'_>; 8]> {
    let mut path: SmallVec<_> = words(pattern)
        .map(|word| match word {
            b"*" => Step::Star,
            b"#" => Step::Hash,
            _ => Step::Literal(word),
        })
        .collect();
    // `#.#` means the same as `#`, and without such runs `enter_hashes` need look only one level down.
    path.dedup_by(|step, previous| *step == Step::Hash && *previous == Step::Hash);
    path
}
