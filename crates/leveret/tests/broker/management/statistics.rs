use super::*;

const QUEUE: &str = "queues/%2F/q";

#[tokio::test]
async fn counts_are_current_without_any_sampling() {
    let broker = Broker::start_in(&[("LEVERET_COLLECT_STATISTICS_INTERVAL", "3600000")], &[]);
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("q", &[]).await;
    client.bind("q", "amq.direct", "key", &[]).await;
    for key in ["key", "key", "key", "key", "lost"] {
        client.publish_to("amq.direct", key, persistent("12345")).await;
    }
    client.publish("q", persistent("late").header("x-deliver-after", Value::I64(HOUR_MILLIS))).await;
    client.get("q").await.unwrap();
    client.consume("q", 1).await;
    client.take().await;
    client.receive().await;

    let (queue, overview) = (api.get(QUEUE).await, api.get("overview").await);
    let (vhost, channel) = (api.get("vhosts/%2F").await, api.get("channels").await[0].take());
    let exchange = api.get("exchanges/%2F/amq.direct").await;
    let cases: [(&Json, &[(&str, u64)]); 9] = [
        (
            &queue,
            &[
                ("messages", 4),
                ("messages_ready", 1),
                ("messages_unacknowledged", 2),
                ("messages_delayed", 1),
            ],
        ),
        (&queue, &[("message_bytes_ready", 5), ("message_bytes_unacknowledged", 10), ("consumers", 1)]),
        (
            &queue["message_stats"],
            &[("publish", 5), ("get", 1), ("deliver", 2), ("deliver_get", 3), ("ack", 1)],
        ),
        (&exchange["message_stats"], &[("publish_in", 5), ("publish_out", 4)]),
        (&channel, &[("messages_unacknowledged", 2), ("prefetch_count", 1), ("consumer_count", 1)]),
        (&vhost, &[("messages", 4), ("messages_ready", 1)]),
        (&overview["queue_totals"], &[("messages", 4), ("messages_unacknowledged", 2)]),
        (&overview["object_totals"], &[("connections", 1), ("channels", 1), ("queues", 1), ("consumers", 1)]),
        (&overview["message_stats"], &[("publish", 6), ("confirm", 6), ("return_unroutable", 1), ("ack", 1)]),
    ];
    for (object, counts) in cases {
        counts.iter().for_each(|&(name, count)| assert_eq!(object[name], count, "{name} in {object}"));
    }

    client.close().await;
    api.delete(QUEUE).await;
    api.await_value("overview", "/object_totals/connections", 0).await;
    let after = api.get("overview").await;
    assert_eq!(after["message_stats"]["publish"], 6, "counters outlive what they counted");
    assert_eq!(after["queue_totals"]["messages"], 0);
    api.put(QUEUE, json!({})).await;
    assert_eq!(api.get(QUEUE).await["message_stats"], Json::Null);
}

#[tokio::test]
async fn rates_follow_the_traffic_and_history_keeps_it() {
    let broker = Broker::start_in(&[("LEVERET_COLLECT_STATISTICS_INTERVAL", "50")], &[]);
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("q", &[]).await;
    let (rate, mut published) = ("/message_stats/publish_details/rate", 0);
    for path in [QUEUE, "overview", "vhosts/%2F"] {
        eventually(async || {
            client.publish("q", transient("")).await;
            published += 1;
            api.get(path).await.pointer(rate).unwrap().as_f64() > Some(0.0)
        })
        .await;
        api.await_value(path, rate, 0.0).await;
    }

    let path = format!("{QUEUE}?lengths_age=600&lengths_incr=300");
    api.await_value(&path, "/messages_details/samples/0/sample", published).await;
    let details = api.get(&path).await["messages_details"].take();
    let column = |name| [0, 1, 2].map(|index| details["samples"][index][name].as_u64().unwrap());
    let [newest, middle, oldest] = column("timestamp");
    assert_eq!((column("sample"), newest - middle, middle - oldest), ([published, 0, 0], 300_000, 300_000));
    assert_eq!(details["avg"], published as f64 / 3.0);
}

#[tokio::test]
async fn the_oldest_message_keeps_its_age_over_restarts() {
    let mut broker = Broker::start();
    let age = async |broker: &Broker| broker.api().get(QUEUE).await["oldest_message_age_ms"].as_u64();
    let mut client = broker.connect().await;
    client.declare("q", &[]).await;
    assert_eq!(age(&broker).await, None);
    client.publish("q", persistent("old")).await;
    // Arrivals are noted to the second.
    eventually(async || age(&broker).await > Some(1100)).await;
    client.publish("q", persistent("young")).await;

    let before = age(&broker).await;
    broker.kill_and_restart();
    assert!(age(&broker).await >= before);
    restart(&mut broker).await;
    assert!(age(&broker).await >= before);

    let mut client = broker.connect().await;
    let old = client.get("q").await.unwrap();
    assert!(age(&broker).await >= before, "a message that is held still counts");
    client.ack(&old);
    assert_eq!(client.count("q").await, 1);
    assert!(age(&broker).await.is_some());
    assert_eq!(client.drain("q").await, ["young"]);
    assert_eq!(age(&broker).await, None);
}
