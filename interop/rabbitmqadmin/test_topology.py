"""Queues, exchanges and bindings, and messages through them."""

from tool import soon


def test_queues_of_each_type(admin):
    admin.run("queues declare", name="classic", arguments={"x-max-length": 3})
    admin.run("queues declare", name="quorum", type="quorum")
    admin.run("streams declare", name="stream", expiration="1D")
    admin.run("queues rebalance")
    expected = [(name, name, "true") for name in ("classic", "quorum", "stream")]
    assert admin.rows("queues list", "name", "queue_type", "durable") == expected
    [arguments] = admin.rows("queues show", "arguments", name="classic")
    assert "x-max-length: 3" in arguments
    [arguments] = admin.rows("streams show", "arguments", name="stream")
    assert 'x-max-age: "1D"' in arguments
    assert "stream" in admin.rows("streams list", "name")

    admin.run("streams delete", name="stream")
    admin.run("queues delete", name="quorum")
    assert admin.rows("queues list", "name") == ["classic"]


def test_conflicts_and_absences_fail(admin):
    admin.run("queues declare", name="q", arguments={"x-max-length": 3})
    assert "x-max-length" in admin.fail("queues declare", name="q", arguments={"x-max-length": 4})
    assert "404" in admin.fail("queues delete", name="missing")
    admin.run("queues delete", name="missing", idempotently=True)


def test_pages_and_deleting_by_pattern(admin):
    for name in ("keep", "old-1", "old-2"):
        admin.run("queues declare", name=name)
    pages = [admin.rows("queues list", "name", page=page, page_size=2) for page in (1, 2)]
    assert pages == [["keep", "old-1"], ["old-2"]]
    assert len(admin.rows("exchanges list", "name", page=1, page_size=3)) == 3
    admin.run("queues delete_multiple", name_pattern="^old-", approve=True)
    assert admin.rows("queues list", "name") == ["keep"]


def test_bindings_route_until_they_are_deleted(admin):
    admin.run("exchanges declare", name="outer", type="topic")
    admin.run("exchanges declare", name="inner", type="fanout")
    admin.run("queues declare", name="q")
    admin.bind("outer", "inner", "order.#", "exchanges bind", destination_type="exchange")
    admin.bind("inner", "q", "", arguments={"note": 1})
    assert admin.rows("exchanges list", "exchange_type", where={"name": "outer"}) == ["topic"]
    assert admin.rows("bindings list", "source", "destination", "routing_key") == [
        ("", "q", "q"),
        ("inner", "q", ""),
        ("outer", "inner", "order.#"),
    ]
    admin.publish("order.new", "routed", exchange="outer")
    assert admin.take("q") == ["routed"]

    admin.bind("outer", "inner", "order.#", "exchanges unbind", destination_type="exchange")
    admin.bind("inner", "q", "", "bindings delete", arguments={"note": 1})
    assert admin.rows("bindings list", "source") == [""]
    admin.run("exchanges delete", name="outer")
    assert "outer" not in admin.rows("exchanges list", "name")


def test_publish_get_and_purge(admin):
    admin.run("queues declare", name="q")
    admin.publish("q", "größe", properties={"message_id": "m-1"})
    admin.publish("q", "second")
    columns = ("payload", "payload_bytes", "message_count", "properties")
    first = admin.rows("get messages", *columns, queue="q", ack_mode="ack_requeue_true")
    assert first == [("größe", "7", "1", 'message_id: "m-1"')]
    soon(lambda: admin.rows("queues list", "message_count"), ["2"])
    admin.run("queues purge", name="q")
    assert admin.take("q") == []
