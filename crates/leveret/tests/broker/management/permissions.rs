use leveret_fields::{ArrayBuf, Properties, Table};

use super::*;

const RIGHTS: [&str; 3] = ["configure", "write", "read"];

/// All rights, except that `right` leaves out one name.
fn all_but(right: &str, name: &str) -> [String; 3] {
    RIGHTS.map(|other| if other == right { format!("^(?!{name}$)") } else { ".*".to_owned() })
}

async fn attempt(client: &mut Client, operation: &str) -> Result<(), Close> {
    let (queue, exchange, routing_key, no_wait, arguments) = (b"q", b"x", b"", false, Table::EMPTY);
    let (source, destination) = (exchange, b"y");
    let method = match operation {
        "declare" => return client.try_declare("new", &[]).await,
        "dead letters" => return client.try_declare("dying", &[("x-dead-letter-exchange", text("x"))]).await,
        "declare exchange" => return client.declare_exchange_as("new", "direct", true, &[]).await,
        "alternate" => {
            return client
                .declare_exchange_as("z", "direct", true, &[("alternate-exchange", text("x"))])
                .await;
        }
        "consume" => return client.try_consume("q", 1, &[]).await,
        "publish" | "publish by name" => {
            client.post(if operation == "publish" { "x" } else { "" }, "nowhere", &transient(""));
            return client.try_count("q").await.map(drop);
        }
        "get" => Method::BasicGet { queue, no_ack: true },
        "purge" => Method::QueuePurge { queue, no_wait },
        "bind" => Method::QueueBind { queue, exchange, routing_key, no_wait, arguments },
        "unbind" => Method::QueueUnbind { queue, exchange, routing_key, arguments },
        "bind exchange" => Method::ExchangeBind { destination, source, routing_key, no_wait, arguments },
        "unbind exchange" => Method::ExchangeUnbind { destination, source, routing_key, no_wait, arguments },
        "delete" => Method::QueueDelete { queue, if_unused: false, if_empty: false, no_wait },
        "delete exchange" => Method::ExchangeDelete { exchange, if_unused: false, no_wait },
        _ => panic!("there is no operation {operation}"),
    };
    client.try_call(method).await.map(drop)
}

#[tokio::test]
async fn each_operation_needs_exactly_its_rights() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let mut guest = broker.connect().await;
    guest.declare("q", &[]).await;
    guest.declare_exchange("x", "direct", &[]).await;
    guest.declare_exchange("y", "direct", &[]).await;
    let cases: [(&str, &[(&str, &str)]); 15] = [
        ("declare", &[("configure", "new")]),
        ("dead letters", &[("configure", "dying"), ("read", "dying"), ("write", "x")]),
        ("declare exchange", &[("configure", "new")]),
        ("alternate", &[("configure", "z"), ("read", "z"), ("write", "x")]),
        ("consume", &[("read", "q")]),
        ("publish", &[("write", "x")]),
        ("publish by name", &[("write", "amq.default")]),
        ("get", &[("read", "q")]),
        ("purge", &[("read", "q")]),
        ("bind", &[("write", "q"), ("read", "x")]),
        ("unbind", &[("write", "q"), ("read", "x")]),
        ("bind exchange", &[("write", "y"), ("read", "x")]),
        ("unbind exchange", &[("write", "y"), ("read", "x")]),
        ("delete", &[("configure", "q")]),
        ("delete exchange", &[("configure", "x")]),
    ];
    for (operation, needs) in cases {
        for (right, name) in needs {
            permit(&api, "%2F", "ann", all_but(right, name).each_ref().map(|right| &**right)).await;
            let refusal = attempt(&mut connect_as(&broker, "ann", "%2F").await, operation).await;
            let refusal = refusal.expect_err(operation);
            assert_closed(&refusal, 403, &format!("{right} access to "));
            assert_closed(&refusal, 403, &format!("'{name}' in vhost '/' refused for user 'ann'"));
        }
        let needed = |right| needs.iter().find(|need| need.0 == right).map(|(_, name)| format!("^{name}$"));
        let least = RIGHTS.map(|right| needed(right).unwrap_or_default());
        permit(&api, "%2F", "ann", least.each_ref().map(|right| &**right)).await;
        attempt(&mut connect_as(&broker, "ann", "%2F").await, operation).await.expect(operation);
    }
}

#[tokio::test]
async fn the_api_asks_for_the_same_rights() {
    let (broker, api) = start_with_ann([""; 3]).await;
    broker.connect().await.declare("q", &[]).await;
    api.put("exchanges/%2F/x", json!({})).await;
    let cases = [
        ("PUT", "queues/%2F/new", json!({}), "configure access to queue 'new'"),
        ("PATCH", "queues/%2F/q", json!({"arguments": {}}), "configure access to queue 'q'"),
        ("DELETE", "queues/%2F/q", Json::Null, "configure access to queue 'q'"),
        ("DELETE", "queues/%2F/q/contents", Json::Null, "read access to queue 'q'"),
        ("GET", "queues/%2F/q/tail", Json::Null, "read access to queue 'q'"),
        ("POST", "queues/%2F/q/get", json!({"count": 1, "ackmode": "ack_requeue_true"}), "read access"),
        ("PUT", "exchanges/%2F/new", json!({}), "configure access to exchange 'new'"),
        ("DELETE", "exchanges/%2F/x", Json::Null, "configure access to exchange 'x'"),
        ("GET", "exchanges/%2F/x/tail", Json::Null, "read access to exchange 'x'"),
        ("POST", "exchanges/%2F/x/publish", json!({"routing_key": "", "payload": ""}), "write access"),
        ("POST", "bindings/%2F/e/x/q/q", json!({}), "write access to queue 'q'"),
    ];
    for (method, path, body, reason) in cases {
        api.as_user("ann", PASSWORD).refuses(method, path, body, (401, reason)).await;
    }
}

#[tokio::test]
async fn a_consumer_is_cancelled_when_it_loses_its_right() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let (mut ann, mut guest) = (connect_as(&broker, "ann", "%2F").await, broker.connect().await);
    for queue in ["kept", "lost"] {
        ann.declare(queue, &[]).await;
        ann.consume(queue, 0).await;
    }
    guest.publish("lost", persistent("before")).await;
    let held = ann.receive().await;

    permit(&api, "%2F", "ann", ["", "", "^kept$"]).await;
    await_cancel(&mut ann).await;
    guest.publish("lost", persistent("after")).await;
    guest.publish("kept", persistent("still")).await;
    assert_eq!(ann.take_texts(1).await, ["still"]);
    ann.ack(&held);

    api.delete("permissions/%2F/ann").await;
    await_cancel(&mut ann).await;
    ann.close().await;
    assert_eq!(guest.drain("lost").await, ["after"]);
}

#[tokio::test]
async fn a_publisher_loses_and_regains_its_right_on_an_open_connection() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let mut ann = connect_as(&broker, "ann", "%2F").await;
    ann.declare("q", &[]).await;
    ann.publish("q", persistent("before")).await;

    permit(&api, "%2F", "ann", [".*", "", ".*"]).await;
    ann.post("", "q", &persistent("refused"));
    assert_closed(&ann.closed().await, 403, "write access to exchange 'amq.default'");

    permit(&api, "%2F", "ann", EVERYTHING).await;
    ann.open_channel().await;
    ann.post("", "q", &persistent("after"));
    assert_eq!(ann.drain("q").await, ["before", "after"]);
}

#[tokio::test]
async fn topic_permissions_cover_keys_copies_bindings_and_tails() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let topics = json!({"exchange": "amq.topic", "write": r"^{username}\.", "read": r"^news\."});
    api.put("topic-permissions/%2F/ann", topics).await;
    let mut ann = connect_as(&broker, "ann", "%2F").await;
    ann.declare("q", &[]).await;
    ann.bind("q", "amq.topic", "news.#", &[]).await;
    broker.connect().await.bind("q", "amq.topic", "#", &[]).await;

    let (queue, exchange, arguments) = (b"q", b"amq.topic", Table::EMPTY);
    let bind = Method::QueueBind { queue, exchange, routing_key: b"#", no_wait: false, arguments };
    assert_closed(&ann.try_call(bind).await.unwrap_err(), 403, "access to topic '#'");
    let tail = "exchanges/%2F/amq.topic/tail";
    api.as_user("ann", PASSWORD).refuses("GET", tail, Json::Null, (401, "all topics")).await;

    let keys = ArrayBuf::new().with(text("ann.copy")).with(text("bob.x"));
    let copied = |header| transient("refused").header(header, Value::Array(keys.as_array()));
    for (key, message) in [("bob.x", transient("refused")), ("ann.x", copied("CC")), ("ann.x", copied("BCC"))]
    {
        let mut ann = connect_as(&broker, "ann", "%2F").await;
        ann.publish_to("amq.topic", "ann.x", transient("own")).await;
        ann.post("amq.topic", key, &message);
        assert_closed(&ann.closed().await, 403, "access to topic 'bob.x' in exchange 'amq.topic'");
    }

    api.delete("topic-permissions/%2F/ann").await;
    let mut ann = connect_as(&broker, "ann", "%2F").await;
    ann.publish_to("amq.topic", "bob.x", transient("free")).await;
    assert_eq!(ann.drain("q").await, ["own", "own", "own", "free"]);
}

#[tokio::test]
async fn only_an_impersonator_may_publish_as_another_user() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let mut ann = connect_as(&broker, "ann", "%2F").await;
    ann.declare("q", &[]).await;
    let mut publish_as = async |user: &str| {
        ann.open_channel().await;
        ann.send(Method::BasicPublish {
            exchange: b"",
            routing_key: b"q",
            mandatory: false,
            immediate: false,
        });
        let properties = Properties { user_id: Some(user.as_bytes()), ..Properties::default() };
        ann.connection.send_content(ann.channel, &properties, b"");
        ann.try_count("q").await
    };
    assert_eq!(publish_as("ann").await.unwrap(), 1);
    add_user(&api, "ann", "impersonator").await;
    assert_eq!(publish_as("bob").await.unwrap(), 2);
    add_user(&api, "ann", "administrator").await;
    assert_closed(&publish_as("bob").await.unwrap_err(), 406, "authenticated user was 'ann'");
}
