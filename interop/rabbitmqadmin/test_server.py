"""The broker as a whole."""

from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tool import AMQP_URL, soon


def test_overview_and_churn(admin):
    admin.run("queues declare", name="q")
    assert admin.facts("show overview")["RabbitMQ version"].startswith("4.")
    soon(lambda: int(admin.facts("show overview")["Queues and streams (total)"]) > 0, True)
    assert admin.facts("show churn")["Client connections opened"].isdigit()


def test_node(admin):
    columns = ("name", "os_pid", "memory_high_watermark", "being_drained")
    [(name, pid, memory_limit, drained)] = admin.rows("nodes list", *columns)
    assert (int(pid) > 0, int(memory_limit) > 0, drained) == (True, True, "false")
    memory = admin.facts("nodes memory_breakdown_in_bytes", node=name)
    # The categories are Erlang's, so Leveret has none to report.
    assert "Total (RSS)" in memory or memory["result"] == "not available"


def test_failed_logins_are_counted(admin, member):
    [node] = admin.rows("nodes list", "name")

    def failures():
        http = {"Protocol": "http"}
        return int(*admin.rows("auth_attempts stats", "Failed", where=http, node=node))

    before = failures()
    replace(member, password="wrong").assert_unauthorized("queues list")
    assert failures() > before


@pytest.mark.parametrize(
    "check",
    [
        "local_alarms",
        "cluster_wide_alarms",
        "node_is_quorum_critical",
        f"port_listener --port {urlsplit(AMQP_URL).port}",
        "protocol_listener --protocol amqp",
    ],
)
def test_health_check_passes(admin, check):
    assert "passed" in admin.run(f"health_check {check}")


def test_failed_health_check_says_what_is_missing(admin):
    assert "inactive port" in admin.fail("health_check port_listener", port=1)
    assert "stomp" in admin.fail("health_check protocol_listener", protocol="stomp")


def test_feature_flags(admin):
    admin.run("feature_flags enable", name="stream_queue")
    admin.run("feature_flags enable_all")
    stream = {"name": "stream_queue"}
    assert admin.rows("feature_flags list", "state", where=stream) == ["enabled"]


def test_deprecated_features_in_use_are_among_all(admin):
    used = admin.rows("deprecated_features list_used", "name")
    assert set(used) <= set(admin.rows("deprecated_features list", "name"))
