//! When a collection gives memory back.

use std::hash::Hash;

use foldhash::HashMap;

/// Waiting until three quarters are unused keeps the amortised cost of a removal constant, even when a
/// binding comes and goes right at the threshold.
fn is_sparse(len: usize, capacity: usize) -> bool {
    len <= capacity / 4
}

pub(crate) fn map<K: Eq + Hash, V>(map: &mut HashMap<K, V>) {
    if is_sparse(map.len(), map.capacity()) {
        map.shrink_to(map.len() * 2);
    }
}

pub(crate) fn vec<T>(vec: &mut Vec<T>) {
    if is_sparse(vec.len(), vec.capacity()) {
        vec.shrink_to(vec.len() * 2);
    }
}
