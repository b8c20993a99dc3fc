use super::*;

async fn tail(api: &Api, source: &str) -> Response {
    let response = api.send("GET", &format!("{source}/tail"), b"").await;
    assert_eq!(response.status, 200);
    response
}

async fn assert_shows(tail: &mut Response, payloads: &[&str]) {
    for payload in payloads {
        assert_eq!(tail.next_line().await.expect(payload)["payload"], *payload);
    }
}

#[tokio::test]
async fn a_queues_tail_shows_what_arrives_and_takes_nothing() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("q", &[]).await;
    client.declare("dying", &[("x-dead-letter-exchange", text("amq.fanout"))]).await;
    client.bind("q", "amq.fanout", "", &[]).await;
    client.publish("q", persistent("before")).await;
    let mut tails = [tail(&api, "queues/%2F/q").await, tail(&api, "queues/%2F/q").await];

    client.publish("q", persistent("direct")).await;
    client.publish("dying", persistent("elsewhere")).await;
    client.publish("dying", persistent("dead").expiration(0)).await;
    client.call(Method::QueuePurge { queue: b"dying", no_wait: false }).await;
    let mut transaction = broker.connect_plain().await;
    transaction.call(Method::TxSelect).await;
    for (body, end) in [("undone", Method::TxRollback), ("committed", Method::TxCommit)] {
        transaction.post("amq.fanout", "", &persistent(body));
        transaction.call(end).await;
    }
    assert_eq!(client.drain("q").await, ["before", "direct", "dead", "committed"]);
    for tail in &mut tails {
        assert_shows(tail, &["direct", "dead", "committed"]).await;
    }
}

#[tokio::test]
async fn an_exchanges_tail_changes_neither_returns_nor_alternates() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare_exchange("x", "direct", &[("alternate-exchange", text("amq.direct"))]).await;
    client.declare("spare", &[]).await;
    client.bind("spare", "amq.direct", "spare", &[]).await;
    let mut tails = [tail(&api, "exchanges/%2F/x").await, tail(&api, "exchanges/%2F/amq.direct").await];

    client.publish_to("x", "spare", persistent("alternate")).await;
    client.publish_to("x", "none", persistent("returned")).await;
    assert_eq!(client.event(|method| matches!(method, Method::BasicReturn { .. })).await.body(), b"returned");
    assert_eq!(client.drain("spare").await, ["alternate"]);
    assert_eq!(api.get("exchanges/%2F/x").await["message_stats"]["publish_out"], 1);
    for tail in &mut tails {
        assert_shows(tail, &["alternate", "returned"]).await;
    }
    api.delete("exchanges/%2F/x?if-unused=true").await;
}

#[tokio::test]
async fn a_tail_ends_with_its_source_its_right_its_user_or_its_vhost() {
    let (_broker, api) = start_with_ann(EVERYTHING).await;
    let (queue, exchange) = ("queues/shop/q", "exchanges/shop/x");
    let cases = [
        (queue, queue),
        (exchange, exchange),
        (queue, "permissions/shop/ann"),
        (queue, "users/ann"),
        (exchange, "vhosts/shop"),
    ];
    for (source, deleted) in cases {
        api.put("vhosts/shop", json!({})).await;
        add_user(&api, "ann", "management").await;
        permit(&api, "shop", "ann", EVERYTHING).await;
        api.put(source, json!({})).await;
        let mut tail = tail(&api.as_user("ann", PASSWORD), source).await;
        api.delete(deleted).await;
        assert_eq!(tail.next_line().await, None, "{deleted}");
    }
}

#[tokio::test]
async fn a_tail_is_listed_nowhere_and_leaves_nothing_behind() {
    let broker = Broker::start();
    let api = broker.api();
    api.put("queues/%2F/q", json!({"auto_delete": true})).await;
    set_policy(&api, "", json!({"max-length": 0})).await;
    let state = async || {
        let totals = api.get("overview").await["object_totals"].take();
        json!([totals, api.get("definitions").await, api.get("bindings").await, api.get("consumers").await])
    };
    let open_files = async || api.get("nodes").await[0]["fd_used"].as_u64().unwrap();
    let publish = async || {
        api.post("exchanges/%2F/amq.default/publish", json!({"routing_key": "q", "payload": "seen"})).await
    };
    let (before, files) = (state().await, open_files().await);
    let mut tail = tail(&api, "queues/%2F/q").await;
    assert_eq!(state().await, before);
    publish().await;
    assert_shows(&mut tail, &["seen"]).await;
    drop(tail);
    // Only a write shows that the reader has gone.
    eventually(async || publish().await["routed"] == true && open_files().await <= files).await;
    assert_eq!(state().await, before);
}

#[tokio::test]
async fn a_tail_does_not_hold_up_a_stop() {
    let mut broker = Broker::start();
    let mut tail = tail(&broker.api(), "exchanges/%2F/amq.topic").await;
    broker.send_sigterm();
    assert_eq!(tail.next_line().await, None);
    assert!(broker.exit_status().await.success());
}

#[tokio::test]
async fn a_tail_that_is_not_read_holds_up_neither_publishers_nor_a_stop() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("q", &[("x-max-length", Value::I32(1))]).await;
    let _unread = tail(&broker.api(), "queues/%2F/q").await;
    client.publish_all("q", vec![transient(vec![b'.'; 1 << 16]); 400]).await;
    client.close().await;
    broker.send_sigterm();
    assert!(broker.exit_status().await.success());
}
