//! The messages of one priority, in order. Any of them can be found, changed or removed.

use std::collections::VecDeque;
use std::ops::Range;

use leveret_log::{LogError, Usage};

use super::ages::Ages;
use super::mark::Mark;
use super::page::Page;
use super::{Counts, Entry, Eviction, State};
use crate::storage::{Image, Storage, Victims, put, take};
use crate::{Message, Millis, NEVER};

/// Where a loaded entry is. It holds until the lane loses an entry or is evicted.
#[derive(Clone, Copy)]
pub(crate) struct At {
    page: usize,
    index: usize,
}

pub(crate) struct Lane {
    /// Only the last page, and those that are unreadable, may have no live entry.
    pub(super) pages: VecDeque<Page>,
    pub(crate) counts: Counts,
    pub(crate) next_seq: u64,
    /// No entry before this is ready.
    cursor: u64,
    /// A guess at the page of the next look-up.
    last_found: usize,
    /// No later than any page's `wake`.
    pub(crate) wake: Millis,
    pub(crate) mark: Mark,
    pub(crate) ages: Ages,
}

impl Default for Lane {
    fn default() -> Self {
        let (pages, counts, mark, ages) = Default::default();
        Self { pages, counts, next_seq: 0, cursor: 0, last_found: 0, wake: NEVER, mark, ages }
    }
}

impl Lane {
    #[inline]
    pub(crate) fn entry(&self, at: At) -> &Entry {
        &self.pages[at.page].entries[at.index]
    }

    /// Appends an entry, whose sequence number is no less than `next_seq`.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: Entry, storage: &mut Storage) {
        let has_space = |page: &Page| page.image.is_none() && page.entries.len() < page.entries.capacity();
        if !self.pages.back().is_some_and(has_space) {
            self.make_space(entry.seq, storage);
        }
        let page = self.pages.back_mut().expect("space was made");
        if page.entries.is_empty() {
            page.first = entry.seq;
        }
        self.next_seq = entry.seq + 1;
        page.end = self.next_seq;
        page.counts.change(entry.state, entry.body_bytes, 1);
        self.counts.change(entry.state, entry.body_bytes, 1);
        page.wake = page.wake.min(entry.expires);
        self.wake = self.wake.min(entry.expires);
        page.entries.push(entry);
    }

    #[cold]
    fn make_space(&mut self, seq: u64, storage: &mut Storage) {
        let limit = storage.limits.page_entries;
        // Reading a page back is worth it only to keep pages from being tiny.
        if let Some(page) = self.pages.back_mut().filter(|page| page.counts.live() <= limit as u64 / 8) {
            page.load(&mut self.counts, storage);
        }
        let last_len = self.pages.back().filter(|page| page.is_loaded()).map(|page| page.entries.len());
        if last_len.is_none_or(|len| len >= limit) {
            if self.pages.is_empty() {
                self.pages.reserve_exact(1);
            }
            self.pages.push_back(Page::new(seq));
        }
        let page = self.pages.back_mut().expect("there is one now");
        page.image = None;
        if page.entries.len() == page.entries.capacity() {
            page.grow(if last_len >= Some(limit) { limit } else { 2 }, storage);
        }
    }

    /// The index of the first page that reaches past `seq`.
    #[inline(always)]
    fn page_of(&mut self, seq: u64) -> usize {
        if self.pages.front().is_none_or(|page| seq < page.end) {
            return 0;
        }
        if !self.pages.get(self.last_found).is_some_and(|page| (page.first..page.end).contains(&seq)) {
            self.last_found = self.pages.partition_point(|page| page.end <= seq);
        }
        self.last_found
    }

    #[inline(always)]
    pub(crate) fn find(&mut self, seq: u64, storage: &mut Storage) -> Option<At> {
        let number = self.page_of(seq);
        let page = self.pages.get_mut(number)?;
        page.load(&mut self.counts, storage);
        let index = page.index_of(seq);
        let entry = page.entries.get(index)?;
        (entry.seq == seq && entry.state != State::Gone).then_some(At { page: number, index })
    }

    /// The first entry at or after `from` that is in one of `states`.
    #[inline(always)]
    pub(crate) fn seek<const N: usize>(
        &mut self,
        from: u64,
        states: [State; N],
        storage: &mut Storage,
    ) -> Option<At> {
        for number in self.page_of(from)..self.pages.len() {
            let page = &mut self.pages[number];
            if states.iter().any(|&state| page.counts[state] > 0) {
                page.load(&mut self.counts, storage);
                let start = page.index_of(from);
                if let Some(offset) =
                    page.entries[start..].iter().position(|entry| states.contains(&entry.state))
                {
                    return Some(At { page: number, index: start + offset });
                }
            }
        }
        None
    }

    #[inline(always)]
    pub(crate) fn first_ready(&mut self, storage: &mut Storage) -> Option<At> {
        let at = self.seek(self.cursor, [State::Ready], storage)?;
        self.cursor = self.entry(at).seq;
        Some(at)
    }

    fn first_live(&self) -> Option<u64> {
        self.pages.iter().find(|page| page.counts.live() > 0).map(Page::first_live)
    }

    pub(crate) fn oldest(&self) -> Option<Millis> {
        self.ages.arrival(self.first_live()?)
    }

    /// The sequence number of the first entry whose `time` is at least `time`, in a lane where times only grow.
    pub(crate) fn seq_at(&mut self, time: Millis, storage: &mut Storage) -> u64 {
        let (mut low, mut high) =
            (self.pages.front().map_or(self.next_seq, |page| page.first), self.next_seq);
        while low < high {
            let middle = low + (high - low) / 2;
            match self.seek(middle, [State::Ready], storage) {
                Some(at) if self.entry(at).time < time => low = middle + 1,
                _ => high = middle,
            }
        }
        low
    }

    /// Changes an entry, except for its body and its place.
    #[inline(always)]
    pub(crate) fn update(&mut self, at: At, change: impl FnOnce(&mut Entry)) {
        let page = &mut self.pages[at.page];
        let entry = &mut page.entries[at.index];
        let before = entry.state;
        change(entry);
        for counts in [&mut page.counts, &mut self.counts] {
            counts.change(before, entry.body_bytes, -1);
            counts.change(entry.state, entry.body_bytes, 1);
        }
        if entry.state == State::Ready {
            self.cursor = self.cursor.min(entry.seq);
        }
        page.wake = page.wake.min(entry.wake());
        self.wake = self.wake.min(page.wake);
        page.image = None;
    }

    #[inline(always)]
    pub(crate) fn fetch(&mut self, at: At, keep: bool, storage: &mut Storage) -> Result<Message, LogError> {
        storage.fetch(&mut self.pages[at.page].entries[at.index..], keep)
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, at: At, storage: &mut Storage) {
        self.update(at, |entry| entry.state = State::Gone);
        let is_last = at.page + 1 == self.pages.len();
        let page = &mut self.pages[at.page];
        storage.release(&mut page.entries[at.index]);
        if page.counts.live() == 0 {
            page.entries.clear();
            page.wake = NEVER;
            if !is_last {
                self.drop_page(at.page, storage);
            }
        }
    }

    fn drop_page(&mut self, number: usize, storage: &mut Storage) {
        let mut page = self.pages.remove(number).expect("the caller found it");
        self.counts.merge(&page.counts, -1);
        page.set_entries(Vec::new(), storage);
    }

    /// Removes the entries in `range` that are not held, and reports each run of them. Whole pages are not read.
    pub(crate) fn remove_range(
        &mut self,
        range: Range<u64>,
        storage: &mut Storage,
        mut removed: impl FnMut(Range<u64>, &mut Storage),
    ) {
        let mut next = range.start;
        while next < range.end {
            let number = self.page_of(next);
            let Some(page) = self.pages.get(number).filter(|page| page.first < range.end) else { return };
            let (first, end) = (page.first, page.end);
            if range.start <= first && end <= range.end && page.counts[State::Held] == 0 {
                self.drop_page(number, storage);
                removed(first..end, storage);
            } else {
                for seq in next.max(first)..end.min(range.end) {
                    if let Some(at) =
                        self.find(seq, storage).filter(|&at| self.entry(at).state != State::Held)
                    {
                        self.remove(at, storage);
                        removed(seq..seq + 1, storage);
                    }
                }
            }
            next = end;
        }
    }

    /// The entries whose `wake` has come, from a bounded number of pages. The caller must change or remove each.
    pub(crate) fn take_due(&mut self, now: Millis, storage: &mut Storage) -> Vec<u64> {
        const MAX_PAGES: usize = 16;
        let mut due = Vec::new();
        for page in self.pages.iter_mut().filter(|page| page.wake <= now).take(MAX_PAGES) {
            page.load(&mut self.counts, storage);
            page.wake = NEVER;
            for entry in &page.entries {
                match entry.wake() {
                    wake if wake <= now => due.push(entry.seq),
                    wake => page.wake = page.wake.min(wake),
                }
            }
        }
        self.wake = self.pages.iter().map(|page| page.wake).min().unwrap_or(NEVER);
        due
    }

    /// Returns whether any page is still loaded.
    pub(crate) fn evict(&mut self, level: Eviction, storage: &mut Storage) -> bool {
        if self.pages.back().is_some_and(|page| page.counts.live() == 0 && !page.is_unreadable()) {
            self.drop_page(self.pages.len() - 1, storage);
        }
        if self.pages.len() <= self.pages.capacity() / 4 {
            self.pages.shrink_to(2 * self.pages.len());
        }
        let (reading, filling) = (self.page_of(self.cursor), self.pages.len().saturating_sub(1));
        let mut any_loaded = false;
        for (number, page) in self.pages.iter_mut().enumerate().filter(|(_, page)| page.is_loaded()) {
            let hot = number == 0 || number == reading || number == filling;
            match level {
                Eviction::Trim => {}
                Eviction::Cold if hot => {}
                Eviction::Bodies if hot => page.drop_bodies(storage),
                _ => page.unload(storage),
            }
            any_loaded |= page.is_loaded();
        }
        any_loaded
    }

    /// Gives up everything, for a queue that is deleted.
    pub(crate) fn clear(&mut self, storage: &mut Storage) {
        self.pages.drain(..).for_each(|mut page| page.set_entries(Vec::new(), storage));
    }

    pub(crate) fn compact(&mut self, victims: &Victims, budget: &mut usize, storage: &mut Storage) {
        for page in &mut self.pages {
            if *budget > 0 {
                *budget = budget.saturating_sub(page.compact(victims, *budget, &mut self.counts, storage));
            }
        }
    }

    pub(crate) fn save(&mut self, out: &mut Vec<u8>, usage: &mut Usage, storage: &mut Storage) {
        self.ages.trim(self.first_live());
        put(out, &(self.next_seq, self.mark.recorded(), &self.ages));
        for page in &mut self.pages {
            let (first, end) = (page.first_live(), page.end);
            if let Some(image) = page.save(usage, storage) {
                put(out, &Some((first, end - first, image)));
            }
        }
        put(out, &None::<()>);
    }

    pub(crate) fn restore(bytes: &mut &[u8]) -> Option<Self> {
        let (next_seq, mark, ages) = take(bytes)?;
        let mut lane = Self { next_seq, mark: Mark::at(mark), ages, ..Self::default() };
        while let Some((first, span, image)) = take::<Option<(u64, u64, Image)>>(bytes)? {
            let page = Page::restored(first, first + span, image);
            lane.counts.merge(&page.counts, 1);
            lane.wake = lane.wake.min(page.wake);
            lane.pages.push_back(page);
        }
        lane.pages.shrink_to_fit();
        Some(lane)
    }
}
