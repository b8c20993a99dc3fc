//! Direct exchanges: one lookup of the whole key.

use std::hash::Hash;

use foldhash::HashMap;

use crate::destinations::Destinations;
use crate::shrink;

pub(crate) struct Direct<D> {
    keys: HashMap<Box<[u8]>, Destinations<D>>,
}

impl<D: Copy + Eq + Hash> Direct<D> {
    pub(crate) fn new() -> Self {
        Self { keys: HashMap::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(crate) fn bind(&mut self, destination: D, key: &[u8]) {
        self.keys.entry(key.into()).or_insert(Destinations::Empty).insert(destination);
    }

    pub(crate) fn unbind(&mut self, destination: D, key: &[u8]) {
        let destinations = self.keys.get_mut(key).expect("only a bound key is unbound");
        destinations.remove(destination);
        if destinations.is_empty() {
            self.keys.remove(key);
            shrink::map(&mut self.keys);
        }
    }

    pub(crate) fn route(&self, key: &[u8]) -> &[D] {
        self.keys.get(key).map_or(&[], Destinations::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_unbind_frees_the_table() {
        let mut direct = Direct::new();
        (0..10_000_u32).for_each(|n| direct.bind(n, &n.to_be_bytes()));
        (0..10_000_u32).for_each(|n| direct.unbind(n, &n.to_be_bytes()));
        assert_eq!(direct.keys.capacity(), 0);
    }
}
