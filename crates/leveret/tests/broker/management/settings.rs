use super::*;

#[tokio::test]
async fn the_default_user_and_vhost_are_made_only_at_the_first_start() {
    let variables = [
        ("RABBITMQ_DEFAULT_USER", "ann"),
        ("RABBITMQ_DEFAULT_PASS", PASSWORD),
        ("RABBITMQ_DEFAULT_VHOST", "shop"),
    ];
    let mut broker = Broker::start_in(&variables, &[]);
    for _ in 0..2 {
        connect_as(&broker, "ann", "shop").await.declare("q", &[]).await;
        let api = broker.api().as_user("ann", PASSWORD);
        assert_eq!(api.column("users", "name").await, json!(["ann"]));
        assert_eq!(api.column("vhosts", "name").await, json!(["shop"]));
        assert_eq!(
            api.get("definitions").await["users"][0]["hashing_algorithm"],
            "leveret_password_hashing_argon2id"
        );
        broker.variables.clear();
        broker.kill_and_restart();
    }
}

#[tokio::test]
async fn max_message_size_holds_for_both_protocols() {
    let broker = Broker::start_in(&[("LEVERET_MAX_MESSAGE_SIZE", "4")], &[]);
    let mut client = broker.connect().await;
    client.declare("q", &[]).await;
    client.publish("q", persistent("four")).await;
    let reason = "message size 5 is larger than configured max size 4";
    client.post("", "q", &persistent("fives"));
    assert_closed(&client.closed().await, 406, reason);
    let message = json!({"routing_key": "q", "payload": "fives"});
    broker.api().refuses("POST", "exchanges/%2F/amq.default/publish", message, (400, reason)).await;
    assert_eq!(broker.connect().await.drain("q").await, ["four"]);
}

#[tokio::test]
async fn consumer_timeout_is_the_default_for_queues_without_one() {
    let broker = Broker::start_in(&[("LEVERET_CONSUMER_TIMEOUT", "20")], &[]);
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("patient", &[("x-consumer-timeout", Value::I64(HOUR_MILLIS))]).await;
    client.declare("q", &[]).await;
    for queue in ["patient", "q"] {
        client.publish(queue, persistent(queue)).await;
        client.get(queue).await.unwrap();
    }
    client.await_count("q", 1).await;
    assert_eq!(client.count("patient").await, 0);
    let settings = json!({"consumer-timeout": {"value": 20, "source": "default"}});
    assert_eq!(api.get("queues/%2F/q").await["effective_settings"], settings);
}

#[tokio::test]
async fn a_new_default_type_leaves_old_queues_and_their_clients_alone() {
    let mut broker = Broker::start_in(&[("LEVERET_DEFAULT_QUEUE_TYPE", "quorum")], &[]);
    let mut client = broker.connect().await;
    client.declare("a", &[]).await;
    client.declare_as("b", &["durable", "auto-delete"], &[]).await.unwrap();
    broker.api().put("vhosts/%2F", json!({"default_queue_type": "stream"})).await;
    broker.kill_and_restart();
    let mut client = broker.connect().await;
    client.declare("a", &[]).await;
    client.declare("c", &[]).await;
    assert_eq!(broker.api().column("queues", "type").await, json!(["quorum", "classic", "stream"]));
}

#[tokio::test]
async fn the_api_is_served_under_its_prefix() {
    let broker = Broker::start_in(&[("LEVERET_MANAGEMENT_PATH_PREFIX", "/mq")], &[]);
    let api = broker.api();
    api.put("/mq/api/queues/%2F/mq", json!({})).await;
    assert_eq!(api.column("/mq/api/queues/", "name").await, json!(["mq"]));
    assert_eq!(api.status("GET", "/mq/metrics").await, 200);
    for path in ["/other/api/queues", "/mqapi/queues"] {
        assert_eq!(api.status("GET", path).await, 404);
    }
}
