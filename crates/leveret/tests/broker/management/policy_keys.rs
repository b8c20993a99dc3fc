//! Each key of a policy takes effect on a queue that is in use, and ends with the policy.

use super::*;

/// With the queues `q` and `dead`.
async fn start() -> (Broker, Api, Client) {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("q", &[]).await;
    client.declare("dead", &[]).await;
    (broker, api, client)
}

async fn govern(api: &Api, definition: Json) {
    set_policy(api, "^q$", definition).await;
}

/// Also sends dead letters to the queue `dead`.
async fn govern_with_dead_letters(api: &Api, mut definition: Json) {
    definition["dead-letter-exchange"] = "".into();
    definition["dead-letter-routing-key"] = "dead".into();
    govern(api, definition).await;
}

#[tokio::test]
async fn length_limits_trim_what_is_there() {
    let (_broker, api, mut client) = start().await;
    for limit in [json!({"max-length": 2}), json!({"max-length-bytes": 2})] {
        client.publish_all("q", ["1", "2", "3", "4"].map(persistent)).await;
        govern_with_dead_letters(&api, limit).await;
        assert_eq!(client.drain("dead").await, ["1", "2"]);
        lift_policy(&api).await;
        client.publish("q", persistent("5")).await;
        assert_eq!(client.drain("q").await, ["3", "4", "5"]);
    }
}

#[tokio::test]
async fn overflow_refuses_publishers_and_holds_dead_letters_back() {
    let (_broker, api, mut client) = start().await;
    let to_q = [("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("q"))];
    client.declare("dying", &to_q).await;
    client.publish_all("q", ["1", "2"].map(persistent)).await;
    govern(&api, json!({"max-length": 1, "overflow": "reject-publish"})).await;
    client.post("", "q", &persistent("refused"));
    assert_eq!(client.confirm().await, Err(3));
    client.publish("dying", persistent("waited").expiration(0)).await;
    assert_eq!(client.count("q").await, 2);

    lift_policy(&api).await;
    client.publish("q", persistent("last")).await;
    assert_eq!(client.drain("q").await, ["1", "2", "waited", "last"]);
}

#[tokio::test]
async fn a_time_to_live_applies_to_what_arrives_under_it() {
    let (_broker, api, mut client) = start().await;
    client.publish("q", persistent("before")).await;
    govern_with_dead_letters(&api, json!({"message-ttl": 1})).await;
    client.publish("q", persistent("during")).await;
    client.await_count("dead", 1).await;
    lift_policy(&api).await;
    client.publish("q", persistent("after")).await;
    assert_eq!(client.drain("q").await, ["before", "after"]);
}

#[tokio::test]
async fn an_unused_queue_expires() {
    let (_broker, api, mut client) = start().await;
    client.declare("spared", &[]).await;
    client.consume("spared", 1).await;
    set_policy(&api, "^(q|spared)$", json!({"expires": 1})).await;
    eventually(async || api.status("GET", "queues/%2F/q").await == 404).await;
    lift_policy(&api).await;
    client.close().await;

    set_policy(&api, "^dead$", json!({"expires": 50})).await;
    eventually(async || api.status("GET", "queues/%2F/dead").await == 404).await;
    assert_eq!(api.column("queues", "name").await, json!(["spared"]));
}

#[tokio::test]
async fn a_delivery_limit_applies_to_a_message_that_is_held() {
    let (_broker, api, mut client) = start().await;
    client.publish_all("q", ["limited", "free"].map(persistent)).await;
    let (limited, free) = (client.get("q").await.unwrap(), client.get("q").await.unwrap());
    govern_with_dead_letters(&api, json!({"delivery-limit": 0})).await;
    client.requeue(&limited);
    assert_eq!(client.drain("dead").await, ["limited"]);
    lift_policy(&api).await;
    client.requeue(&free);
    assert_eq!(client.drain("q").await, ["free"]);
}

#[tokio::test]
async fn retries_wait() {
    let (_broker, api, mut client) = start().await;
    client.publish_all("q", ["waits", "returns"].map(persistent)).await;
    let (waits, returns) = (client.get("q").await.unwrap(), client.get("q").await.unwrap());
    let retry = json!({
        "delayed-retry-type": "all", "delayed-retry-min": HOUR_MILLIS, "delayed-retry-max": HOUR_MILLIS,
        "delayed-retry-factor": 1.5,
    });
    govern(&api, retry).await;
    client.requeue(&waits);
    assert_eq!(client.count("q").await, 0);
    lift_policy(&api).await;
    client.requeue(&returns);
    assert_eq!(client.drain("q").await, ["returns"]);
    assert_eq!(api.get("queues/%2F/q").await["messages_delayed"], 1);
}

#[tokio::test]
async fn duplicates_are_dropped() {
    let (_broker, api, mut client) = start().await;
    let copy = |body| persistent(body).header("x-deduplication-header", text("same"));
    govern(&api, json!({"message-deduplication": true, "cache-ttl": HOUR_MILLIS})).await;
    client.publish_all("q", ["first", "dropped"].map(copy)).await;
    lift_policy(&api).await;
    client.publish("q", copy("again")).await;
    assert_eq!(client.drain("q").await, ["first", "again"]);
}

#[tokio::test]
async fn messages_keep_the_priority_that_they_arrived_with() {
    let (_broker, api, mut client) = start().await;
    client.publish("q", persistent("before").priority(9)).await;
    govern(&api, json!({"max-priority": 5})).await;
    client.publish("q", persistent("during").priority(3)).await;
    lift_policy(&api).await;
    client.publish("q", persistent("after").priority(9)).await;
    assert_eq!(client.drain("q").await, ["during", "before", "after"]);
}

#[tokio::test]
async fn a_key_holds_back_what_arrived_with_it() {
    let (_broker, api, mut client) = start().await;
    let keyed = |body| persistent(body).header("account", text("A"));
    govern(&api, json!({"group-header": "account"})).await;
    client.publish_all("q", ["first", "second"].map(keyed)).await;
    let first = client.get("q").await.unwrap();
    lift_policy(&api).await;
    client.publish("q", keyed("free")).await;
    assert_eq!(client.drain("q").await, ["free"]);
    client.ack(&first);
    assert_eq!(client.drain("q").await, ["second"]);
}

#[tokio::test]
async fn a_waiting_consumer_is_served_once_there_is_no_single_active_one() {
    let (broker, api, mut active) = start().await;
    let mut waiting = broker.connect().await;
    active.consume("q", 1).await;
    waiting.consume("q", 1).await;
    govern(&api, json!({"single-active-consumer": true})).await;
    active.publish_all("q", ["1", "2"].map(persistent)).await;
    assert_eq!(active.receive().await.text(), "1");
    assert_eq!(waiting.count("q").await, 1);
    assert_eq!(api.column("consumers?sort=active", "active").await, json!([false, true]));
    lift_policy(&api).await;
    assert_eq!(waiting.receive().await.text(), "2");
}

#[tokio::test]
async fn a_timeout_reaches_a_consumer_that_is_there_already() {
    let (_broker, api, mut client) = start().await;
    client.consume("q", 1).await;
    govern_with_dead_letters(&api, json!({"consumer-timeout": 1, "delivery-limit": 0})).await;
    client.publish("q", persistent("overdue")).await;
    client.await_count("dead", 1).await;
    assert_eq!(api.column("consumers", "consumer_timeout").await, json!([1]));
    govern(&api, json!({"consumer-timeout": HOUR_MILLIS})).await;
    client.count("q").await;
    api.await_value("consumers", "/0/consumer_timeout", HOUR_MILLIS).await;
}

#[tokio::test]
async fn an_alternate_exchange_takes_what_is_unroutable() {
    let (_broker, api, mut client) = start().await;
    client.bind("q", "amq.fanout", "", &[]).await;
    client.publish_to("amq.direct", "key", persistent("before")).await;
    set_policy(&api, r"^amq\.direct$", json!({"alternate-exchange": "amq.fanout"})).await;
    client.publish_to("amq.direct", "key", persistent("during")).await;
    lift_policy(&api).await;
    client.publish_to("amq.direct", "key", persistent("after")).await;
    assert_eq!(client.drain("q").await, ["during"]);
}

#[tokio::test]
async fn a_streams_age_limit_applies_to_what_it_has() {
    let (mut broker, api, mut client) = start().await;
    client.declare("log", &[("x-queue-type", text("stream")), ("x-max-age", text("1D"))]).await;
    client.publish_all("log", ["1", "2"].map(persistent)).await;
    set_policy(&api, "", json!({"max-length": 1, "message-ttl": 0, "expires": HOUR_MILLIS})).await;
    assert_eq!(client.count("log").await, 2, "limits for queues pass a stream by");
    set_policy(&api, "", json!({"max-age": "1s"})).await;
    client.await_count("log", 0).await;
    lift_policy(&api).await;
    client.publish("log", persistent("3")).await;

    broker.kill_and_restart();
    let mut client = broker.connect().await;
    client.try_consume("log", 1, &[("x-stream-offset", text("first"))]).await.unwrap();
    let first = client.receive().await;
    assert_eq!((first.text(), first.integer_header("x-stream-offset")), ("3", Some(2)));
}
