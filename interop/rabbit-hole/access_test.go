package interop

import (
	"net/http"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

func userName(u rabbithole.UserInfo) string { return u.Name }

func whoami(user, password string) (*rabbithole.WhoamiInfo, error) {
	client := *api
	client.Username, client.Password = user, password
	return client.Whoami()
}

func TestVhost(t *testing.T) {
	name := newVhost(t)
	tags := rabbithole.VhostTags{"eu", "prod"}
	change(t)(api.PutVhost(name, rabbithole.VhostSettings{Description: "Orders", Tags: tags, DefaultQueueType: "quorum", Tracing: true}))
	vhost := try(api.GetVhost(name)).must(t)
	equal(t, []any{vhost.Description, vhost.Tags, vhost.DefaultQueueType, vhost.Tracing}, []any{"Orders", tags, "quorum", true})
	has(t, pick(try(api.ListVhosts()).must(t), func(v rabbithole.VhostInfo) string { return v.Name }), name)

	change(t)(api.EnableVhostDeletionProtection(name))
	refusal := try(api.DeleteVhost(name))
	change(t)(api.DisableVhostDeletionProtection(name))
	refusal.mustFail(t, http.StatusPreconditionFailed)
	change(t)(api.DeleteVhost(name))
	try(api.GetVhost(name)).mustFail(t, http.StatusNotFound)
}

func TestPasswords(t *testing.T) {
	tags := rabbithole.UserTags{"management", "policymaker"}
	user := newUser(t, tags...)
	equal(t, try(whoami(user, password)).must(t).Tags, tags)

	hash := rabbithole.Base64EncodedSaltedPasswordHashSHA256("second")
	change(t)(api.PutUser(user, rabbithole.UserSettings{PasswordHash: hash, HashingAlgorithm: rabbithole.HashingAlgorithmSHA256, Tags: tags}))
	equal(t, try(api.GetUser(user)).must(t).PasswordHash, hash)
	equal(t, try(whoami(user, "second")).must(t).Name, user)

	change(t)(api.PutUserWithoutPassword(user, rabbithole.UserSettings{Tags: tags}))
	if _, err := whoami(user, "second"); err == nil {
		t.Fatal("the old password still works")
	}
}

func TestUsersWithoutPermissionsAreDeletedTogether(t *testing.T) {
	users := []string{newUser(t), newUser(t)}
	for _, user := range users {
		has(t, pick(try(api.ListUsers()).must(t), userName), user)
		has(t, pick(try(api.ListUsersWithoutPermissions()).must(t), userName), user)
	}
	change(t)(api.BulkDeleteUsers(users))
	for _, user := range users {
		try(api.GetUser(user)).mustFail(t, http.StatusNotFound)
	}
}

func TestPermissions(t *testing.T) {
	vhost, user := newVhost(t), newUser(t)
	change(t)(api.UpdatePermissionsIn(vhost, user, rabbithole.Permissions{Configure: "^a", Write: "^b", Read: ""}))
	granted := rabbithole.PermissionInfo{User: user, Vhost: vhost, Configure: "^a", Write: "^b"}
	equal(t, try(api.GetPermissionsIn(vhost, user)).must(t), granted)
	equal(t, try(api.ListPermissionsOf(user)).must(t), []rabbithole.PermissionInfo{granted})
	has(t, try(api.ListPermissions()).must(t), granted)
	try(dial(t, vhost, user)).must(t)

	change(t)(api.ClearPermissionsIn(vhost, user))
	if _, err := dial(t, vhost, user); err == nil {
		t.Fatal("the user still gets in")
	}
}

func TestTopicPermissions(t *testing.T) {
	vhost, user := newVhost(t), newUser(t)
	for _, exchange := range []string{"amq.topic", "other"} {
		change(t)(api.UpdateTopicPermissionsIn(vhost, user, rabbithole.TopicPermissions{Exchange: exchange, Write: "^a", Read: "^b"}))
	}
	equal(t, len(try(api.GetTopicPermissionsIn(vhost, user)).must(t)), 2)

	change(t)(api.DeleteTopicPermissionsIn(vhost, user, "other"))
	left := rabbithole.TopicPermissionInfo{User: user, Vhost: vhost, Exchange: "amq.topic", Write: "^a", Read: "^b"}
	equal(t, try(api.ListTopicPermissionsOf(user)).must(t), []rabbithole.TopicPermissionInfo{left})
	has(t, try(api.ListTopicPermissions()).must(t), left)

	change(t)(api.ClearTopicPermissionsIn(vhost, user))
	equal(t, len(try(api.ListTopicPermissionsOf(user)).must(t)), 0)
}

func TestVhostLimits(t *testing.T) {
	vhost := newVhost(t)
	limits := rabbithole.VhostLimitsInfo{Vhost: vhost, Value: rabbithole.VhostLimitsValues{"max-connections": 3, "max-queues": 4}}
	change(t)(api.PutVhostLimits(vhost, limits.Value))
	has(t, try(api.GetAllVhostLimits()).must(t), limits)

	change(t)(api.DeleteVhostLimits(vhost, rabbithole.VhostLimits{"max-queues"}))
	delete(limits.Value, "max-queues")
	equal(t, try(api.GetVhostLimits(vhost)).must(t), []rabbithole.VhostLimitsInfo{limits})
}

func TestUserLimits(t *testing.T) {
	vhost, user := newVhost(t), newUser(t)
	change(t)(api.UpdatePermissionsIn(vhost, user, everything))
	limits := rabbithole.UserLimitsInfo{User: user, Value: rabbithole.UserLimitsValues{"max-connections": 0}}
	change(t)(api.PutUserLimits(user, limits.Value))
	equal(t, try(api.GetUserLimits(user)).must(t), []rabbithole.UserLimitsInfo{limits})
	has(t, try(api.GetAllUserLimits()).must(t), limits)
	if _, err := dial(t, vhost, user); err == nil {
		t.Fatal("the limit is not enforced")
	}

	change(t)(api.DeleteUserLimits(user, rabbithole.UserLimits{"max-connections"}))
	try(dial(t, vhost, user)).must(t)
}
