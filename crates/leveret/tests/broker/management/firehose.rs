use super::*;

async fn traces(api: &Api) -> Vec<Json> {
    let traces =
        api.post("queues/%2F/traces/get", json!({"count": 99, "ackmode": "ack_requeue_false"})).await;
    traces.as_array().unwrap().clone()
}

#[tokio::test]
async fn publishes_and_deliveries_are_traced_while_it_is_on() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("traces", &[]).await;
    client.bind("traces", "amq.rabbitmq.trace", "#", &[]).await;
    client.declare("q", &[]).await;
    client.bind("q", "amq.direct", "key", &[]).await;
    client.consume("q", 0).await;
    for (tracing, body) in [(false, "before"), (true, "traced"), (false, "after")] {
        api.put("vhosts/%2F", json!({"tracing": tracing})).await;
        client.publish_to("amq.direct", "key", persistent(body).header("own", text("header"))).await;
        assert_eq!(client.take().await.text(), body);
        client.count("q").await;
    }

    let connection = api.get("connections").await[0].take();
    let expected =
        [("publish.amq.direct", "routed_queues", json!(["q"])), ("deliver.q", "redelivered", json!(0))];
    let found = traces(&api).await;
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for (trace, (key, detail, value)) in found.iter().zip(expected) {
        assert_eq!([&trace["routing_key"], &trace["payload"]], [key, "traced"]);
        let headers = json!({
            "exchange_name": "amq.direct", "routing_keys": ["key"], "vhost": "/", "user": "guest", "channel": 1,
            "connection": connection["name"], "node": connection["node"], detail: value,
            "properties": {"delivery_mode": 2, "headers": {"own": "header"}},
        });
        assert_eq!(trace["properties"]["headers"], headers);
    }
}

#[tokio::test]
async fn a_trace_is_not_traced_and_a_full_trace_queue_refuses_no_publisher() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client
        .declare("traces", &[("x-max-length", Value::I32(1)), ("x-overflow", text("reject-publish"))])
        .await;
    client.bind("traces", "amq.rabbitmq.trace", "#", &[]).await;
    client.declare("q", &[]).await;
    api.put("vhosts/%2F", json!({"tracing": true})).await;
    client.publish_all("q", ["1", "2"].map(persistent)).await;
    assert_eq!(client.drain("traces").await, ["1"]);
    assert_eq!(client.count("traces").await, 0);
}
