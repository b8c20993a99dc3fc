//! Starting, watching and stopping the process.

use std::path::Path;

use crate::harness::*;

/// What a broker that must not start says.
fn refusal(data_dir: &Path, amqp: &str) -> String {
    let mut command = leveret();
    command.args(["serve", "--amqp", amqp, "--http", "127.0.0.1:0", "--data-dir"]).arg(data_dir);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn it_says_where_it_listens_and_where_its_data_is() {
    let broker = Broker::start();
    assert!(broker.banner.starts_with(concat!("Leveret ", env!("CARGO_PKG_VERSION"))), "{}", broker.banner);
    assert!(broker.banner.ends_with(broker.data_dir().to_str().unwrap()), "{}", broker.banner);

    let client = broker.connect().await;
    assert_eq!(client.connection.server_properties().get("product"), Some(text("RabbitMQ")));
    let health = broker.http_get("/health").await;
    assert!(health.contains(" 200 OK") && health.ends_with(r#"{"status":"ok"}"#), "{health}");
}

#[tokio::test]
async fn a_second_process_on_the_same_directory_is_refused() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;

    let complaint = refusal(&broker.data_dir(), "127.0.0.1:0");
    assert!(complaint.contains("is in use by another process"), "{complaint}");
    client.publish("orders", persistent("one")).await;
}

#[test]
fn a_port_in_use_is_named() {
    let (broker, other_dir) = (Broker::start(), tempfile::tempdir().unwrap());
    let complaint = refusal(other_dir.path(), broker.amqp_address());
    assert!(
        complaint.contains(&format!("cannot listen for AMQP on {}", broker.amqp_address())),
        "{complaint}"
    );
}

#[tokio::test]
async fn sigterm_closes_clients_with_320_and_loses_nothing() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare_as("jobs", &["durable", "auto-delete"], &[]).await.unwrap();
    client.publish_all("jobs", ["1", "2", "3", "4", "5"].map(persistent)).await;
    client.consume("jobs", 2).await;
    assert_eq!(client.take().await.text(), "1");
    client.await_count("jobs", 2).await;

    broker.send_sigterm();
    assert_eq!(client.closed().await.code, 320);
    drop(client);
    assert!(broker.exit_status().await.success());

    broker.restart();
    let mut client = broker.connect().await;
    for expected in [("2", true), ("3", true), ("4", false), ("5", false)] {
        let received = client.get("jobs").await.unwrap();
        assert_eq!((received.text(), received.redelivered), expected);
    }
}

#[tokio::test]
async fn sigterm_does_not_wait_for_clients_that_never_answer() {
    let mut broker = Broker::start();
    let _in_handshake = Wire::connect(&broker).await;
    let mut deaf = broker.connect().await;
    deaf.declare("jobs", &[]).await;
    deaf.publish_all("jobs", (0..200).map(|number| persistent(numbered(number, 100_000)))).await;
    deaf.consume("jobs", 0).await;

    broker.send_sigterm();
    assert!(broker.exit_status().await.success());
    broker.restart();
    assert_eq!(broker.connect().await.count("jobs").await, 200);
}

#[test]
fn the_load_generator_runs_a_workload() {
    let broker = Broker::start();
    let short = ["--seconds", "0.3", "--warmup", "0", "--rate", "2000"];
    let output =
        leveret().args(["bench", "durable-1k", "--url", &broker.url()]).args(short).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.starts_with("durable-1k") && report.contains("/s"), "{report}");
}

#[tokio::test]
async fn bench_times_the_api_of_two_brokers_and_leaves_nothing_behind() {
    let brokers = [Broker::start(), Broker::start()];
    let [first, second] = brokers.each_ref().map(|broker| format!("http://{}", broker.address("http://")));
    let arguments = ["bench", "api", "--url", &first, "--against", &second, "--queues", "50"];
    let output = leveret().args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains("| Importing 50 with bindings |") && report.contains("| A scrape |"), "{report}");
    for broker in &brokers {
        assert_eq!(broker.api().column("vhosts", "name").await, serde_json::json!(["/"]));
    }
}
