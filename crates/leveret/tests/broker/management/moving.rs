//! What operators who come from RabbitMQ rely on, and the mistakes that they make.

use super::*;

#[tokio::test]
async fn a_queue_passes_over_a_policy_for_other_types() {
    let broker = Broker::start();
    let api = broker.api();
    for kind in ["classic", "quorum", "stream"] {
        api.put(&format!("queues/%2F/{kind}"), json!({"durable": true, "type": kind})).await;
    }
    let fallback = json!({"pattern": "", "priority": -1, "definition": {"max-length-bytes": 9}});
    api.put("policies/%2F/other", fallback).await;
    let cases = [
        (json!({"max-length": 2, "queue-mode": "lazy"}), ["rule", "other", "other"]),
        (json!({"max-length": 2, "dead-letter-strategy": "at-least-once"}), ["other", "rule", "other"]),
        (json!({"max-length-bytes": 2, "max-age": "1D"}), ["other", "other", "rule"]),
        (json!({"max-length-bytes": 2, "message-ttl": 1}), ["rule", "rule", "other"]),
    ];
    for (keys, expected) in cases {
        set_policy(&api, "", keys).await;
        assert_eq!(api.column("queues", "policy").await, json!(expected));
    }
}

#[tokio::test]
async fn a_policy_decides_how_a_quorum_queue_overflows() {
    let broker = Broker::start();
    let api = broker.api();
    set_policy(&api, "", json!({"overflow": "reject-publish"})).await;
    for (kind, overflow) in [("classic", "drop-head"), ("quorum", "reject-publish")] {
        let path = format!("queues/%2F/{kind}");
        api.put(&path, json!({"durable": true, "type": kind, "arguments": {"x-overflow": "drop-head"}}))
            .await;
        assert_eq!(api.get(&path).await["effective_settings"]["overflow"]["value"], overflow);
    }
}

#[tokio::test]
async fn a_misspelling_is_refused() {
    let broker = Broker::start();
    let api = broker.api();
    api.put("queues/%2F/q", json!({})).await;
    for (key, reason) in [("max-length", "use 'x-max-length'"), ("x-max-lenght", "unknown argument")] {
        api.refuses("PATCH", "queues/%2F/q", json!({"arguments": {key: 1}}), (400, reason)).await;
    }
    let file = json!({"queue": [{"name": "new"}], "users": []});
    api.refuses("POST", "definitions", file, (400, "there is no section")).await;
}

#[tokio::test]
async fn several_vhosts_are_not_imported_into_one() {
    let broker = Broker::start();
    let file = json!({"queues": [{"name": "a", "vhost": "shop"}, {"name": "b", "vhost": "staging"}]});
    broker.api().refuses("POST", "definitions/%2F", file, (400, "cannot go into one vhost")).await;
    assert_eq!(broker.api().get("queues").await, json!([]));
}

#[tokio::test]
async fn the_default_exchange_cannot_be_tailed() {
    let broker = Broker::start();
    broker.api().refuses("GET", "exchanges/%2F/amq.default/tail", json!({}), (401, "default exchange")).await;
}

#[tokio::test]
async fn a_directory_without_its_messages_does_not_start() {
    let mut broker = Broker::start();
    broker.connect().await.declare("q", &[]).await;
    broker.kill();
    std::fs::remove_dir_all(broker.data_dir().join("shard-0")).unwrap();
    broker.restart();
    assert!(!broker.exit_status().await.success());
    broker.await_log("shard-0").await;
}
