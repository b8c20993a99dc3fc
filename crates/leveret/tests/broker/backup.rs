//! `leveret backup` and `leveret restore`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::*;

fn backup(address: &str, file: impl AsRef<Path>) -> Command {
    let mut command = leveret();
    command.args(["backup", "--url", &format!("http://{address}")]).arg(file.as_ref());
    command
}

fn restore(file: impl AsRef<Path>, dir: &Path) -> Command {
    let mut command = leveret();
    command.args(["restore", "--data-dir"]).args([dir, file.as_ref()]);
    command
}

#[track_caller]
fn assert_ends(command: &mut Command, code: i32, words: &str) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(code) && said.contains(words), "{}: {said}", output.status);
}

async fn with_orders() -> Broker {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;
    client.publish_all("orders", [persistent("one"), transient("gone"), persistent("two")]).await;
    broker
}

fn archive(broker: &Broker) -> Vec<u8> {
    backup(broker.address("http://"), "-").output().unwrap().stdout
}

#[tokio::test]
async fn a_backup_under_load_has_all_that_was_confirmed_before_it() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare_exchange("events", "fanout", &[]).await;
    client.declare("orders", &[]).await;
    client.bind("orders", "events", "", &[]).await;
    client.publish_all("orders", (0..400).map(|number| persistent(numbered(number, 100_000)))).await;

    let file = broker.data_dir().with_file_name("backup");
    let mut running = backup(broker.address("http://"), &file).stderr(Stdio::null()).spawn().unwrap();
    let mut next = 400;
    in_time(async {
        while running.try_wait().unwrap().is_none() {
            client.publish("orders", persistent(numbered(next, 1000))).await;
            next += 1;
        }
    })
    .await;
    assert!(running.wait().unwrap().success());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    broker.kill();
    fs::remove_dir_all(broker.data_dir()).unwrap();
    assert_ends(&mut restore(&file, &broker.data_dir()), 0, "Restored");
    broker.restart();
    let mut client = broker.connect().await;
    let count = u64::from(client.count("orders").await);
    assert!((400..=next).contains(&count), "{count}");
    client.publish_to("events", "", persistent(numbered(count, 100))).await;
    client.consume("orders", 100).await;
    for number in 0..=count {
        assert_eq!(number_of(client.take().await.body()), number);
    }
}

#[tokio::test]
async fn a_backup_can_be_piped_into_a_restore() {
    let (source, mut target) = (with_orders().await, Broker::start());
    target.kill();
    fs::remove_dir_all(target.data_dir()).unwrap();
    let mut running = backup(source.address("http://"), "-").stdout(Stdio::piped()).spawn().unwrap();
    assert_ends(restore("-", &target.data_dir()).stdin(running.stdout.take().unwrap()), 0, "Restored");
    assert!(running.wait().unwrap().success());
    target.restart();
    assert_eq!(target.connect().await.drain("orders").await, ["one", "two"]);
}

#[tokio::test]
async fn only_an_administrator_gets_a_backup() {
    let broker = Broker::start();
    let (url, file) =
        (format!("http://{}", broker.address("http://")), broker.data_dir().with_file_name("backup"));
    let user = ["user", "set", "watcher", "--tags", "monitoring,policymaker", "--new-password", "secret"];
    assert_ends(leveret().args(user).args(["--url", &url]), 0, "");
    assert_ends(
        backup(broker.address("http://"), &file).args(["-u", "watcher", "--password", "secret"]),
        4,
        "refused",
    );
    assert!(broker.http_get("/api/backup").await.contains(" 401 "));
    assert!(!file.exists());
}

/// Returns the status, and reads no further.
async fn begin_backup(broker: &Broker) -> (String, TcpStream) {
    let mut socket = broker.connect_http().await;
    let (host, guest) = (broker.address("http://"), "Z3Vlc3Q6Z3Vlc3Q=");
    let request = format!("GET /api/backup HTTP/1.1\r\nHost: {host}\r\nAuthorization: Basic {guest}\r\n\r\n");
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    in_time(socket.read_exact(&mut status)).await.unwrap();
    (String::from_utf8_lossy(&status[9..]).into(), socket)
}

#[tokio::test]
async fn files_stay_while_a_client_waits_and_go_when_it_leaves() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;
    client.publish_all("orders", (0..100).map(|number| persistent(numbered(number, MIB as usize)))).await;
    let mut waiting = Vec::new();
    for expected in ["200", "200", "200", "200", "503"] {
        let (status, socket) = begin_backup(&broker).await;
        assert_eq!(status, expected);
        waiting.push(socket);
    }
    client.call(Method::QueuePurge { queue: b"orders", no_wait: false }).await;
    client.publish("orders", persistent("still moving")).await;
    assert!(broker.disk_bytes() > 100 * MIB);

    drop(waiting);
    eventually(async || broker.disk_bytes() < 50 * MIB).await;
    assert_eq!(begin_backup(&broker).await.0, "200");
}

#[tokio::test]
async fn a_download_that_is_cut_off_replaces_nothing() {
    let archive = archive(&with_orders().await);
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("backup");
    fs::write(&file, "yesterday").unwrap();
    // A proxy may leave the length out, and then only the archive itself can tell.
    for length in [format!("Content-Length: {}\r\n", archive.len()), String::new()] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let response =
            [format!("HTTP/1.0 200 OK\r\n{length}\r\n").as_bytes(), &archive[..archive.len() - 1]].concat();
        let server = std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            BufReader::new(&socket).lines().map(Result::unwrap).find(String::is_empty);
            socket.write_all(&response).unwrap();
        });
        assert_ends(&mut backup(&address, &file), 1, "broke off");
        server.join().unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "yesterday");
        assert_eq!(fs::read_dir(home.path()).unwrap().count(), 1);
    }
}

#[tokio::test]
async fn a_restore_refuses_a_bad_archive_and_a_directory_in_use() {
    let broker = with_orders().await;
    let (archive, home) = (archive(&broker), tempfile::tempdir().unwrap());
    let (file, dir) = (home.path().join("backup"), home.path().join("data"));
    let changed = |at: usize| [&archive[..at], &[archive[at] ^ 2], &archive[at + 1..]].concat();
    for (bytes, words) in [
        (archive[..archive.len() / 2].to_vec(), "cut off"),
        (changed(archive.len() - 10), "damaged"),
        (changed(8), "run a newer release"),
        (b"{\"queues\": []}".to_vec(), "not a Leveret backup"),
    ] {
        fs::write(&file, bytes).unwrap();
        assert_ends(&mut restore(&file, &dir), 1, words);
        assert!(!dir.exists());
    }
    fs::write(&file, archive).unwrap();
    assert_ends(&mut restore(&file, home.path()), 1, "is not empty");
    assert_ends(&mut restore(&file, &broker.data_dir()), 1, "in use");
}

#[tokio::test]
async fn no_broker_starts_on_a_restore_that_was_killed() {
    let (archive, home) = (archive(&with_orders().await), tempfile::tempdir().unwrap());
    let mut running = restore("-", home.path()).stdin(Stdio::piped()).spawn().unwrap();
    running.stdin.as_ref().unwrap().write_all(&archive[..archive.len() - 1]).unwrap();
    eventually(async || home.path().join("shard-0/000000000001.segment").exists()).await;
    running.kill().unwrap();
    running.wait().unwrap();

    let serve = ["serve", "--amqp", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir"];
    assert_ends(leveret().args(serve).arg(home.path()), 1, "did not finish");
}
