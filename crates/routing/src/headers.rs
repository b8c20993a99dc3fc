//! Headers exchanges: a binding's arguments are conditions, of which a message must meet all or any.
//!
//! An `all` binding is one path through a trie: name, value, name, value, in order of name. An `any` binding
//! is a short path for each condition. A message follows only the edges that its headers satisfy, so even
//! bindings that share a condition (`type=order`, and a tenant each) are never scanned.

use std::hash::Hash;

use leveret_fields::{Table, Value};
use smallvec::SmallVec;

use crate::BindingError;
use crate::canonical::{Canonical, canonical};
use crate::matches::Matches;
use crate::trie::{Node, Step};

const X_MATCH: &[u8] = b"x-match";

pub(crate) struct Headers<D> {
    root: Node<D>,
}

impl<D: Copy + Ord + Hash> Headers<D> {
    pub(crate) fn new() -> Self {
        Self { root: Node::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.root.is_empty()
    }

    pub(crate) fn bind(&mut self, destination: D, arguments: Table<'_>) -> Result<(), BindingError> {
        for_each_path(arguments, |path| self.root.insert(path, destination))
    }

    pub(crate) fn unbind(&mut self, destination: D, arguments: Table<'_>) {
        for_each_path(arguments, |path| self.root.remove(path, destination))
            .expect("the arguments were valid when they were bound");
    }

    pub(crate) fn route(&self, headers: Table<'_>, out: &mut Vec<D>) {
        let headers = by_name(headers);
        let mut matches = Matches::appending_to(out);
        let mut satisfied = SmallVec::<[&Node<D>; 16]>::new();
        satisfied.push(&self.root);

        while let Some(node) = satisfied.pop() {
            matches.add(node.destinations());
            let mut follow = |values, value| satisfied.extend(satisfied_by(values, value));
            // Going through the shorter side keeps both many names and many headers cheap.
            if node.literals().len() < headers.len() {
                for (name, values) in node.literals() {
                    if let Ok(position) = headers.binary_search_by_key(&name, |&(name, _)| name) {
                        follow(values, headers[position].1);
                    }
                }
            } else {
                for &(name, value) in &headers {
                    if let Some(values) = node.child(Step::Literal(name)) {
                        follow(values, value);
                    }
                }
            }
        }
        matches.finish();
    }
}

/// The children of a name's node whose condition `value` meets.
fn satisfied_by<'a, D>(
    values: &'a Node<D>,
    value: Value<'_>,
) -> impl Iterator<Item = &'a Node<D>> + use<'a, D> {
    values.child(Step::Literal(&canonical(value))).into_iter().chain(values.child(Step::Star))
}

/// Sorted by name. Of headers with the same name, RabbitMQ routes on the last.
fn by_name(headers: Table<'_>) -> SmallVec<[(&[u8], Value<'_>); 16]> {
    let mut sorted: SmallVec<_> = headers.iter().collect();
    sorted.reverse();
    sorted.sort_by_key(|&(name, _)| name);
    sorted.dedup_by_key(|&mut (name, _)| name);
    sorted
}

/// What `x-match` asks for.
struct Mode {
    any: bool,
    /// Whether arguments that start with `x-` are conditions too.
    with_x: bool,
}

impl Mode {
    fn of(arguments: Table<'_>) -> Result<Self, BindingError> {
        match arguments.get(X_MATCH) {
            None | Some(Value::Text(b"all")) => Ok(Self { any: false, with_x: false }),
            Some(Value::Text(b"any")) => Ok(Self { any: true, with_x: false }),
            Some(Value::Text(b"all-with-x")) => Ok(Self { any: false, with_x: true }),
            Some(Value::Text(b"any-with-x")) => Ok(Self { any: true, with_x: true }),
            Some(other) => Err(BindingError::invalid_match(other)),
        }
    }

    fn is_condition(&self, name: &[u8]) -> bool {
        name != X_MATCH && (self.with_x || !name.starts_with(b"x-"))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Condition<'a> {
    name: &'a [u8],
    /// A void argument asks only that the header be present.
    value: Option<Canonical>,
}

impl Condition<'_> {
    fn steps(&self) -> [Step<'_>; 2] {
        [Step::Literal(self.name), self.value.as_deref().map_or(Step::Star, Step::Literal)]
    }
}

fn for_each_path(arguments: Table<'_>, mut visit: impl FnMut(&[Step<'_>])) -> Result<(), BindingError> {
    let mode = Mode::of(arguments)?;
    let mut conditions: Vec<_> = arguments
        .iter()
        .filter(|(name, _)| mode.is_condition(name))
        .map(|(name, value)| Condition { name, value: (value != Value::Void).then(|| canonical(value)) })
        .collect();
    // An unbind may list the arguments in another order, and must find the same path. A repeated condition
    // adds nothing but depth.
    conditions.sort_unstable();
    conditions.dedup();

    if mode.any {
        conditions.iter().for_each(|condition| visit(&condition.steps()));
    } else {
        visit(&conditions.iter().flat_map(Condition::steps).collect::<Vec<_>>());
    }
    Ok(())
}
