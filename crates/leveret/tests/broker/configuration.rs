//! Files, variables and flags, as they reach a running broker.

use std::fs;
use std::process::Output;

use leveret_amqp_client::{Connection, Error};
use leveret_amqp_codec::PROTOCOL_HEADER;
use tempfile::TempDir;

use crate::harness::*;

/// In `lines`, `DIR` stands for the directory.
fn config_file(lines: &str) -> (TempDir, String) {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("rabbitmq.conf");
    fs::write(&path, lines.replace("DIR", dir.path().to_str().unwrap())).unwrap();
    (dir, path.into_os_string().into_string().unwrap())
}

fn start(lines: &str) -> (Broker, TempDir) {
    let (dir, path) = config_file(lines);
    (Broker::start_with(&["--config", &path]), dir)
}

fn texts(output: Output) -> [String; 2] {
    [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
}

#[tokio::test]
async fn the_terms_of_a_connection_are_the_configured_ones() {
    let (broker, _dir) = start("\u{feff}heartbeat = 7\r\nchannel_max = 3\r\nframe_max = 8KB\r\n");
    let mut wire = Wire::connect(&broker).await;
    wire.write(&Wire::handshake(4, 0, 0)[..3].concat()).await;
    let tune = Method::ConnectionTune { channel_max: 3, frame_max: 8192, heartbeat: 7 };
    assert!(wire.find(|_, method| (method.id() == tune.id()).then_some(method == tune)).await);
    assert_eq!(wire.closed().await.1.code, 530);
}

#[tokio::test]
async fn a_mechanism_that_is_not_enabled_is_refused() {
    let (broker, _dir) = start("auth_mechanisms.1 = AMQPLAIN");
    let error = Connection::open(&broker.url().parse().unwrap()).await.err().unwrap();
    assert!(matches!(&error, Error::LoginNotOffered { offered, .. } if offered == "AMQPLAIN"), "{error}");
    let mut insistent = Wire::connect(&broker).await;
    insistent.write(&Wire::handshake(0, 0, 0).concat()).await;
    assert_eq!(insistent.closed().await.1.code, 403);
}

#[tokio::test]
async fn listeners_share_the_limit_of_connections() {
    let (_dir, path) = config_file("connection_max = 1");
    let broker = Broker::start_with(&["--config", &path, "--amqp", "127.0.0.1:0"]);
    let second_address = broker.banner.rsplit_once("amqp://").unwrap().1.lines().next().unwrap();
    assert_ne!(second_address, broker.amqp_address());

    let first = broker.connect().await;
    let url = format!("amqp://{second_address}");
    let second = tokio::spawn(async move { Connection::open(&url.parse().unwrap()).await.is_ok() });
    broker.await_log("at the limit of connections").await;
    assert!(!second.is_finished());
    first.close().await;
    assert!(in_time(second).await.unwrap());
}

#[tokio::test]
async fn the_memory_limit_is_a_share_of_the_stated_total() {
    let (broker, _dir) = start("total_memory_available_override_value = 1kB");
    broker.await_log("blocking the publishers").await;
}

#[tokio::test]
async fn an_ignored_key_is_logged_with_its_line_and_without_its_value() {
    let (broker, _dir) = start("# MQTT\nmqtt.default_pass = s3cret");
    let log = broker.await_log("rabbitmq.conf:2: mqtt.default_pass: ignored").await;
    assert!(!log.contains("s3cret"), "{log}");
}

#[test]
fn a_mistake_stops_the_start_before_the_data_directory_is_made() {
    let (dir, path) = config_file("heartbeat = often\nauth_backends.1 = ldap");
    let output = leveret().args(["--config", &path]).current_dir(&dir).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let [_, complaint] = texts(output);
    for expected in [format!("{path}:1: heartbeat: expected"), format!("{path}:2: auth_backends.1: only")] {
        assert!(complaint.contains(&expected), "{complaint}");
    }
    assert!(!dir.path().join("leveret-data").exists());
}

#[test]
fn the_config_command_tells_each_source_and_no_secret() {
    let (_dir, path) =
        config_file("heartbeat = 1\nchannel_max = 1\nlisteners.tcp.a = 1\nhipe_compile = true");
    let mut command = leveret();
    command.args(["config", "--amqp", "localhost:3"]).env("LEVERET_CONFIG", &path);
    command.envs([("LEVERET_CHANNEL_MAX", "2"), ("LEVERET_AMQP", "2"), ("RABBITMQ_DEFAULT_PASS", "s3cret")]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let [listing, warnings] = texts(output);
    let lines: Vec<_> =
        listing.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        &format!("heartbeat = 1 # {path}:1"),
        "channel_max = 2 # LEVERET_CHANNEL_MAX",
        "amqp = localhost:3 # --amqp",
        "frame_max = 131072 # default",
        "default_pass = (hidden) # RABBITMQ_DEFAULT_PASS",
    ];
    assert!(expected.iter().all(|line| lines.contains(&line.to_string())), "{listing}");
    assert!(!listing.contains("s3cret") && !listing.contains("listeners.tcp"), "{listing}");
    assert!(warnings.contains(":4: hipe_compile: ignored"), "{warnings}");
}

#[tokio::test]
async fn a_json_log_file_is_reopened_on_sighup() {
    let (broker, dir) = start("log.file = DIR/log\nlog.file.formatter = json\nlog.file.level = warning");
    let path = dir.path().join("log");
    fs::rename(&path, dir.path().join("log.1")).unwrap();
    broker.send_sighup();
    eventually(async || path.exists()).await;

    let log = || fs::read_to_string(&path).unwrap();
    eventually(async || {
        let mut stranger = Wire::connect(&broker).await;
        stranger.write(&b"\"}\n{\"x\":1"[..PROTOCOL_HEADER.len()]).await;
        stranger.rest().await;
        log().ends_with('\n')
    })
    .await;
    let line: serde_json::Value = serde_json::from_str(log().lines().next().unwrap()).unwrap();
    assert_eq!([&line["level"], &line["msg"]], ["warning", "refused a connection"]);
}
