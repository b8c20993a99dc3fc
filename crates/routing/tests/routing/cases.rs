//! Edge cases, with the answers that RabbitMQ 4.2 gives.

use leveret_fields::{Table, TableBuf, Value};
use leveret_routing::{ExchangeKind, Router};

use crate::route;

#[test]
fn kinds_go_by_their_declared_names() {
    for name in ["direct", "fanout", "topic", "headers"] {
        assert_eq!(ExchangeKind::from_name(name).map(ExchangeKind::name), Some(name));
    }
    assert_eq!(ExchangeKind::from_name("Direct"), None);
}

#[test]
fn topic_words_may_be_empty_and_the_empty_key_has_none() {
    let keys = ["", ".", "a", "b", "a.", ".a", "a.b", "a..b", "a.b.c", "a*", "*"];
    let cases: [(&str, &[&str]); 12] = [
        ("", &[""]),
        ("#", &keys),
        ("#.#", &keys),
        ("*", &["a", "b", "a*", "*"]),
        ("*.*", &[".", "a.", ".a", "a.b"]),
        ("#.*", &keys[1..]),
        ("a.#", &["a", "a.", "a.b", "a..b", "a.b.c"]),
        ("a.#.b", &["a.b", "a..b"]),
        ("a.*.b", &["a..b"]),
        ("#.b.#", &["b", "a.b", "a..b", "a.b.c"]),
        ("a*", &["a*"]),
        ("a.", &["a."]),
    ];
    for (pattern, expected) in cases {
        let mut router = Router::new(ExchangeKind::Topic);
        router.bind(1, pattern.as_bytes(), Table::default()).unwrap();
        let matched: Vec<_> =
            keys.into_iter().filter(|key| route(&router, key, Table::default()) == [1]).collect();
        assert_eq!(matched, expected, "pattern {pattern:?}");
    }
}

#[test]
fn header_values_compare_by_meaning_only_at_the_top_level() {
    let narrow = TableBuf::new().with("n", Value::I32(1));
    let wide = TableBuf::new().with("n", Value::I64(1));
    let cases = [
        (Value::I32(1), Value::U8(1), true),
        (Value::I8(-1), Value::U8(255), false),
        (Value::Timestamp(1), Value::I64(1), true),
        (Value::I64(1), Value::F64(1.0), false),
        (Value::I64(1), Value::Bool(true), false),
        (Value::I64(1), Value::Text(b"1"), false),
        (Value::F32(1.0), Value::F64(1.0), true),
        (Value::F64(0.0), Value::F64(-0.0), false),
        (Value::Text(b"1"), Value::Bytes(b"1"), true),
        (Value::Void, Value::Bool(false), true),
        (Value::Text(b""), Value::Void, false),
        (Value::Table(wide.as_table()), Value::Table(wide.as_table()), true),
        (Value::Table(wide.as_table()), Value::Table(narrow.as_table()), false),
    ];
    for (bound, sent, matches) in cases {
        let mut router = Router::new(ExchangeKind::Headers);
        router.bind(1, b"", TableBuf::new().with("k", bound).as_table()).unwrap();
        let routed = route(&router, "", TableBuf::new().with("k", sent).as_table());
        assert_eq!(routed == [1], matches, "bound {bound:?}, sent {sent:?}");
    }
}

#[test]
fn only_a_headers_exchange_refuses_a_bad_x_match() {
    let cases = [
        (Value::Text(b"some"), r#"value <<"some">>; expected all, any, all-with-x, or any-with-x"#),
        (Value::Text(b""), "value <<>>; expected all, any, all-with-x, or any-with-x"),
        (Value::Text("é".as_bytes()), r#"value <<"é"/utf8>>; expected all, any, all-with-x, or any-with-x"#),
        (Value::Bytes(b"all"), r#"type binary (value <<"all">>); expected longstr"#),
        (Value::I32(3), "type signedint (value 3); expected longstr"),
        (Value::Void, "type void (value undefined); expected longstr"),
    ];
    for (value, text) in cases {
        let arguments = TableBuf::new().with("x-match", value);
        let mut router = Router::new(ExchangeKind::Headers);
        let error = router.bind(1, b"", arguments.as_table()).unwrap_err();

        assert_eq!(error.to_string(), format!("Invalid x-match field {text}"));
        assert!(router.is_empty());
    }
}
