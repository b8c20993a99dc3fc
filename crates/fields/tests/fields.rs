use fastrand::Rng;
use leveret_fields::{ArrayBuf, FieldError, MAX_DEPTH, Properties, Table, TableBuf, Value, clip_short};

const SCALARS: [(Value, &[u8]); 15] = [
    (Value::Bool(true), b"t\x01"),
    (Value::I8(-1), b"b\xff"),
    (Value::U8(255), b"B\xff"),
    (Value::I16(-2), b"s\xff\xfe"),
    (Value::U16(258), b"u\x01\x02"),
    (Value::I32(-2), b"I\xff\xff\xff\xfe"),
    (Value::U32(258), b"i\0\0\x01\x02"),
    (Value::I64(258), b"l\0\0\0\0\0\0\x01\x02"),
    (Value::F32(1.0), b"f\x3f\x80\0\0"),
    (Value::F64(1.0), b"d\x3f\xf0\0\0\0\0\0\0"),
    (Value::Decimal { scale: 2, value: 5 }, b"D\x02\0\0\0\x05"),
    (Value::Text(b"hi"), b"S\0\0\0\x02hi"),
    (Value::Bytes(b"\xff"), b"x\0\0\0\x01\xff"),
    (Value::Timestamp(1), b"T\0\0\0\0\0\0\0\x01"),
    (Value::Void, b"V"),
];

fn random_table(rng: &mut Rng, levels: u32) -> TableBuf {
    let mut table = TableBuf::new();
    for _ in 0..rng.u32(..5) {
        let key = [rng.u8(..)];
        let scalar = SCALARS[rng.usize(..SCALARS.len())].0;
        if levels == 0 || rng.bool() {
            table.push(key, scalar);
            continue;
        }
        let inner = random_table(rng, levels - 1);
        let inner = Value::Table(inner.as_table());
        let array: ArrayBuf = [scalar, inner].into_iter().collect();
        table.push(key, if rng.bool() { inner } else { Value::Array(array.as_array()) });
    }
    table
}

fn random_properties<'a>(rng: &mut Rng, headers: Table<'a>) -> Properties<'a> {
    let mut text = |text: &'static str| (rng.u8(..4) == 0).then_some(text.as_bytes());
    Properties {
        content_type: text("content type"),
        content_encoding: text("encoding"),
        correlation_id: text("correlation"),
        reply_to: text(""),
        expiration: text("100"),
        message_id: text("message"),
        kind: text("kind"),
        user_id: text("user"),
        app_id: text("app"),
        cluster_id: text("cluster"),
        headers: rng.bool().then_some(headers),
        delivery_mode: rng.bool().then_some(2),
        priority: rng.bool().then_some(7),
        timestamp: rng.bool().then_some(1 << 40),
    }
}

#[test]
fn values_use_rabbitmqs_tags() {
    for (value, wire) in SCALARS {
        let bytes = [b"\x01k", wire].concat();
        assert_eq!(TableBuf::new().with("k", value).as_table().as_bytes(), bytes);
        assert_eq!(Table::parse(&bytes).unwrap().get("k"), Some(value));
    }
}

#[test]
fn tables_and_properties_round_trip() {
    for seed in 0..2_000 {
        let rng = &mut Rng::with_seed(seed);
        let table = random_table(rng, 3);
        let parsed = Table::parse(table.as_table().as_bytes()).unwrap();
        assert_eq!(parsed.iter().collect::<TableBuf>(), table, "seed {seed}");
        assert!(parsed.equivalent(&parsed.sorted().as_table()), "seed {seed}");

        let properties = random_properties(rng, parsed);
        let mut bytes = Vec::new();
        properties.encode(&mut bytes);
        assert_eq!(Properties::parse(&bytes), Ok(properties), "seed {seed}");
    }
}

#[test]
fn damaged_bytes_are_refused_or_readable() {
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let table = random_table(rng, 2);
        let mut bytes = Vec::new();
        random_properties(rng, table.as_table()).encode(&mut bytes);
        let at = rng.usize(..bytes.len());
        if rng.u8(..4) == 0 {
            bytes.truncate(at);
            assert!(Properties::parse(&bytes).is_err(), "seed {seed}");
            continue;
        }
        bytes[at] = rng.u8(..);
        if let Ok(Properties { headers: Some(headers), .. }) = Properties::parse(&bytes) {
            let copy: TableBuf = headers.iter().collect();
            assert_eq!(copy.as_table().as_bytes().len(), headers.as_bytes().len(), "seed {seed}");
            assert_eq!(copy.as_table().to_string(), headers.to_string(), "seed {seed}");
        }
    }
}

#[test]
fn malformed_properties_are_told_apart() {
    let cases: [(&[u8], FieldError); 5] = [
        (b"\0", FieldError::Truncated),
        (b"\x10\0", FieldError::Truncated),
        (b"\0\0\0", FieldError::TrailingBytes),
        (b"\0\x01\0\0", FieldError::UnknownProperty),
        (b"\x20\0\0\0\0\x03\x01k?", FieldError::UnknownType(b'?')),
    ];
    for (bytes, error) in cases {
        assert_eq!(Properties::parse(bytes), Err(error));
    }
}

#[test]
fn nesting_is_limited() {
    let (mut tables, mut arrays) = (TableBuf::new(), ArrayBuf::new());
    for depth in 2..MAX_DEPTH + 3 {
        let expected = (depth > MAX_DEPTH).then_some(FieldError::TooDeep);
        tables = TableBuf::new().with("k", Value::Table(tables.as_table()));
        assert_eq!(Table::parse(tables.as_table().as_bytes()).err(), expected);

        let holder = TableBuf::new().with("k", Value::Array(arrays.as_array()));
        assert_eq!(Table::parse(holder.as_table().as_bytes()).err(), expected);
        arrays = ArrayBuf::new().with(Value::Array(arrays.as_array()));
    }
}

#[test]
fn equivalence_ignores_width_and_order_only() {
    let ab = TableBuf::new().with("a", Value::U8(1)).with("b", Value::Void);
    let ba = TableBuf::new().with("b", Value::Void).with("a", Value::I64(1));
    let a = TableBuf::new().with("a", Value::U8(1));
    let one = ArrayBuf::new().with(Value::I8(1));
    let two = one.clone().with(Value::I8(1));
    let cases = [
        (Value::U8(1), Value::I64(1), true),
        (Value::I8(-1), Value::U8(255), false),
        (Value::F32(0.5), Value::F64(0.5), true),
        (Value::F64(f64::NAN), Value::F64(f64::NAN), true),
        (Value::Text(b"a"), Value::Bytes(b"a"), false),
        (Value::Table(ab.as_table()), Value::Table(ba.as_table()), true),
        (Value::Table(ab.as_table()), Value::Table(a.as_table()), false),
        (Value::Array(one.as_array()), Value::Array(two.as_array()), false),
    ];
    for (left, right, expected) in cases {
        assert_eq!((left.equivalent(&right), right.equivalent(&left)), (expected, expected), "{left}");
    }
}

#[test]
fn duplicate_keys_keep_their_order() {
    let table = TableBuf::new().with("b", Value::U8(2)).with("a", Value::U8(3)).with("b", Value::U8(1));
    assert_eq!(table.as_table().get("b"), Some(Value::U8(2)));
    assert_eq!(table.as_table().sorted().as_table().to_string(), "{a: 3, b: 2, b: 1}");
}

#[test]
fn stored_tables_are_validated() {
    let table = TableBuf::new().with("k", Value::Void);
    let mut stored = postcard::to_stdvec(&table).unwrap();
    assert_eq!(postcard::from_bytes(&stored), Ok(table));
    *stored.last_mut().unwrap() = b'?';
    assert!(postcard::from_bytes::<TableBuf>(&stored).is_err());
}

#[test]
fn long_text_is_cut_between_characters() {
    assert_eq!(clip_short("é".repeat(200).as_bytes()), "é".repeat(127).as_bytes());
    assert_eq!(clip_short(&[0x80; 300]).len(), 255);
}
