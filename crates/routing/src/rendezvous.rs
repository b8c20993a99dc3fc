//! The index of a consistent-hash exchange, by weighted rendezvous hashing.
//!
//! Each destination draws a score from its seed and the message's hash, and the best one wins. So the choice does
//! not depend on the order of binding, and a destination that comes or goes moves only its own share.

use std::num::NonZeroU32;

pub struct Rendezvous<D>(Vec<(D, u64, NonZeroU32)>);

impl<D> Default for Rendezvous<D> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<D: Copy + Eq> Rendezvous<D> {
    /// The weight that a binding key states.
    pub fn weight(key: &[u8]) -> Option<NonZeroU32> {
        str::from_utf8(key).ok()?.parse().ok()
    }

    /// `seed` stands for the destination, and must be the same after a restart.
    pub fn bind(&mut self, destination: D, seed: u64, weight: NonZeroU32) {
        self.0.push((destination, seed, weight));
    }

    pub fn unbind(&mut self, destination: D, weight: NonZeroU32) {
        if let Some(index) =
            self.0.iter().position(|&(bound, _, with)| (bound, with) == (destination, weight))
        {
            self.0.swap_remove(index);
        }
    }

    pub fn route(&self, hash: u64) -> Option<D> {
        let scores = self.0.iter().map(|&(destination, seed, weight)| {
            let uniform = ((mix(seed ^ hash) >> 12) as f64 + 0.5) / (1u64 << 52) as f64;
            (uniform.ln() / f64::from(weight.get()), destination)
        });
        scores.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, destination)| destination)
    }
}

fn mix(word: u64) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    (0..3).fold(word, |word, _| (word ^ word >> 32).wrapping_mul(ODD))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index(weights: &[(usize, u32)]) -> Rendezvous<usize> {
        let mut index = Rendezvous::default();
        weights
            .iter()
            .for_each(|&(id, weight)| index.bind(id, mix(id as u64 + 1), weight.try_into().unwrap()));
        index
    }

    #[test]
    fn shares_follow_weights() {
        let (index, mut shares) = (index(&[(0, 1), (1, 3), (2, 6)]), [0i32; 3]);
        (0..20_000).for_each(|hash| shares[index.route(hash).unwrap()] += 1);
        for (share, expected) in shares.into_iter().zip([2000, 6000, 12_000]) {
            assert!((share - expected).abs() < 300, "{shares:?}");
        }
    }

    #[test]
    fn only_the_share_of_an_unbound_destination_moves() {
        let (before, mut after) = (index(&[(0, 1), (1, 1), (2, 1)]), index(&[(2, 1), (1, 1), (0, 1)]));
        after.unbind(1, NonZeroU32::MIN);
        for hash in 0..2000 {
            assert_ne!(after.route(hash), Some(1));
            assert!(before.route(hash) == Some(1) || before.route(hash) == after.route(hash));
        }
    }
}
