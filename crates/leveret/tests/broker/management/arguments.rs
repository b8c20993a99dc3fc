use super::*;

const QUEUE: &str = "queues/%2F/q";

async fn patch(api: &Api, arguments: Json) {
    api.call("PATCH", QUEUE, json!({"arguments": arguments})).await;
}

#[tokio::test]
async fn arguments_change_under_messages_and_consumers() {
    let broker = Broker::start();
    let (api, mut client) = (broker.api(), broker.connect().await);
    client.declare("q", &[("x-max-length", Value::I32(9)), ("note", text("kept"))]).await;
    client.consume("q", 1).await;
    client.publish_all("q", ["1", "2", "3", "4"].map(persistent)).await;

    patch(&api, json!({"x-max-length": 1})).await;
    let settings = json!({"max-length": {"value": 1, "source": "argument"}});
    assert_eq!(api.get(QUEUE).await["effective_settings"], settings);
    patch(&api, json!({"x-max-length": null})).await;
    assert_eq!(
        api.get(&format!("{QUEUE}?columns=arguments,effective_settings")).await,
        json!({"arguments": {"note": "kept"}, "effective_settings": {}})
    );
    client.publish("q", persistent("5")).await;
    assert_eq!(client.take_texts(3).await, ["1", "4", "5"]);
}

#[tokio::test]
async fn the_first_and_the_recent_declarations_still_work() {
    let mut broker = Broker::start();
    let limit = |length| [("x-max-length", Value::I32(length))];
    broker.connect().await.declare("q", &limit(100)).await;
    for length in 1..=30 {
        patch(&broker.api(), json!({"x-max-length": length})).await;
    }
    for round in 0..3 {
        match round {
            0 => {}
            1 => broker.kill_and_restart(),
            _ => restart(&mut broker).await,
        }
        let mut client = broker.connect().await;
        for length in [30, 29, 100] {
            client.declare("q", &limit(length)).await;
        }
        assert_closed(&client.try_declare("q", &limit(50)).await.unwrap_err(), 406, "x-max-length");
        assert_eq!(broker.api().get(QUEUE).await["arguments"], json!({"x-max-length": 30}));
    }

    let mut client = broker.connect().await;
    client.delete("q").await;
    client.declare("q", &[]).await;
    assert_closed(&client.try_declare("q", &limit(100)).await.unwrap_err(), 406, "x-max-length");
}

#[tokio::test]
async fn a_wrong_change_changes_nothing() {
    let broker = Broker::start();
    let api = broker.api();
    let arguments = json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"});
    api.put(QUEUE, json!({"arguments": arguments})).await;
    let cases = [
        (json!({"arguments": {"x-max-length": 1, "x-message-ttl": -1}}), "value_negative"),
        (json!({"arguments": {"x-queue-type": "quorum"}}), "x-queue-type"),
        (json!({"arguments": {"x-max-age": "1D"}}), "only streams"),
        (json!({"arguments": {"x-dead-letter-exchange": null}}), "routing_key_but_no_dlx_defined"),
        (json!({"arguments": {}, "durable": true}), "unknown field `durable`"),
    ];
    for (body, reason) in cases {
        api.refuses("PATCH", QUEUE, body, (400, reason)).await;
    }
    api.refuses("PATCH", "queues/%2F/none", json!({"arguments": {}}), (404, "Not Found")).await;
    assert_eq!(api.get(QUEUE).await["arguments"], arguments);
}

#[tokio::test]
async fn redirecting_dead_letters_takes_the_rights_that_declaring_them_does() {
    let (_broker, api) = start_with_ann(EVERYTHING).await;
    api.put(QUEUE, json!({"arguments": {"x-dead-letter-exchange": ""}})).await;
    let ann = api.as_user("ann", PASSWORD);
    for (rights, reason) in
        [([".*", ".*", ""], "read access to queue 'q'"), ([".*", "", ".*"], "write access")]
    {
        permit(&api, "%2F", "ann", rights).await;
        for key in ["x-dead-letter-exchange", "x-dead-letter-routing-key"] {
            ann.refuses("PATCH", QUEUE, json!({"arguments": {key: "anns"}}), (401, reason)).await;
        }
        patch(&ann, json!({"x-max-length": 1})).await;
    }
}
