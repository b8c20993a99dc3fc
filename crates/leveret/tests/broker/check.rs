//! `leveret check`, with and without `--salvage`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::harness::*;

/// The exit code, and all that was printed.
fn check(dir: &Path, salvage: Option<&Path>) -> (i32, String) {
    let mut command = leveret();
    command.args(["check", "--data-dir"]).arg(dir);
    command.args(salvage.iter().flat_map(|new| [Path::new("--salvage"), new]));
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn assert_ends((code, printed): (i32, String), expected: i32, words: &[&str]) {
    assert!(code == expected && words.iter().all(|words| printed.contains(words)), "{code}: {printed}");
}

fn files(dir: &Path) -> BTreeMap<PathBuf, (Vec<u8>, SystemTime)> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let (dirs, plain): (Vec<_>, Vec<_>) = entries.partition(|path| path.is_dir());
    let content = |path: &Path| (fs::read(path).unwrap(), path.metadata().unwrap().modified().unwrap());
    plain
        .iter()
        .map(|path| (path.clone(), content(path)))
        .chain(dirs.iter().flat_map(|dir| files(dir)))
        .collect()
}

/// Flips a bit of `word` in the shard's journal, and returns that file's path.
fn damage(broker: &Broker, word: &str) -> String {
    let path = broker.data_dir().join("shard-0/000000000001.segment");
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(word.len()).position(|window| window == word.as_bytes()).unwrap();
    bytes[at] ^= 1;
    fs::write(&path, bytes).unwrap();
    path.display().to_string()
}

async fn with_orders() -> Broker {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;
    for word in ["first", "second", "third"] {
        client.publish("orders", persistent(word)).await;
    }
    broker
}

#[tokio::test]
async fn a_check_changes_nothing_and_needs_a_stopped_broker() {
    let mut broker = with_orders().await;
    assert_ends(check(&broker.data_dir(), None), 1, &["in use by another process"]);
    broker.kill();
    fs::write(broker.data_dir().join("shard-0/000000000001.scratch"), "a start would delete this").unwrap();

    let before = files(&broker.data_dir());
    assert_ends(check(&broker.data_dir(), None), 0, &["1 queue, 3 messages", "No damage"]);
    assert!(files(&broker.data_dir()) == before);
}

#[tokio::test]
async fn a_damaged_message_is_named_and_the_rest_is_salvaged() {
    let mut broker = with_orders().await;
    broker.send_sigterm();
    assert!(broker.exit_status().await.success());
    let file = damage(&broker, "second");
    let (data, old) = (broker.data_dir(), broker.data_dir().with_file_name("old"));
    let loss = "Lost from queue 'orders' in vhost '/': 1 message.";
    assert_ends(
        check(&data, None),
        1,
        &[&format!("{file} at offset "), loss, "1 queue, 2 messages", "--salvage"],
    );

    fs::rename(&data, &old).unwrap();
    let before = files(&old);
    assert_ends(check(&old, Some(&data)), 0, &[loss, "Lost: 1 message\n"]);
    assert!(files(&old) == before);
    assert_ends(check(&data, None), 0, &["No damage"]);
    broker.restart();
    assert_eq!(broker.connect().await.drain("orders").await, ["first", "third"]);
}

#[tokio::test]
async fn without_a_catalog_the_default_user_can_reach_the_messages() {
    let mut broker = with_orders().await;
    broker.kill();
    let (data, old) = (broker.data_dir(), broker.data_dir().with_file_name("old"));
    fs::rename(&data, &old).unwrap();
    fs::remove_dir_all(old.join("catalog")).unwrap();
    assert_ends(
        check(&old, Some(&data)),
        0,
        &["queue 'queue-0' in vhost 'salvaged'", "adds the default user"],
    );

    broker.restart();
    let url = format!("http://{}", broker.address("http://"));
    let grant = ["permission", "set", "guest", ".*", ".*", ".*", "--vhost", "salvaged", "--url", &url];
    assert!(leveret().args(grant).output().unwrap().status.success());
    let mut client = Client::open(&broker.url().replace("%2F", "salvaged")).await;
    assert_eq!(client.drain("queue-0").await, ["first", "second", "third"]);

    // Once it has been deleted, it stays so.
    assert!(leveret().args(["user", "delete", "guest", "--url", &url]).output().unwrap().status.success());
    broker.kill_and_restart();
    let url = format!("http://{}", broker.address("http://"));
    assert_eq!(leveret().args(["user", "list", "--url", &url]).output().unwrap().status.code(), Some(4));
}

#[test]
fn damage_that_stops_a_start_points_to_the_check() {
    let home = tempfile::tempdir().unwrap();
    ["catalog", "shard-0"].iter().for_each(|group| fs::create_dir(home.path().join(group)).unwrap());
    fs::write(home.path().join("catalog/raft"), "not what was written").unwrap();
    let mut serve = leveret();
    serve.args(["serve", "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir"]).arg(home.path());
    let error = String::from_utf8(serve.output().unwrap().stderr).unwrap();
    assert!(error.contains("catalog/raft is damaged") && error.contains("`leveret check`"), "{error}");
    assert_ends(check(home.path(), None), 1, &["catalog/raft at offset 0"]);
}

#[tokio::test]
async fn a_check_refuses_what_is_no_data_and_a_salvage_what_is_not_empty() {
    let mut broker = with_orders().await;
    broker.kill();
    let (data, other) = (broker.data_dir(), broker.data_dir().with_file_name("other"));
    assert_ends(check(&other, None), 1, &["cannot open"]);
    fs::create_dir(&other).unwrap();
    assert_ends(check(&other, Some(&other.with_file_name("new"))), 1, &["no data directory"]);
    assert!(!other.with_file_name("new").exists());

    fs::write(other.join("notes"), "mine").unwrap();
    assert_ends(check(&data, Some(&other)), 1, &["is not empty"]);
    assert_eq!(files(&other).len(), 1);
    assert_ends(check(&data, Some(&data.join("inside"))), 1, &["outside"]);
}
