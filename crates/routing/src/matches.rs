//! Gathers the destinations of several matching patterns, so that each gets one copy of the message.

pub(crate) struct Matches<'a, D> {
    out: &'a mut Vec<D>,
    /// What comes before this belongs to the caller.
    start: usize,
    may_repeat: bool,
}

impl<'a, D: Copy + Ord> Matches<'a, D> {
    pub(crate) fn appending_to(out: &'a mut Vec<D>) -> Self {
        Self { start: out.len(), out, may_repeat: false }
    }

    /// Adds destinations that are distinct among themselves.
    pub(crate) fn add(&mut self, destinations: &[D]) {
        if !destinations.is_empty() {
            self.may_repeat = self.out.len() > self.start;
            self.out.extend_from_slice(destinations);
        }
    }

    /// Drops repeats. Sorting needs no memory, and makes the result independent of the order in which the
    /// patterns were visited.
    pub(crate) fn finish(self) {
        if !self.may_repeat {
            return;
        }
        let added = &mut self.out[self.start..];
        added.sort_unstable();
        let mut kept = 1;
        for position in 1..added.len() {
            if added[position] != added[kept - 1] {
                added[kept] = added[position];
                kept += 1;
            }
        }
        self.out.truncate(self.start + kept);
    }
}
