//! Sizes at which a scan, backtracking or recursion would hang the test or overflow its stack.

use leveret_fields::{Table, TableBuf, Value};
use leveret_routing::{ExchangeKind, Router};

use crate::route;

#[test]
fn an_empty_router_is_small() {
    assert!(size_of::<Router<u64>>() <= 80);
}

#[test]
fn many_destinations_share_one_key() {
    for kind in [ExchangeKind::Direct, ExchangeKind::Fanout, ExchangeKind::Topic, ExchangeKind::Headers] {
        let mut router = Router::new(kind);
        (0..100_000).for_each(|destination| router.bind(destination, b"k", Table::default()).unwrap());
        assert!(route(&router, "k", Table::default()).into_iter().eq(0..100_000));

        (0..100_000).for_each(|destination| router.unbind(destination, b"k", Table::default()));
        assert!(router.is_empty());
    }
}

#[test]
fn many_hashes_do_not_backtrack() {
    let mut router = Router::new(ExchangeKind::Topic);
    for (destination, pattern) in [(1, "#.a."), (2, "#.#.#.a."), (3, "#.*.")] {
        router.bind(destination, (pattern.repeat(30) + "z").as_bytes(), Table::default()).unwrap();
    }
    assert_eq!(route(&router, &("a.".repeat(127) + "y"), Table::default()), []);
    assert_eq!(route(&router, &("a.".repeat(127) + "z"), Table::default()), [1, 2, 3]);
    assert_eq!(route(&router, &("a.".repeat(29) + "z"), Table::default()), []);
}

#[test]
fn header_bindings_that_share_a_condition_are_not_scanned() {
    let order_of =
        |tenant| TableBuf::new().with("kind", Value::Text(b"order")).with("tenant", Value::U32(tenant));
    let mut router = Router::new(ExchangeKind::Headers);
    (0..20_000).for_each(|tenant| router.bind(tenant, b"", order_of(tenant).as_table()).unwrap());

    for tenant in 0..20_000 {
        assert_eq!(route(&router, "", order_of(tenant).as_table()), [tenant]);
    }
}

#[test]
fn a_binding_with_many_conditions_needs_no_deep_stack() {
    let many: TableBuf = (0..20_000).map(|n| (n.to_string(), Value::Bool(true))).collect();
    let mut router = Router::new(ExchangeKind::Headers);
    router.bind(1, b"", many.as_table()).unwrap();
    assert_eq!(route(&router, "", many.as_table()), [1]);

    router.unbind(1, b"", many.as_table());
    assert!(router.is_empty());

    router.bind(1, b"", many.as_table()).unwrap();
    drop(router);
}
