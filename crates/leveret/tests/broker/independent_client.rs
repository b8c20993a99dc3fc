//! Scenarios through `lapin`, which shares no code with the broker and so cannot share its misreadings.

use futures_util::StreamExt;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, DecimalValue, FieldTable};
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, Consumer};

use crate::harness::{Broker, in_time, numbered};

async fn connect(broker: &Broker) -> (Connection, Channel) {
    let url = format!("{}?frame_max=4096", broker.url());
    let connection = in_time(Connection::connect(&url, ConnectionProperties::default())).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    channel.confirm_select(Default::default()).await.unwrap();
    (connection, channel)
}

async fn declare(channel: &Channel, queue: &str) {
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(queue.into(), durable, FieldTable::default()).await.unwrap();
}

async fn publish(channel: &Channel, key: &str, body: &[u8], properties: BasicProperties) -> Confirmation {
    let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
    let confirm = channel.basic_publish("".into(), key.into(), mandatory, body, properties).await.unwrap();
    in_time(confirm).await.unwrap()
}

async fn consume(channel: &Channel, queue: &str) -> Consumer {
    let no_ack = BasicConsumeOptions { no_ack: true, ..Default::default() };
    channel.basic_consume(queue.into(), "".into(), no_ack, FieldTable::default()).await.unwrap()
}

async fn receive(consumer: &mut Consumer) -> Delivery {
    in_time(consumer.next()).await.unwrap().unwrap()
}

fn every_property() -> BasicProperties {
    let values = [
        AMQPValue::Boolean(true),
        AMQPValue::ShortShortInt(-1),
        AMQPValue::ShortShortUInt(2),
        AMQPValue::ShortInt(-3),
        AMQPValue::ShortUInt(4),
        AMQPValue::LongInt(-5),
        AMQPValue::LongUInt(6),
        AMQPValue::LongLongInt(-7),
        AMQPValue::Float(0.5),
        AMQPValue::Double(0.25),
        AMQPValue::DecimalValue(DecimalValue { scale: 2, value: 314 }),
        AMQPValue::LongString("text".into()),
        AMQPValue::ByteArray(vec![0, 255].into()),
        AMQPValue::Timestamp(8),
        AMQPValue::FieldTable(FieldTable::default()),
        AMQPValue::Void,
    ];
    let mut headers = FieldTable::default();
    headers.insert("all".into(), AMQPValue::FieldArray(values.to_vec().into()));
    BasicProperties::default()
        .with_content_type("text/plain".into())
        .with_content_encoding("identity".into())
        .with_headers(headers)
        .with_delivery_mode(2)
        .with_priority(3)
        .with_correlation_id("correlation".into())
        .with_reply_to("replies".into())
        .with_expiration("3600000".into())
        .with_message_id("id".into())
        .with_timestamp(9)
        .with_type("type".into())
        .with_user_id("guest".into())
        .with_app_id("app".into())
        .with_cluster_id("cluster".into())
}

#[tokio::test(flavor = "multi_thread")]
async fn every_property_and_field_type_survives_a_crash() {
    let (mut broker, body) = (Broker::start(), numbered(1, 100_000));
    let (_connection, channel) = connect(&broker).await;
    declare(&channel, "orders").await;
    assert!(publish(&channel, "orders", &body, every_property()).await.is_ack());

    broker.kill_and_restart();

    let (_connection, channel) = connect(&broker).await;
    let delivery = receive(&mut consume(&channel, "orders").await).await;
    assert_eq!(delivery.properties, every_property());
    assert!(delivery.data == body);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_answered_by_direct_reply_to() {
    const REPLY_TO: &str = "amq.rabbitmq.reply-to";
    let broker = Broker::start();
    let ((_server, serving), (_client, asking)) = (connect(&broker).await, connect(&broker).await);
    declare(&serving, "requests").await;
    let (mut requests, mut replies) = (consume(&serving, "requests").await, consume(&asking, REPLY_TO).await);

    publish(&asking, "requests", b"ping", BasicProperties::default().with_reply_to(REPLY_TO.into())).await;
    let address = receive(&mut requests).await.properties.reply_to().clone().unwrap();
    publish(&serving, address.as_str(), b"pong", BasicProperties::default()).await;
    assert_eq!(receive(&mut replies).await.data, b"pong");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unroutable_message_comes_back_with_its_confirm() {
    let broker = Broker::start();
    let (connection, channel) = connect(&broker).await;
    let returned =
        publish(&channel, "nowhere", b"lost", BasicProperties::default()).await.take_message().unwrap();
    assert_eq!((returned.reply_code, &returned.data[..]), (312, &b"lost"[..]));
    connection.close(200, "done".into()).await.unwrap();
}
