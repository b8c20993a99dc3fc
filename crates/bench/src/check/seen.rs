//! A set of numbers that arrive nearly in order, in memory proportional to the disorder.

use std::collections::VecDeque;

const WORD: u64 = u64::BITS as u64;

#[derive(Clone, Default)]
pub(crate) struct Seen {
    /// The first number that is missing.
    floor: u64,
    /// A bit for each number from the start of `floor`'s word. Bits below `floor` mean nothing.
    ahead: VecDeque<u64>,
}

impl Seen {
    /// Returns whether the number is new. The caller bounds it, because a gap costs memory.
    #[inline]
    pub(crate) fn insert(&mut self, number: u64) -> bool {
        if number == self.floor && self.ahead.is_empty() {
            self.floor += 1;
            return true;
        }
        self.insert_out_of_order(number)
    }

    /// Inserts every number below `end`, and returns how many were new.
    pub(crate) fn insert_below(&mut self, end: u64) -> u64 {
        let mut new = 0;
        while self.floor < end && !self.ahead.is_empty() {
            new += u64::from(self.insert_out_of_order(self.floor));
        }
        new += end.saturating_sub(self.floor);
        self.floor = self.floor.max(end);
        new
    }

    fn insert_out_of_order(&mut self, number: u64) -> bool {
        if number < self.floor {
            return false;
        }
        let (index, bit) = ((number / WORD - self.floor / WORD) as usize, 1 << (number % WORD));
        if index >= self.ahead.len() {
            self.ahead.resize(index + 1, 0);
        }
        let new = self.ahead[index] & bit == 0;
        self.ahead[index] |= bit;
        self.raise_floor();
        new
    }

    fn raise_floor(&mut self) {
        while let Some(&word) = self.ahead.front() {
            let offset = self.floor % WORD;
            let run = u64::from((word >> offset).trailing_ones());
            self.floor += run;
            if offset + run < WORD {
                if self.ahead.len() == 1 && word >> (offset + run) == 0 {
                    self.ahead.clear();
                }
                return;
            }
            self.ahead.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_set() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut seen, mut model) = (Seen::default(), HashSet::new());
            let disorder = rng.u64(1..200);
            for step in 0..1_000 {
                let number = step / 2 + rng.u64(..disorder);
                if rng.u8(..100) == 0 {
                    let new = (0..number).filter(|&below| model.insert(below)).count();
                    assert_eq!(seen.insert_below(number), new as u64, "seed {seed}");
                } else {
                    assert_eq!(seen.insert(number), model.insert(number), "seed {seed}");
                }
            }
            seen.insert_below(1_000);
            assert!(seen.ahead.is_empty(), "seed {seed}");
        }
    }
}
