"""Policies, parameters and definitions."""

import json

import pytest

from tool import soon


@pytest.mark.parametrize(
    ("kind", "column"), [("policies", "policy"), ("operator_policies", "operator_policy")]
)
def test_policy_is_edited_key_by_key(admin, kind, column):
    admin.run("queues declare", name="q")
    policy = {"pattern": "^q", "apply_to": "queues", "priority": 2}
    admin.run(f"{kind} declare", name="p", definition={"max-length": 1}, **policy)
    soon(lambda: admin.rows("queues list", column), ["p"])
    assert admin.rows(f"{kind} list_matching_object", "name", name="q", type="queues") == ["p"]

    admin.run(f"{kind} patch", name="p", definition={"message-ttl": 5000})
    admin.run(f"{kind} update_definition", name="p", definition_key="max-length", new_value=7)
    admin.run(f"{kind} delete_definition_keys", name="p", definition_keys="message-ttl")
    listed = admin.rows(f"{kind} list", "priority", "definition", where={"vhost": admin.vhost})
    assert listed == [("2", "max-length: 7")]

    admin.run(f"{kind} delete", name="p")
    assert admin.rows(f"{kind} list_in", "name") == []


def test_blanket_policy_and_its_override(admin):
    admin.run("queues declare", name="q")
    admin.run(
        "policies declare_blanket", name="all", apply_to="queues", definition={"max-length": 9}
    )
    soon(lambda: admin.rows("queues list", "policy"), ["all"])
    override = {"override_name": "for-now", "definition": {"max-length": 1}}
    admin.run("policies declare_override", name="all", **override)
    soon(lambda: admin.rows("queues list", "policy"), ["for-now"])


def test_parameters(admin):
    limits = {"component": "vhost-limits"}
    admin.run("parameters set", name="limits", value={"max-queues": 7}, **limits)
    assert admin.rows("parameters list_in", "value", **limits) == ["max-queues: 7"]
    assert admin.rows("parameters list_all", "name", where={"vhost": admin.vhost}) == ["limits"]
    admin.run("parameters clear", name="limits", **limits)
    assert admin.rows("parameters list_in", "value", **limits) == []


def test_global_parameters(admin):
    mine = {"name": admin.vhost}
    admin.run("global_parameters set", value={"region": "eu"}, **mine)
    listed = admin.rows("global_parameters list", "value", where=mine)
    admin.run("global_parameters clear", **mine)
    assert listed == ['{"region":"eu"}']
    assert admin.rows("global_parameters list", "value", where=mine) == []


@pytest.fixture
def shop(admin):
    admin.run("queues declare", name="q")
    admin.bind("amq.topic", "q", "order.*")
    policy = {"pattern": "^q$", "apply_to": "queues", "definition": {"max-length": 1}}
    admin.run("policies declare", name="short", **policy)
    return admin


def assert_is_shop(tool):
    soon(lambda: tool.rows("queues list", "name", "policy"), [("q", "short")])
    for payload in ("old", "new"):
        tool.publish("order.paid", payload, exchange="amq.topic")
    assert tool.take("q") == ["new"]


def test_vhost_is_copied_through_its_definitions(shop, new_vhost, tmp_path):
    file, copy = str(tmp_path / "shop.json"), new_vhost()
    # A transformation makes the tool parse the export, where otherwise it only saves it.
    shop.run("definitions export_from_vhost", file=file, transformations="no_op")
    copy.run("definitions import_into_vhost", file=file)
    assert_is_shop(copy)


def test_deleted_vhost_returns_from_the_brokers_definitions(shop, tmp_path):
    exported = json.loads(shop.run("definitions export", transformations="exclude_users"))
    assert exported["users"] == []
    whole = json.loads(shop.run("definitions export"))
    mine = {
        section: [entry for entry in entries if entry.get("vhost", entry.get("name")) == shop.vhost]
        for section, entries in whole.items()
        if isinstance(entries, list)
    }
    file = tmp_path / "shop.json"
    file.write_text(json.dumps(mine))
    shop.run("vhosts delete", name=shop.vhost)
    shop.run("definitions import", file=str(file))
    assert_is_shop(shop)
