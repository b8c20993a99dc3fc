use leveret_amqp_codec::PROTOCOL_HEADER;
use leveret_net::{Connector, ConnectorOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

fn broker_with(lines: &str) -> (Broker, Authority) {
    let ca = Authority::new("root");
    (start(&ca, &ca.issue("server"), lines), ca)
}

#[tokio::test]
async fn many_and_large_messages_pass_whole_through_small_socket_buffers() {
    let (broker, ca) = broker_with("tcp_listen_options.sndbuf = 8192");
    let mut client = connect(&url(&broker, &ca)).await;
    client.declare("orders", &[]).await;
    // Around the sizes of a record, of a frame and of the buffers on the way.
    let sizes = [16_300, 16_384, 65_536, 131_073, 3 << 20].into_iter().chain((0..3000).map(|it| 100 + it));
    let bodies: Vec<_> = (0..).zip(sizes).map(|(number, size)| numbered(number, size)).collect();
    client.publish_all("orders", bodies.iter().cloned().map(persistent)).await;

    // One at a time, nothing that follows can push out what was not flushed.
    for body in &bodies[..5] {
        assert!(client.get("orders").await.unwrap().body() == body);
    }
    client.consume("orders", 0).await;
    for body in &bodies[5..] {
        assert!(client.take().await.body() == body);
    }
    client.close().await;
}

#[tokio::test]
async fn what_was_sent_before_an_abrupt_end_is_taken() {
    let (broker, ca) = broker_with("");
    let mut watcher = broker.connect().await;
    watcher.declare("orders", &[]).await;
    let mut client = Client::open(&url(&broker, &ca)).await;
    for _ in 0..2000 {
        client.connection.publish(client.channel, b"", b"orders", &Default::default(), &[0; 500]);
    }
    client.flush().await;
    drop(client);
    watcher.await_count("orders", 2000).await;
}

#[tokio::test]
async fn a_stop_closes_clients_with_320() {
    let (mut broker, ca) = broker_with("");
    let mut client = connect(&url(&broker, &ca)).await;
    broker.send_sigterm();
    assert_eq!(client.closed().await.code, 320);
    assert!(broker.exit_status().await.success());
}

#[tokio::test]
async fn http_is_served_over_tls() {
    let (broker, ca) = broker_with("");
    let options = ConnectorOptions { authorities: Some(ca.path("ca.pem").into()), identity: None };
    let socket = TcpStream::connect(broker.address("https://")).await.unwrap();
    let mut stream = in_time(Connector::load(&options).unwrap().connect("127.0.0.1", socket)).await.unwrap();
    stream.write_all(b"GET /health HTTP/1.0\r\n\r\n").await.unwrap();
    let mut response = String::new();
    in_time(stream.read_to_string(&mut response)).await.unwrap();
    assert!(response.contains(" 200 OK"), "{response}");
}

#[tokio::test]
async fn a_plain_client_is_turned_away_and_a_silent_one_holds_up_nobody() {
    let (broker, ca) = broker_with("handshake_timeout = 3600000");
    let _silent = TcpStream::connect(broker.address("amqps://")).await.unwrap();
    let mut plain = TcpStream::connect(broker.address("amqps://")).await.unwrap();
    plain.write_all(&PROTOCOL_HEADER).await.unwrap();
    broker.await_log("the client does not speak TLS").await;
    log_in(&url(&broker, &ca)).await.unwrap();
}

#[tokio::test]
async fn a_handshake_that_never_starts_is_ended() {
    let (broker, _ca) = broker_with("handshake_timeout = 50");
    let mut silent = TcpStream::connect(broker.address("amqps://")).await.unwrap();
    assert_eq!(in_time(silent.read(&mut [0])).await.unwrap(), 0);
    broker.await_log("did not finish its TLS handshake in 50ms").await;
}

#[test]
fn the_load_generator_speaks_tls() {
    let ca = Authority::new("root");
    let broker = start(&ca, &ca.issue("server"), &verifying(&ca.path("ca.pem")));
    let [certificate, key] = ca.issue("client");
    let mut bench = leveret();
    bench.args(["bench", "durable-1k", "--seconds", "0.3", "--warmup", "0", "--rate", "2000", "--url"]);
    bench.arg(format!("amqps://{}", broker.address("amqps://")));
    bench.args(["--ca-file", &ca.path("ca.pem"), "--cert-file", &certificate, "--key-file", &key]);
    let output = bench.output().unwrap();
    assert!(output.status.success() && output.stdout.starts_with(b"durable-1k"), "{output:?}");
}
