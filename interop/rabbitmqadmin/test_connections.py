"""Connections, channels and consumers of a real client."""

import pytest
from pika.exceptions import ConnectionClosedByBroker

from tool import PATIENCE_SECONDS, soon


def name_of_connection(admin, member):
    def names():
        return admin.rows("connections list", "name", where={"username": member.user})

    soon(lambda: len(names()), 1)
    return names()[0]


def assert_closed_by_broker(connection):
    with pytest.raises(ConnectionClosedByBroker) as closed:
        connection.sleep(PATIENCE_SECONDS)
    assert closed.value.reply_code == 320


def test_consumer_is_listed_with_its_channel_and_connection(admin, member, connect):
    admin.run("queues declare", name="q")
    channel = connect(member).channel()
    channel.confirm_delivery()
    channel.basic_qos(prefetch_count=5)
    channel.basic_consume("q", print, consumer_tag=member.user)

    name = name_of_connection(admin, member)
    assert admin.rows("connections list_of_user", "name", username=member.user) == [name]
    columns = ("name", "consumer_count", "has_publisher_confirms_enabled")
    here = {"vhost": admin.vhost}
    soon(lambda: admin.rows("channels list", *columns, where=here), [(f"{name} (1)", "1", "true")])
    mine = {"consumer_tag": member.user}
    columns = ("manual_ack", "prefetch_count")
    soon(lambda: admin.rows("list consumers", *columns, where=mine), [("true", "5")])


def test_close_by_name(admin, member, connect):
    connection = connect(member)
    admin.run("connections close", name=name_of_connection(admin, member))
    assert_closed_by_broker(connection)


def test_close_by_user(admin, member, connect):
    connection = connect(member)
    name_of_connection(admin, member)
    admin.run("connections close_of_user", username=member.user)
    assert_closed_by_broker(connection)
