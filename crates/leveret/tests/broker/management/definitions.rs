use std::fs;

use tempfile::TempDir;

use super::*;

/// Something of every kind.
fn sample() -> Json {
    let cap = json!({"pattern": "", "apply-to": "queues", "priority": 0, "definition": {"max-length": 9}});
    json!({
        "users": [{"name": "ann", "password_hash": PASSWORD_HASH, "tags": "administrator", "limits": {"max-channels": 9}}],
        "vhosts": [{"name": "shop", "metadata": {"description": "Für \"alle\"", "tags": ["eu"], "default_queue_type": "quorum"}}],
        "permissions": [{"user": "ann", "vhost": "shop", "configure": ".*", "write": ".*", "read": ".*"}],
        "topic_permissions": [{"user": "ann", "vhost": "shop", "exchange": "amq.topic", "write": "^{username}", "read": ""}],
        "global_parameters": [{"name": "notes", "value": {"list": [1, 2.5, null, "three"]}}],
        "parameters": [
            {"vhost": "shop", "component": "vhost-limits", "name": "limits", "value": {"max-queues": 9}},
            {"vhost": "shop", "component": "operator_policy", "name": "cap", "value": cap},
        ],
        "policies": [{"vhost": "shop", "name": "short", "pattern": "^orders$", "definition": {"max-length": 2}}],
        "queues": [
            {"vhost": "shop", "name": "orders", "arguments": {"x-delivery-limit": 3}},
            {"vhost": "shop", "name": "log", "type": "stream"},
        ],
        "exchanges": [{"vhost": "shop", "name": "events", "type": "x-delayed-message", "arguments": {"x-delayed-type": "headers"}}],
        "bindings": [
            {"vhost": "shop", "source": "amq.fanout", "destination": "events", "destination_type": "exchange"},
            {"vhost": "shop", "source": "events", "destination": "orders", "destination_type": "queue", "arguments": {"x-match": "all"}},
        ],
    })
}

async fn assert_sample_works(broker: &Broker) {
    let mut ann = connect_as(broker, "ann", "shop").await;
    for body in ["1", "2", "3"] {
        ann.publish_to("amq.fanout", "", persistent(body)).await;
    }
    assert_eq!(ann.drain("orders").await, ["2", "3"]);
    ann.post("amq.topic", "bob", &transient(""));
    assert_closed(&ann.closed().await, 403, "access to topic 'bob'");
    ann.close().await;
}

#[tokio::test]
async fn an_export_imports_to_the_same_definitions() {
    let (first, second) = (Broker::start(), Broker::start());
    first.api().post("definitions", sample()).await;
    let mut client = first.connect().await;
    client.declare_as("private", &["exclusive"], &[]).await.unwrap();
    client.bind("private", "amq.topic", "#", &[]).await;
    let exported = first.api().get("definitions").await;
    for (section, entries) in sample().as_object().unwrap() {
        let own = usize::from(["users", "vhosts"].contains(&&**section))
            + 2 * usize::from(section == "permissions");
        let count = |list: &Json| list.as_array().unwrap().len();
        assert_eq!(count(&exported[section]), count(entries) + own, "{section}");
    }
    for _ in 0..2 {
        second.api().post("definitions", exported.clone()).await;
        assert_eq!(second.api().get("definitions").await, exported);
        assert_sample_works(&second).await;
    }

    let api = second.api();
    api.put("vhosts/copy", exported["vhosts"][1].clone()).await;
    api.post("definitions/copy", api.get("definitions/shop").await).await;
    assert_eq!(api.get("definitions/copy").await, api.get("definitions/shop").await);
}

#[tokio::test]
async fn rules_and_their_removal_survive_a_crash_and_a_restart() {
    let mut broker = Broker::start();
    broker.api().post("definitions", sample()).await;
    let removals = [
        "global-parameters/notes",
        "user-limits/ann/max-channels",
        "vhost-limits/shop/max-queues",
        "operator-policies/shop/cap",
        "permissions/shop/guest",
    ];
    for removals in [&[][..], &removals] {
        for path in removals {
            broker.api().delete(path).await;
        }
        let exported = broker.api().get("definitions").await;
        broker.kill_and_restart();
        assert_eq!(broker.api().get("definitions").await, exported);
        assert_sample_works(&broker).await;
        restart(&mut broker).await;
        assert_eq!(broker.api().get("definitions").await, exported);
        assert_sample_works(&broker).await;
    }
    broker.api().delete("users/guest").await;
    broker.kill_and_restart();
    assert_eq!(broker.api().as_user("ann", PASSWORD).column("users", "name").await, json!(["ann"]));
}

#[tokio::test]
async fn one_wrong_entry_is_named_and_nothing_is_imported() {
    let broker = Broker::start();
    let api = broker.api();
    let before = api.get("definitions").await;
    let cases = [
        ("/users/0/password_hash", json!("?"), r#"users[0] (name "ann"): password_hash"#),
        (
            "/vhosts/0/metadata/default_queue_type",
            json!("big"),
            r#"vhosts[0] (name "shop"): default_queue_type"#,
        ),
        ("/permissions/0/user", json!("bob"), r#"permissions[0] (user "bob", vhost "shop"): user 'bob'"#),
        (
            "/topic_permissions/0/write",
            json!("("),
            r#"topic_permissions[0] (user "ann", vhost "shop"): invalid"#,
        ),
        (
            "/parameters/1/component",
            json!("shovel"),
            r#"parameters[1] (name "cap", vhost "shop"): the component"#,
        ),
        (
            "/policies/0/definition/max-length",
            json!(-1),
            r#"policies[0] (name "short", vhost "shop"): invalid"#,
        ),
        ("/queues/1/vhost", json!("none"), r#"queues[1] (name "log", vhost "none"): vhost 'none'"#),
        ("/queues/1/name", json!("é".repeat(128)), "may have 255 bytes"),
        ("/queues/0/arguments", json!(7), r#"queues[0] (name "orders", vhost "shop"): arguments: expected"#),
        ("/exchanges/0/type", json!("odd"), r#"exchanges[0] (name "events", vhost "shop"): unknown"#),
        ("/bindings/1/destination", json!("none"), r#"bindings[1] (source "events", destination "none""#),
        ("/bindings/1/arguments/x-match", json!("some"), "bindings[1]"),
        ("/bindings", json!({}), "bindings: expected a list"),
    ];
    for (pointer, value, reason) in cases {
        let mut definitions = sample();
        *definitions.pointer_mut(pointer).unwrap() = value;
        api.refuses("POST", "definitions", definitions, (400, reason)).await;
        assert_eq!(api.get("definitions").await, before, "{pointer}");
    }
}

#[tokio::test]
async fn a_file_from_windows_loads_as_a_body_and_from_a_form() {
    let file = format!("\u{feff}{:#}\n", sample()).replace('\n', "\r\n");
    let part = |name: &str, text: &str| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{text}\r\n")
    };
    let form = part("redirect", "#/") + &part("file", &file) + "--cut--\r\n";
    for (kind, body) in [("application/json", file), ("multipart/form-data; boundary=cut", form)] {
        let broker = Broker::start();
        let response =
            broker.api().with("content-type", kind).send("POST", "definitions", body.as_bytes()).await;
        assert_eq!(response.status, 204);
        assert_sample_works(&broker).await;
    }
}

#[tokio::test]
async fn definitions_load_at_each_start_unless_they_may_be_skipped() {
    for (skips, queues) in [("false", json!(["log", "orders"])), ("true", json!(["orders"]))] {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("b.json"), sample().to_string()).unwrap();
        let variables = [("LEVERET_DEFINITIONS_SKIP_IF_UNCHANGED", skips)];
        let mut broker = Broker::start_in(&variables, &["--definitions", dir.path().to_str().unwrap()]);
        let ann = |broker: &Broker| broker.api().as_user("ann", PASSWORD);
        assert_sample_works(&broker).await;
        assert_eq!(ann(&broker).column("users", "name").await, json!(["ann"]));
        assert!(!ann(&broker).get("definitions").await.to_string().contains("imported_definition_hash"));

        ann(&broker).delete("queues/shop/log").await;
        broker.kill_and_restart();
        assert_eq!(ann(&broker).column("queues", "name").await, queues);

        // It sorts before the file that has its vhost.
        fs::write(dir.path().join("a.json"), r#"{"queues": [{"vhost": "shop", "name": "new"}]}"#).unwrap();
        broker.kill_and_restart();
        assert_eq!(ann(&broker).column("queues", "name").await, json!(["log", "new", "orders"]));
    }
}

#[tokio::test]
async fn wrong_definitions_stop_the_start() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("wrong.json");
    fs::write(&path, r#"{"queues": [{"vhost": "none", "name": "q"}]}"#).unwrap();
    let mut broker = Broker::start_with(&["--definitions", path.to_str().unwrap()]);
    assert!(!broker.exit_status().await.success());
    broker.await_log(r#"wrong.json: queues[0] (name "q", vhost "none"): vhost 'none' does not exist"#).await;
}

#[tokio::test]
async fn an_export_with_more_queues_than_its_limit_imports() {
    let (first, second) = (Broker::start(), Broker::start());
    first.api().post("definitions", sample()).await;
    first.api().put("vhost-limits/shop/max-queues", json!({"value": 1})).await;
    let exported = first.api().get("definitions").await;
    second.api().post("definitions", exported.clone()).await;
    assert_eq!(second.api().get("definitions").await, exported);
    second.api().refuses("PUT", "queues/shop/more", json!({}), (400, "(1) is reached")).await;
}
