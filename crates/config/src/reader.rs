//! Hands out the entry that wins for a key, and keeps note of what was used and what was wrong.
//!
//! A bad value is noted and its default stands in, so that one run reports every mistake.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::entry::{Entry, Remark, Source};
use crate::values::{Parsed, one_of};

/// A value in effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub key: String,
    /// As it was written. `None` for a secret.
    pub value: Option<String>,
    pub source: Source,
}

/// As a line of a file.
impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match &self.value {
            None => format!("{} = (hidden)", self.key),
            Some(value) if value.is_empty() || value.contains(['#', '\n']) || value.trim() != value => {
                format!("{} = '{value}'", self.key)
            }
            Some(value) => format!("{} = {value}", self.key),
        })
    }
}

/// An entry of a family such as `listeners.tcp.*`.
pub(crate) struct Member<T> {
    pub(crate) name: String,
    pub(crate) value: T,
    pub(crate) entry: Entry,
}

pub(crate) struct Reader {
    /// In the order in which they were written, each with whether it was asked for.
    entries: Vec<(Entry, bool)>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) warnings: Vec<Remark>,
    pub(crate) errors: Vec<Remark>,
}

impl Reader {
    pub(crate) fn new(entries: Vec<Entry>) -> Self {
        let entries = entries.into_iter().map(|entry| (entry, false)).collect();
        Self { entries, settings: Vec::new(), warnings: Vec::new(), errors: Vec::new() }
    }

    fn take(&mut self, wanted: impl Fn(&Entry) -> bool) -> Vec<Entry> {
        let taken = self.entries.iter_mut().filter(|(entry, _)| wanted(entry));
        let mark = |(entry, is_used): &mut (Entry, bool)| {
            *is_used = true;
            entry.clone()
        };
        taken.map(mark).collect()
    }

    /// Of keys that mean the same thing, the one from the highest source; and of those, the first of `keys`.
    pub(crate) fn winner<'k>(&mut self, keys: &[&'k str]) -> Option<(&'k str, Entry)> {
        let mut candidates = Vec::new();
        for &key in keys.iter().rev() {
            candidates.extend(self.take(|entry| entry.is(key)).into_iter().map(|entry| (key, entry)));
        }
        candidates.into_iter().max_by_key(|(_, entry)| entry.source.rank())
    }

    /// An entry from the highest source among those for `prefix` and below it.
    pub(crate) fn highest_below(&self, prefix: &str) -> Option<&Entry> {
        let entries = self.entries.iter().rev().map(|(entry, _)| entry);
        entries.filter(|entry| entry.is_below(prefix)).max_by_key(|entry| entry.source.rank())
    }

    /// The rank of that entry, or zero.
    pub(crate) fn rank_of(&self, prefix: &str) -> u8 {
        self.highest_below(prefix).map_or(0, |entry| entry.source.rank())
    }

    /// For a key or a family that something else has replaced.
    pub(crate) fn pass_over(&mut self, prefix: &str) {
        self.take(|entry| entry.is_below(prefix));
    }

    pub(crate) fn note(&mut self, key: &str, value: Option<String>, source: &Source) {
        if !self.settings.iter().any(|setting| setting.key == key) {
            self.settings.push(Setting { key: key.to_owned(), value, source: source.clone() });
        }
    }

    pub(crate) fn refuse(&mut self, entry: &Entry, cause: impl Display) {
        let remark = entry.remark(cause);
        if !self.errors.contains(&remark) {
            self.errors.push(remark);
        }
    }

    pub(crate) fn ignore(&mut self, entry: &Entry, why: &str) {
        self.warnings.push(entry.remark(format!("ignored, {why}")));
    }

    pub(crate) fn parse<T>(
        &mut self,
        key: &str,
        entry: &Entry,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> Option<T> {
        self.note(key, Some(entry.value.clone()), &entry.source);
        parse(&entry.value).map_err(|cause| self.refuse(entry, cause)).ok()
    }

    pub(crate) fn optional<T>(&mut self, keys: &[&str], parse: impl Fn(&str) -> Parsed<T>) -> Option<T> {
        let (key, entry) = self.winner(keys)?;
        self.parse(key, &entry, parse)
    }

    pub(crate) fn get<T>(
        &mut self,
        keys: &[&str],
        default: impl Display,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> T {
        self.optional(keys, &parse).unwrap_or_else(|| {
            self.note(keys[0], Some(default.to_string()), &Source::Default);
            parse(&default.to_string()).expect("a default is valid")
        })
    }

    /// The members of `family`, numbers in their order, or `None` if nothing is said of it.
    /// `family = none` removes those from its own source and from lower ones.
    pub(crate) fn family<T>(
        &mut self,
        family: &str,
        parse: impl Fn(&str) -> Parsed<T>,
    ) -> Option<Vec<Member<T>>> {
        let none = self.winner(&[family]).map(|(_, entry)| entry);
        let floor = none.as_ref().map_or(0, |none| none.source.rank());
        let mut entries = self.take(|entry| entry.name_in(family).is_some());
        entries.retain(|entry| entry.source.rank() > floor);
        if entries.is_empty() {
            return self.parse(family, &none?, one_of(&[("none", ())])).map(|()| Vec::new());
        }
        entries.sort_by_key(|entry| entry.source.rank());
        let by_name = entries.into_iter().filter_map(|entry| {
            let name = entry.name_in(family)?;
            Some(((name.parse::<u64>().ok(), name), entry))
        });
        let members = by_name.collect::<BTreeMap<_, _>>().into_iter().filter_map(|((_, name), entry)| {
            let value = self.parse(&format!("{family}.{}", name.replace('.', "\\.")), &entry, &parse)?;
            Some(Member { name, value, entry })
        });
        Some(members.collect())
    }

    pub(crate) fn list<T>(&mut self, family: &str, parse: impl Fn(&str) -> Parsed<T>) -> Option<Vec<T>> {
        Some(self.family(family, parse)?.into_iter().map(|member| member.value).collect())
    }

    /// A list of what is allowed, where `parse` gives `None` for what we lack. Allowing less weakens nothing,
    /// so those are ignored, as long as one is left.
    pub(crate) fn allowed<T>(
        &mut self,
        family: &str,
        parse: impl Fn(&str) -> Parsed<Option<T>>,
    ) -> Option<Vec<T>> {
        let members = self.family(family, parse)?;
        if members.iter().all(|member| member.value.is_none()) {
            let entry = members.into_iter().map(|member| member.entry).next();
            let entry = entry.or_else(|| Some(self.winner(&[family])?.1))?;
            self.refuse(&entry, "nothing in this list is supported");
            return None;
        }
        for member in members.iter().filter(|member| member.value.is_none()) {
            self.ignore(&member.entry, "as it is not supported; the rest of the list applies");
        }
        Some(members.into_iter().filter_map(|member| member.value).collect())
    }

    /// The entries that nobody has asked for, without those that another one overrides.
    pub(crate) fn leftovers(&self) -> Vec<Entry> {
        let unused: Vec<_> = self.entries.iter().filter(|(_, is_used)| !is_used).map(|it| &it.0).collect();
        let wins = |index: usize| !unused[index + 1..].iter().any(|later| later.is(&unused[index].key));
        (0..unused.len()).filter(|&index| wins(index)).map(|index| unused[index].clone()).collect()
    }
}
