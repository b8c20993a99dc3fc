"""Virtual hosts, users, permissions and limits."""

from dataclasses import replace


def test_vhost_with_metadata(new_vhost):
    admin = new_vhost(description="Orders", default_queue_type="quorum")
    mine = {"name": admin.vhost}
    listed = admin.rows("vhosts list", "description", "default_queue_type", where=mine)
    assert listed == [("Orders", "quorum")]
    admin.run("vhosts delete_multiple", name_pattern=f"^{admin.vhost}$", approve=True)
    assert admin.vhost not in admin.rows("vhosts list", "name")


def test_deletion_protection(admin):
    admin.run("vhosts enable_deletion_protection", name=admin.vhost)
    refusal = admin.fail("vhosts delete", name=admin.vhost)
    protected = admin.rows("vhosts list", "protected_from_deletion", where={"name": admin.vhost})
    admin.run("vhosts disable_deletion_protection", name=admin.vhost)
    assert "protected" in refusal
    assert protected == ["true"]


def test_user_with_a_hash_made_by_the_tool(admin, member):
    hashed = admin.facts("passwords salt_and_hash second")["password hash"]
    admin.run("users declare", name=member.user, password_hash=hashed, tags="monitoring")
    listed = admin.rows("users list", "tags", "password_hash", where={"name": member.user})
    assert listed == [("monitoring", hashed)]
    member.assert_unauthorized("nodes list")
    assert replace(member, password="second").rows("nodes list", "name")

    admin.run("users delete", name=member.user)
    assert member.user not in admin.rows("users list", "name")


def test_permissions_are_enforced(admin, member):
    admin.run("permissions declare", username=member.user, configure="^mine", write="", read=".*")
    theirs = {"user": member.user}
    listed = admin.rows("permissions list", "vhost", "configure", "write", "read", where=theirs)
    assert listed == [(admin.vhost, "^mine", "", ".*")]
    member.run("queues declare", name="mine")
    assert "refused" in member.fail("queues declare", name="other")
    member.assert_unauthorized("users list")

    admin.run("permissions delete", username=member.user)
    assert admin.rows("users permissions", "vhost", where=theirs) == []
    member.assert_unauthorized("queues declare", name="mine")


def test_vhost_limits(admin):
    admin.run("vhost_limits declare", name="max-queues", value=1)
    assert admin.rows("vhost_limits list", "vhost", "limits") == [(admin.vhost, "max-queues: 1")]
    admin.run("queues declare", name="first")
    assert "limit" in admin.fail("queues declare", name="second")
    admin.run("vhost_limits delete", name="max-queues")
    admin.run("queues declare", name="second")


def test_user_limits(admin, member):
    admin.run("user_limits declare", username=member.user, name="max-channels", value=4)
    assert admin.rows("users limits", "limits", username=member.user) == ["max-channels: 4"]
    assert member.user in admin.rows("user_limits list", "username")
    admin.run("user_limits delete", username=member.user, name="max-channels")
    assert admin.rows("user_limits list", "limits", username=member.user) == []
