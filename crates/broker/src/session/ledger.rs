//! A channel's deliveries that the client has not settled, by delivery tag.

use std::collections::VecDeque;
use std::ops::Range;

use leveret_shard::{Millis, NEVER, Outcome, Settle};

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// Settled in a transaction that is not committed.
    Staged,
    Closed,
}

struct Line {
    tag: u64,
    settle: Settle,
    deadline: Millis,
    state: State,
    /// It timed out and went back to its queue.
    lapsed: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// The first line is never closed.
    lines: VecDeque<Line>,
    closed: usize,
    last_tag: u64,
    staged: Vec<u64>,
}

impl Ledger {
    #[inline]
    pub(super) fn next_tag(&mut self) -> u64 {
        self.last_tag += 1;
        self.last_tag
    }

    /// How many deliveries are not settled.
    #[inline]
    pub(super) fn open(&self) -> u64 {
        (self.lines.len() - self.closed) as u64
    }

    /// Enters the delivery that has the latest tag.
    #[inline]
    pub(super) fn enter(&mut self, settle: Settle, deadline: Millis) {
        self.lines.push_back(Line {
            tag: self.last_tag,
            settle,
            deadline,
            state: State::Open,
            lapsed: false,
        });
    }

    #[inline]
    fn index_of(&self, tag: u64) -> Option<usize> {
        if self.lines.front()?.tag == tag {
            return Some(0);
        }
        self.lines.binary_search_by_key(&tag, |line| line.tag).ok()
    }

    /// The lines that a settlement covers. With `multiple`, tag zero stands for all.
    #[inline]
    fn covered(&self, tag: u64, multiple: bool) -> Result<Range<usize>, Error> {
        match self.index_of(tag).filter(|&index| self.lines[index].state == State::Open) {
            Some(index) => Ok(if multiple { 0 } else { index }..index + 1),
            None if multiple && tag == 0 => Ok(0..self.lines.len()),
            None => Err(Error::Precondition(format!("unknown delivery tag {tag}"))),
        }
    }

    #[inline]
    fn close(&mut self, index: usize, outcome: Outcome, emit: &mut impl FnMut(Settle)) {
        let line = &mut self.lines[index];
        line.state = State::Closed;
        self.closed += 1;
        emit(Settle { outcome: if line.lapsed { Outcome::Late } else { outcome }, ..line.settle });
    }

    #[inline]
    fn sweep(&mut self) {
        while self.lines.pop_front_if(|line| line.state == State::Closed).is_some() {
            self.closed -= 1;
        }
        // One delivery that is held for long must not keep all later lines.
        if self.closed > 64 && self.closed > self.lines.len() / 2 {
            self.lines.retain(|line| line.state != State::Closed);
            self.closed = 0;
        }
    }

    #[inline]
    pub(super) fn settle(
        &mut self,
        tag: u64,
        multiple: bool,
        outcome: Outcome,
        mut emit: impl FnMut(Settle),
    ) -> Result<(), Error> {
        for index in self.covered(tag, multiple)? {
            if self.lines[index].state == State::Open {
                self.close(index, outcome, &mut emit);
            }
        }
        self.sweep();
        Ok(())
    }

    pub(super) fn stage(&mut self, tag: u64, multiple: bool, outcome: Outcome) -> Result<(), Error> {
        for line in
            self.lines.range_mut(self.covered(tag, multiple)?).filter(|line| line.state == State::Open)
        {
            (line.state, line.settle.outcome) = (State::Staged, outcome);
            self.staged.push(line.tag);
        }
        Ok(())
    }

    pub(super) fn commit(&mut self, mut emit: impl FnMut(Settle)) {
        for tag in std::mem::take(&mut self.staged) {
            let index = self.index_of(tag).expect("a staged line stays");
            self.close(index, self.lines[index].settle.outcome, &mut emit);
        }
        self.sweep();
    }

    pub(super) fn rollback(&mut self) {
        for tag in std::mem::take(&mut self.staged) {
            let index = self.index_of(tag).expect("a staged line stays");
            self.lines[index].state = State::Open;
        }
    }

    pub(super) fn release_all(&mut self, outcome: Outcome, emit: impl FnMut(Settle)) {
        self.rollback();
        self.settle(0, true, outcome, emit).expect("tag zero is always known");
    }

    /// Requeues the overdue deliveries, and returns the next deadline.
    pub(super) fn time_out(&mut self, now: Millis, mut emit: impl FnMut(Settle)) -> Millis {
        let mut next = NEVER;
        for line in self.lines.iter_mut().filter(|line| line.state != State::Closed && !line.lapsed) {
            if line.deadline <= now {
                line.lapsed = true;
                emit(Settle { outcome: Outcome::TimedOut, ..line.settle });
            } else {
                next = next.min(line.deadline);
            }
        }
        next
    }

    pub(super) fn trim(&mut self) {
        self.lines.shrink_to_fit();
    }
}
