use super::*;

/// Publishes to the queue `q` and consumes from it until the broker closes the connection.
async fn work(mut client: Client) -> Close {
    client.declare("q", &[]).await;
    client.consume("q", 10).await;
    loop {
        (0..20).for_each(|_| client.post("", "q", &persistent("load")));
        if let Err(close) = client.try_count("q").await {
            // Its channel may lose its rights just before its connection is closed.
            return if close.code == 320 { close } else { client.closed().await };
        }
    }
}

async fn await_load(api: &Api, vhost: &str) {
    let path = format!("vhosts/{vhost}");
    eventually(async || api.get(&path).await["messages"].as_u64() > Some(200)).await;
}

#[tokio::test]
async fn a_deleted_user_is_disconnected_and_its_name_inherits_nothing() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    api.put("topic-permissions/%2F/ann", json!({"exchange": "amq.topic", "write": "", "read": ""})).await;
    api.put("user-limits/ann/max-channels", json!({"value": 5})).await;
    let (mut guest, mut idle) = (broker.connect().await, connect_as(&broker, "ann", "%2F").await);
    idle.declare_as("own", &["exclusive"], &[]).await.unwrap();
    let (close, ()) = tokio::join!(work(connect_as(&broker, "ann", "%2F").await), async {
        await_load(&api, "%2F").await;
        api.delete("users/ann").await;
    });
    assert_closed(&close, 320, "user 'ann' is deleted");
    assert_closed(&idle.closed().await, 320, "user 'ann' is deleted");
    eventually(async || api.column("queues", "name").await == json!(["q"])).await;
    api.await_value("queues/%2F/q", "/messages_unacknowledged", 0).await;
    assert!(guest.count("q").await > 200);

    api.put("users/ann", json!({"password": "another"})).await;
    assert_eq!(api.get("users/ann?columns=tags,limits").await, json!({"tags": [], "limits": {}}));
    assert_eq!(api.get("users/ann/topic-permissions").await, json!([]));
    assert_eq!(log_in(&broker, ("ann", PASSWORD), "%2F").await.err().unwrap().code, 403);
    assert_eq!(log_in(&broker, ("ann", "another"), "%2F").await.err().unwrap().code, 530);
}

#[tokio::test]
async fn a_deleted_vhost_takes_everything_along_and_its_name_inherits_nothing() {
    let (mut broker, api) = start_with_ann(EVERYTHING).await;
    let blank = api.get("definitions/%2F").await;
    api.put("vhosts/shop", json!({"tracing": true, "default_queue_type": "quorum"})).await;
    permit(&api, "shop", "ann", EVERYTHING).await;
    api.put("vhost-limits/shop/max-queues", json!({"value": 1})).await;
    api.put("policies/shop/p", json!({"pattern": "", "definition": {"delivery-limit": 9}})).await;
    let mut elsewhere = connect_as(&broker, "ann", "%2F").await;
    let mut client = connect_as(&broker, "ann", "shop").await;
    client.declare_exchange("later", "x-delayed-message", &[("x-delayed-type", text("fanout"))]).await;
    client.publish_to("later", "", persistent("late").header("x-delay", Value::I64(HOUR_MILLIS))).await;
    let (close, ()) = tokio::join!(work(client), async {
        await_load(&api, "shop").await;
        api.delete("vhosts/shop").await;
        api.put("vhosts/shop", json!({"description": "Default virtual host"})).await;
    });
    assert_closed(&close, 320, "vhost 'shop' is deleted");
    elsewhere.declare("untouched", &[]).await;
    assert_eq!(api.get("vhosts/shop").await["message_stats"]["publish"], 0);

    for _ in 0..2 {
        let api = broker.api();
        assert_eq!(api.get("definitions/shop").await, blank);
        assert_eq!(
            api.get("vhosts/shop?columns=messages,tracing").await,
            json!({"messages": 0, "tracing": false})
        );
        assert_eq!(api.column("vhosts/shop/permissions", "user").await, json!(["guest"]));
        broker.kill_and_restart();
    }
}

#[tokio::test]
async fn a_protected_vhost_is_not_deleted() {
    let broker = Broker::start();
    let api = broker.api();
    api.post("vhosts/%2F/deletion/protection", Json::Null).await;
    api.put("vhosts/%2F", json!({"description": "another change"})).await;
    api.refuses("DELETE", "vhosts/%2F", Json::Null, (412, "protected from deletion")).await;
    api.delete("vhosts/%2F/deletion/protection").await;
    api.delete("vhosts/%2F").await;
    assert_closed(&log_in(&broker, ("guest", "guest"), "%2F").await.err().unwrap(), 530, "not found");
}

#[tokio::test]
async fn connections_are_limited_by_vhost_and_by_user() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    let connect = async || log_in(&broker, ("ann", PASSWORD), "%2F").await;
    for limit in ["vhost-limits/%2F/max-connections", "user-limits/ann/max-connections"] {
        api.put(limit, json!({"value": 1})).await;
        let first = connect().await.unwrap();
        assert_closed(&connect().await.err().unwrap(), 530, "connection limit (1) is reached");
        // A request of the API is no connection.
        api.as_user("ann", PASSWORD).put("queues/%2F/q", json!({})).await;
        first.close().await.unwrap();
        api.await_value("overview", "/object_totals/connections", 0).await;
        let second = connect().await.unwrap();

        api.put(limit, json!({"value": -1})).await;
        drop((second, connect().await.unwrap()));
        api.await_value("overview", "/object_totals/connections", 0).await;
    }
}

#[tokio::test]
async fn a_users_channels_are_counted_over_all_connections() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    api.put("user-limits/ann/max-channels", json!({"value": 2})).await;
    let (mut first, mut second) =
        (connect_as(&broker, "ann", "%2F").await, connect_as(&broker, "ann", "%2F").await);
    first.close_channel().await;
    second.open_channel().await;
    let error = first.connection.open_channel().await.unwrap_err();
    assert_closed(error.close().unwrap(), 530, "user limit of (2)");
}

#[tokio::test]
async fn a_vhost_at_its_limit_takes_no_new_queue() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    api.put("vhost-limits/%2F/max-queues", json!({"value": 1})).await;
    api.refuses("PUT", "vhost-limits/%2F/max-cats", json!({"value": 1}), (400, "unknown limit")).await;
    let tail = api.send("GET", "exchanges/%2F/amq.topic/tail", b"").await;
    assert_eq!(tail.status, 200);
    client.declare("first", &[]).await;
    client.declare("first", &[]).await;
    assert_closed(&client.try_declare("second", &[]).await.unwrap_err(), 406, "(1) is reached");
    api.refuses("PUT", "queues/%2F/second", json!({}), (400, "(1) is reached")).await;
    api.refuses("POST", "definitions/%2F", json!({"queues": [{"name": "second"}]}), (400, "(1) is reached"))
        .await;

    api.delete("queues/%2F/first").await;
    api.put("queues/%2F/second", json!({})).await;
    api.delete("vhost-limits/%2F/max-queues").await;
    api.put("queues/%2F/third", json!({})).await;
}

#[tokio::test]
async fn users_see_only_their_own_vhosts_and_connections() {
    let (broker, api) = start_with_ann(EVERYTHING).await;
    api.put("vhosts/other", json!({})).await;
    api.put("queues/other/hidden", json!({})).await;
    api.put("queues/%2F/shown", json!({})).await;
    let (_guest, mut own) = (broker.connect().await, connect_as(&broker, "ann", "%2F").await);

    let ann = api.as_user("ann", PASSWORD);
    assert_eq!(ann.column("vhosts", "name").await, json!(["/"]));
    assert_eq!(ann.column("queues", "name").await, json!(["shown"]));
    assert_eq!(ann.get("overview").await["object_totals"]["queues"], 1);
    for list in ["connections", "channels"] {
        assert_eq!(ann.column(list, "user").await, json!(["ann"]));
    }
    ann.refuses("GET", "queues/other/hidden", Json::Null, (401, "access to vhost 'other' refused")).await;

    add_user(&api, "ann", "monitoring").await;
    assert_eq!(ann.column("connections?sort=user", "user").await, json!(["ann", "guest"]));
    assert_eq!(ann.status("DELETE", "connections/username/guest").await, 401);
    ann.with("x-reason", "enough").delete("connections/username/ann").await;
    assert_closed(&own.closed().await, 320, "enough");
}

#[tokio::test]
async fn a_login_is_worth_nothing_to_the_next_user_of_its_name() {
    let broker = Broker::start();
    add_user(&broker.api(), "ann", "administrator").await;
    let api = broker.api().as_user("ann", PASSWORD);
    let (mut wire, handshake) = (Wire::connect(&broker).await, Wire::handshake(0, 4096, 0));
    let (login, opening) = handshake.split_at(2);
    wire.write(&login.concat()).await;
    wire.find(|_, method| matches!(method, Method::ConnectionTune { .. }).then_some(())).await;

    api.delete("users/guest").await;
    add_user(&api, "guest", "").await;
    permit(&api, "%2F", "guest", EVERYTHING).await;
    wire.write(&opening.concat()).await;
    assert_closed(&wire.closed().await.1, 530, "user 'guest' was deleted");
}
