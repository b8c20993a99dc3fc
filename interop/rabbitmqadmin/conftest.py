"""Each test gets virtual hosts and users of its own, which are removed afterwards."""

import uuid
from contextlib import ExitStack, suppress

import pika
import pytest

pytest.register_assert_rewrite("tool")

from tool import AMQP_URL, Tool


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_vhost(cleanup):
    def declare(**options):
        tool = Tool(f"admin/{uuid.uuid4().hex}")
        tool.run("vhosts declare", name=tool.vhost, **options)
        cleanup.callback(tool.run, "vhosts delete", name=tool.vhost, idempotently=True)
        return tool

    return declare


@pytest.fixture
def admin(new_vhost):
    return new_vhost()


@pytest.fixture
def member(admin, cleanup):
    """A user with the management tag, who may do anything in the test's vhost."""
    tool = Tool(admin.vhost, f"admin-{uuid.uuid4().hex}", "first secret")
    admin.run("users declare", name=tool.user, password=tool.password, tags="management")
    cleanup.callback(admin.run, "users delete", name=tool.user, idempotently=True)
    admin.run("permissions declare", username=tool.user, configure=".*", write=".*", read=".*")
    return tool


@pytest.fixture
def connect(cleanup):
    def close(connection):
        with suppress(pika.exceptions.AMQPError):
            connection.close()

    def connect_as(tool):
        parameters = pika.URLParameters(AMQP_URL)
        parameters.virtual_host = tool.vhost
        parameters.credentials = pika.PlainCredentials(tool.user, tool.password)
        connection = pika.BlockingConnection(parameters)
        cleanup.callback(close, connection)
        return connection

    return connect_as
