use std::collections::BTreeMap;

use super::*;

/// Each value by its name and labels. Every line must be a comment or one sample.
async fn scrape(api: &Api, path: &str) -> BTreeMap<String, f64> {
    let response = api.without("authorization").send("GET", path, b"").await;
    assert_eq!(response.status, 200);
    let mut samples = BTreeMap::new();
    for line in response.text().await.lines().filter(|line| !line.starts_with('#')) {
        let (series, value) = line.rsplit_once(' ').expect(line);
        assert!(series.starts_with("rabbitmq_") || series.starts_with("leveret_"), "{line}");
        assert_eq!(samples.insert(series.to_owned(), value.parse().expect(line)), None, "{line} is repeated");
    }
    samples
}

#[tokio::test]
async fn every_way_to_lose_a_message_is_counted() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("short", &[("x-max-length", Value::I32(1))]).await;
    client.publish_all("short", ["1", "2", "3", "4"].map(persistent)).await;
    let rejected = client.get("short").await.unwrap();
    client.reject(&rejected);
    client.publish_all("short", vec![persistent("").expiration(0); 2]).await;
    client.declare("astray", &[("x-dead-letter-exchange", text("amq.direct"))]).await;
    client.publish("astray", persistent("").expiration(0)).await;
    client.publish("none", persistent("returned")).await;
    let (exchange, routing_key) = (b"", b"none");
    client.send(Method::BasicPublish { exchange, routing_key, mandatory: false, immediate: false });
    client.connection.send_content(client.channel, &Default::default(), b"dropped");
    client.declare("full", &[("x-max-length", Value::I32(0)), ("x-overflow", text("reject-publish"))]).await;
    client.post("", "full", &persistent("refused"));
    client.delete("short").await;

    let samples = scrape(&api, "/metrics").await;
    let expected = [
        (r#"leveret_messages_dropped_total{reason="maxlen"}"#, 3),
        (r#"leveret_messages_dropped_total{reason="rejected"}"#, 1),
        (r#"leveret_messages_dropped_total{reason="expired"}"#, 2),
        (r#"leveret_messages_dropped_total{reason="unroutable_later"}"#, 1),
        (r#"leveret_messages_dropped_total{reason="unroutable"}"#, 1),
        ("leveret_messages_refused_total", 1),
        (r#"rabbitmq_global_messages_dead_lettered_expired_total{dead_letter_strategy="at_least_once"}"#, 1),
        ("rabbitmq_global_messages_unroutable_returned_total", 1),
        ("rabbitmq_global_messages_unroutable_dropped_total", 1),
        ("rabbitmq_global_messages_received_total", 10),
        ("rabbitmq_queues", 2),
        ("rabbitmq_queues_deleted_total", 1),
        ("rabbitmq_connections", 1),
    ];
    for (series, value) in expected {
        assert_eq!(samples.get(series), Some(&value.into()), "{series}");
    }
}

#[tokio::test]
async fn each_sync_falls_into_a_bucket() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("q", &[]).await;
    for _ in 0..5 {
        client.publish("q", persistent("")).await;
    }
    let samples = scrape(&broker.api(), "/metrics").await;
    let bucket = |(series, &count): (&String, &f64)| {
        let bound = series.strip_prefix("leveret_sync_duration_seconds_bucket{le=\"")?.strip_suffix("\"}")?;
        Some((bound.parse::<f64>().unwrap(), count))
    };
    let mut buckets: Vec<_> = samples.iter().filter_map(bucket).collect();
    buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = samples["leveret_sync_duration_seconds_count"];
    assert!(buckets.len() > 5 && buckets.is_sorted_by_key(|bucket| bucket.1), "{buckets:?}");
    assert_eq!(buckets.last(), Some(&(f64::INFINITY, count)));
    assert!(count >= 5.0 && samples["leveret_sync_duration_seconds_sum"] > 0.0);
}

#[tokio::test]
async fn a_name_cannot_break_out_of_its_label() {
    let broker = Broker::start();
    let api = broker.api();
    let (name, escaped) = ("a\"} 1\nforged\\", r#"a\"} 1\nforged\\"#);
    let vhost = escape(name);
    api.put(&format!("vhosts/{vhost}"), json!({})).await;
    api.put(&format!("queues/{vhost}/%22"), json!({})).await;
    api.put("cluster-name", json!({"name": name})).await;
    let paths = [
        ("/metrics/per-object", "rabbitmq_queue_messages"),
        ("/metrics/detailed?family=queue_coarse_metrics", "rabbitmq_detailed_queue_messages"),
    ];
    for (path, metric) in paths {
        let samples = scrape(&api, path).await;
        assert_eq!(samples.get(&format!(r#"{metric}{{vhost="{escaped}",queue="\""}}"#)), Some(&0.0));
        assert!(samples.keys().any(|series| series.contains(&format!(r#"rabbitmq_cluster="{escaped}""#))));
    }
}

#[tokio::test]
async fn metrics_can_ask_for_a_monitor() {
    let broker = Broker::start_in(&[("LEVERET_PROMETHEUS_AUTHENTICATION_ENABLED", "true")], &[]);
    let api = broker.api();
    assert_eq!(api.without("authorization").status("GET", "/metrics").await, 401);
    for (tag, status) in [("management", 401), ("monitoring", 200)] {
        add_user(&api, "ann", tag).await;
        assert_eq!(api.as_user("ann", PASSWORD).status("GET", "/metrics").await, status);
    }
}

#[tokio::test]
async fn a_tail_changes_no_count() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare_exchange("x", "fanout", &[]).await;
    client.declare("q", &[("x-dead-letter-exchange", text("x"))]).await;
    let mut tail = api.send("GET", "exchanges/%2F/x/tail", b"").await;
    client.publish("q", persistent("lost").expiration(0)).await;
    assert_eq!(tail.next_line().await.unwrap()["payload"], "lost");
    api.delete("exchanges/%2F/x").await;
    assert_eq!(tail.next_line().await, None);

    let samples = scrape(&api, "/metrics").await;
    let series = [
        r#"leveret_messages_dropped_total{reason="unroutable_later"}"#,
        "rabbitmq_global_messages_routed_total",
        "rabbitmq_global_messages_delivered_total",
        "rabbitmq_queue_messages_delivered_total",
    ];
    assert_eq!(series.map(|series| samples[series]), [1.0, 1.0, 0.0, 0.0]);
}
