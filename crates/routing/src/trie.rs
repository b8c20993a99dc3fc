//! The tree of patterns behind topic and headers exchanges. It stores paths; how a message walks them is
//! up to the exchange type.
//!
//! Clients choose how long a path is, so nothing here recurses, not even `drop`.

use std::hash::Hash;

use foldhash::HashMap;

use crate::destinations::Destinations;
use crate::shrink;

/// One edge of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step<'a> {
    Literal(&'a [u8]),
    /// Stands for any one literal.
    Star,
    /// Stands for any number of literals.
    Hash,
}

/// A node and all that lies below it. Every node but the root leads to at least one destination.
pub(crate) struct Node<D> {
    literals: HashMap<Box<[u8]>, Box<Node<D>>>,
    star: Option<Box<Node<D>>>,
    hash: Option<Box<Node<D>>>,
    destinations: Destinations<D>,
}

impl<D> Node<D> {
    pub(crate) fn new() -> Self {
        Self { literals: HashMap::default(), star: None, hash: None, destinations: Destinations::Empty }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.destinations.is_empty() && self.child_count() == 0
    }

    /// The destinations of the paths that end here.
    pub(crate) fn destinations(&self) -> &[D] {
        self.destinations.as_slice()
    }

    #[inline]
    pub(crate) fn child(&self, step: Step<'_>) -> Option<&Self> {
        match step {
            Step::Literal(literal) => self.literals.get(literal).map(Box::as_ref),
            Step::Star => self.star.as_deref(),
            Step::Hash => self.hash.as_deref(),
        }
    }

    /// The children behind literal edges, in no particular order.
    pub(crate) fn literals(&self) -> impl ExactSizeIterator<Item = (&[u8], &Self)> {
        self.literals.iter().map(|(literal, child)| (&**literal, &**child))
    }

    fn child_count(&self) -> usize {
        self.literals.len() + usize::from(self.star.is_some()) + usize::from(self.hash.is_some())
    }

    fn child_or_new(&mut self, step: Step<'_>) -> &mut Self {
        let new = || Box::new(Self::new());
        match step {
            Step::Literal(literal) => self.literals.entry(literal.into()).or_insert_with(new),
            Step::Star => self.star.get_or_insert_with(new),
            Step::Hash => self.hash.get_or_insert_with(new),
        }
    }

    fn bound_child(&mut self, step: Step<'_>) -> &mut Self {
        let child = match step {
            Step::Literal(literal) => self.literals.get_mut(literal),
            Step::Star => self.star.as_mut(),
            Step::Hash => self.hash.as_mut(),
        };
        child.expect("only a bound path is unbound")
    }

    fn remove_child(&mut self, step: Step<'_>) {
        match step {
            Step::Literal(literal) => {
                self.literals.remove(literal);
                shrink::map(&mut self.literals);
            }
            Step::Star => self.star = None,
            Step::Hash => self.hash = None,
        }
    }

    fn take_children(&mut self) -> impl Iterator<Item = Box<Self>> {
        self.literals.drain().map(|(_, child)| child).chain(self.star.take()).chain(self.hash.take())
    }
}

impl<D: Copy + Eq + Hash> Node<D> {
    pub(crate) fn insert(&mut self, path: &[Step<'_>], destination: D) {
        path.iter().fold(self, |node, &step| node.child_or_new(step)).destinations.insert(destination);
    }

    /// Also frees the part of the path that served this binding alone.
    pub(crate) fn remove(&mut self, path: &[Step<'_>], destination: D) {
        let mut node = &mut *self;
        let mut last_shared = 0;
        for (depth, &step) in path.iter().enumerate() {
            if node.child_count() > 1 || !node.destinations.is_empty() {
                last_shared = depth;
            }
            node = node.bound_child(step);
        }
        node.destinations.remove(destination);
        if node.is_empty() && !path.is_empty() {
            let parent = path[..last_shared].iter().fold(self, |node, &step| node.bound_child(step));
            parent.remove_child(path[last_shared]);
        }
    }
}

impl<D> Drop for Node<D> {
    fn drop(&mut self) {
        let mut orphans: Vec<_> = self.take_children().collect();
        while let Some(mut orphan) = orphans.pop() {
            orphans.extend(orphan.take_children());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_a_path_frees_what_no_other_path_uses() {
        let short = [Step::Literal(b"a")];
        let long = [Step::Literal(b"a"), Step::Star, Step::Literal(b"b"), Step::Hash];
        let mut root = Node::new();
        root.insert(&short, 1);
        root.insert(&long, 2);

        root.remove(&long, 2);
        assert_eq!(root.child(short[0]).map(Node::child_count), Some(0));

        root.remove(&short, 1);
        assert!(root.is_empty());
        assert_eq!(root.literals.capacity(), 0);
    }
}
