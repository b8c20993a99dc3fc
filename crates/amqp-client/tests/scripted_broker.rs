//! The client against a broker that says its lines whatever it hears.

use bytes::BytesMut;
use leveret_amqp_client::{Connection, Error, Url};
use leveret_amqp_codec::{HEARTBEAT_FRAME, Method, encode_content};
use leveret_fields::Table;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

const START: Method = Method::ConnectionStart {
    version_major: 0,
    version_minor: 9,
    server_properties: Table::EMPTY,
    mechanisms: b"AMQPLAIN PLAIN",
    locales: b"en_US",
};

fn script(lines: &[(u16, Method)]) -> BytesMut {
    let mut bytes = BytesMut::new();
    for (channel, method) in lines {
        method.encode(*channel, &mut bytes);
        if method.has_content() {
            encode_content(*channel, b"\x10\0\x02", b"in three frames", 5, &mut bytes);
        }
    }
    bytes
}

fn after_login(lines: &[(u16, Method)]) -> BytesMut {
    let tune = Method::ConnectionTune { channel_max: 2, frame_max: 4096, heartbeat: 60 };
    script(&[&[(0, START), (0, tune), (0, Method::ConnectionOpenOk)], lines].concat())
}

/// The task returns what the client sent.
async fn serve(script: BytesMut) -> (Url, JoinHandle<Vec<u8>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("amqp://user:secret@{}", listener.local_addr().unwrap()).parse().unwrap();
    let broker = tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.write_all(&script).await.unwrap();
        let mut heard = Vec::new();
        let _ = socket.read_to_end(&mut heard).await;
        heard
    });
    (url, broker)
}

#[tokio::test]
async fn deliveries_during_a_call_are_kept_for_later() {
    let deliver = Method::BasicDeliver {
        consumer_tag: b"c",
        delivery_tag: 1,
        redelivered: false,
        exchange: b"",
        routing_key: b"q",
    };
    let (url, _broker) =
        serve(after_login(&[(1, Method::ChannelOpenOk), (1, deliver), (1, Method::TxSelectOk)])).await;
    let mut connection = Connection::open(&url).await.unwrap();
    let channel = connection.open_channel().await.unwrap();

    assert_eq!(connection.call(channel, Method::TxSelect).await.unwrap().method(), Method::TxSelectOk);

    let event = connection.next_event().await.unwrap();
    assert_eq!((event.method(), event.body()), (deliver, &b"in three frames"[..]));
    assert!(event.properties().is_persistent());
}

#[tokio::test]
async fn a_closed_channel_fails_only_its_own_calls() {
    let close =
        Method::ChannelClose { reply_code: 404, reply_text: b"NOT_FOUND - q", class_id: 60, method_id: 40 };
    let (url, _broker) = serve(after_login(&[(1, close), (2, Method::TxSelectOk)])).await;
    let mut connection = Connection::open(&url).await.unwrap();

    connection.call(2, Method::TxSelect).await.unwrap();

    let error = connection.call(1, Method::TxSelect).await.unwrap_err();
    assert_eq!(error.to_string(), "the broker closed channel 1: 404 NOT_FOUND - q");
}

#[tokio::test]
async fn a_refused_login_gives_the_brokers_reason() {
    let close =
        Method::ConnectionClose { reply_code: 403, reply_text: b"ACCESS_REFUSED", class_id: 0, method_id: 0 };
    let (url, broker) = serve(script(&[(0, START), (0, close)])).await;

    let error = Connection::open(&url).await.err().unwrap();

    assert_eq!(error.to_string(), "the broker closed the connection: 403 ACCESS_REFUSED");
    assert!(broker.await.unwrap().ends_with(&script(&[(0, Method::ConnectionCloseOk)])));
}

#[tokio::test]
async fn another_protocol_is_recognised() {
    let (url, _broker) = serve("HTTP/1.1 400 Bad Request\r\n".into()).await;
    assert!(matches!(Connection::open(&url).await, Err(Error::WrongProtocol)));
}

#[tokio::test]
async fn heartbeats_are_sent_and_missed() {
    let (url, broker) = serve(after_login(&[])).await;
    let mut connection = Connection::open(&url).await.unwrap();
    tokio::time::pause();

    assert!(matches!(connection.next_event().await, Err(Error::HeartbeatMissed)));

    drop(connection);
    assert!(broker.await.unwrap().ends_with(&HEARTBEAT_FRAME));
}
