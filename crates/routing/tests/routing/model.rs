//! Seeded sequences of binds and unbinds, checked against a matcher that tries every binding in turn.

use std::collections::BTreeSet;

use fastrand::Rng;
use leveret_fields::{Table, TableBuf, Value};
use leveret_routing::{ExchangeKind, Router};

#[test]
fn direct_agrees_with_the_model() {
    check(ExchangeKind::Direct);
}

#[test]
fn fanout_agrees_with_the_model() {
    check(ExchangeKind::Fanout);
}

#[test]
fn topic_agrees_with_the_model() {
    check(ExchangeKind::Topic);
}

#[test]
fn headers_agrees_with_the_model() {
    check(ExchangeKind::Headers);
}

#[derive(Debug, PartialEq)]
struct Binding {
    destination: u32,
    key: String,
    arguments: TableBuf,
}

fn check(kind: ExchangeKind) {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let mut router = Router::new(kind);
        let mut bindings = Vec::new();
        let destinations = rng.u32(1..40);

        // Grow for a while, then unbind whatever is left.
        for step in 0.. {
            let growing = step < 60;
            if growing && (bindings.is_empty() || rng.u8(..3) > 0) {
                let arguments = random_arguments(rng);
                let new = Binding {
                    destination: rng.u32(..destinations),
                    key: random_key(rng, &["a", "b", "", "*", "#", "#"]),
                    // Unbinding in sorted order checks that the order is no part of a binding.
                    arguments: arguments.as_table().sorted(),
                };
                if !bindings.contains(&new) {
                    router.bind(new.destination, new.key.as_bytes(), arguments.as_table()).unwrap();
                    bindings.push(new);
                }
            } else if bindings.is_empty() {
                break;
            } else {
                let old = bindings.swap_remove(rng.usize(..bindings.len()));
                router.unbind(old.destination, old.key.as_bytes(), old.arguments.as_table());
            }
            check_one_message(&router, &bindings, rng, seed);
        }
        assert!(router.is_empty(), "seed {seed}: something outlived the last binding");
    }
}

fn check_one_message(router: &Router<u32>, bindings: &[Binding], rng: &mut Rng, seed: u64) {
    let key = random_key(rng, &["a", "a", "a", "b", "b", "", "*", "#"]);
    let headers = random_table(rng, 6);
    let expected: BTreeSet<_> = bindings
        .iter()
        .filter(|binding| matches(router.kind(), binding, &key, headers.as_table()))
        .map(|binding| binding.destination)
        .collect();

    let earlier = [1, 0, 0];
    let mut out = earlier.to_vec();
    router.route(key.as_bytes(), headers.as_table(), &mut out);
    out[earlier.len()..].sort_unstable();

    let expected: Vec<_> = earlier.into_iter().chain(expected).collect();
    assert_eq!(out, expected, "seed {seed}: key {key:?}, headers {headers:?}, {bindings:#?}");
}

fn random_key(rng: &mut Rng, words: &[&str]) -> String {
    (0..rng.usize(..6)).map(|_| words[rng.usize(..words.len())]).collect::<Vec<_>>().join(".")
}

fn random_table(rng: &mut Rng, most: usize) -> TableBuf {
    let names = ["a", "b", "c", "x-k"];
    let values = [Value::I8(1), Value::I64(1), Value::I32(2), Value::Text(b"1"), Value::Void];
    (0..rng.usize(..=most)).map(|_| (rng.choice(names).unwrap(), rng.choice(values).unwrap())).collect()
}

fn random_arguments(rng: &mut Rng) -> TableBuf {
    let conditions = random_table(rng, 3);
    match ["all", "any", "all-with-x", "any-with-x"].get(rng.usize(..5)) {
        Some(mode) => conditions.with("x-match", Value::Text(mode.as_bytes())),
        None => conditions,
    }
}

fn matches(kind: ExchangeKind, binding: &Binding, key: &str, headers: Table<'_>) -> bool {
    match kind {
        ExchangeKind::Direct => binding.key == key,
        ExchangeKind::Fanout => true,
        ExchangeKind::Topic => topic_matches(&words(&binding.key), &words(key)),
        ExchangeKind::Headers => headers_match(binding.arguments.as_table(), headers),
    }
}

fn words(key: &str) -> Vec<&str> {
    if key.is_empty() { Vec::new() } else { key.split('.').collect() }
}

fn topic_matches(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        ([], []) => true,
        (["#", pattern @ ..], _) => (0..=key.len()).any(|skipped| topic_matches(pattern, &key[skipped..])),
        ([wanted, pattern @ ..], [word, key @ ..]) => {
            (*wanted == "*" || wanted == word) && topic_matches(pattern, key)
        }
        _ => false,
    }
}

fn headers_match(arguments: Table<'_>, headers: Table<'_>) -> bool {
    let mode = arguments.get("x-match").and_then(|mode| mode.as_str()).unwrap_or("all");
    let mut conditions = arguments
        .iter()
        .filter(|(name, _)| *name != b"x-match" && (mode.ends_with("-with-x") || !name.starts_with(b"x-")));
    let is_met = |(name, wanted): (&[u8], Value<'_>)| {
        let sent = headers.iter().filter(|header| header.0 == name).last();
        sent.is_some_and(|(_, value)| wanted == Value::Void || wanted.equivalent(&value))
    };
    if mode.starts_with("any") { conditions.any(is_met) } else { conditions.all(is_met) }
}
