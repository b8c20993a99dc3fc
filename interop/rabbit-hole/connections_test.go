package interop

import (
	"net/url"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"
)

func connectionName(c rabbithole.ConnectionInfo) string { return c.Name }

func channelName(c rabbithole.ChannelInfo) string { return c.Name }

// connect opens the only connection of a new user to a new vhost, and waits until the API shows it.
func connect(t *testing.T) (*amqp.Connection, rabbithole.ConnectionInfo) {
	vhost, user := newVhost(t), newUser(t)
	change(t)(api.UpdatePermissionsIn(vhost, user, everything))
	connection := try(dial(t, vhost, user)).must(t)
	list := func() []rabbithole.ConnectionInfo { return try(api.ListVhostConnections(vhost)).must(t) }
	soon(t, func() int { return len(list()) }, 1)
	return connection, list()[0]
}

func TestConnectionIsListed(t *testing.T) {
	connection, listed := connect(t)
	has(t, pick(try(api.ListConnections()).must(t), connectionName), listed.Name)
	page := try(api.PagedListConnectionsWithParameters(url.Values{"page": {"1"}, "name": {listed.Name}})).must(t)
	equal(t, pick(page.Items, connectionName), []string{listed.Name})
	brief := rabbithole.UserConnectionInfo{Name: listed.Name, Node: listed.Node, User: listed.User, Vhost: listed.Vhost}
	equal(t, try(api.ListConnectionsOfUser(listed.User)).must(t), []rabbithole.UserConnectionInfo{brief})

	shown := try(api.GetConnection(listed.Name)).must(t)
	equal(t, []any{shown.Protocol, int(shown.Port), shown.FrameMax}, []any{"AMQP 0-9-1", amqpURI.Port, connection.Config.FrameSize})
	equal(t, shown.ClientProperties["platform"], "golang")
}

func TestConsumerHoldsAMessage(t *testing.T) {
	connection, listed := connect(t)
	vhost, name := listed.Vhost, listed.Name+" (1)"
	newQueue(t, vhost, "q")
	channel := try(connection.Channel()).must(t)
	equal(t, channel.Qos(5, 0, false), nil)
	try(channel.Consume("q", "worker", false, false, false, false, nil)).must(t)
	equal(t, routed(t, vhost, "amq.default", "q"), true)

	soon(t, func() []string { return pick(try(api.ListVhostChannels(vhost)).must(t), channelName) }, []string{name})
	has(t, pick(try(api.ListChannels()).must(t), channelName), name)
	soon(t, func() []int {
		shown := try(api.GetChannel(name)).must(t)
		return []int{shown.ConsumerCount, shown.PrefetchCount, shown.UnacknowledgedMessageCount}
	}, []int{1, 5, 1})

	describe := func(c rabbithole.ConsumerInfo) string { return c.ConsumerTag + " " + c.ChannelDetails.Name }
	soon(t, func() []string { return pick(try(api.ListConsumersIn(vhost)).must(t), describe) }, []string{"worker " + name})
	has(t, pick(try(api.ListConsumers()).must(t), describe), "worker "+name)
	soon(t, func() []int {
		queue := try(api.GetQueue(vhost, "q")).must(t)
		return []int{queue.MessagesUnacknowledged, len(*queue.ConsumerDetails)}
	}, []int{1, 1})
}

func TestConnectionsAreClosed(t *testing.T) {
	named, first := connect(t)
	owned, second := connect(t)
	notices := []chan *amqp.Error{named.NotifyClose(make(chan *amqp.Error, 1)), owned.NotifyClose(make(chan *amqp.Error, 1))}
	change(t)(api.CloseConnection(first.Name))
	change(t)(api.CloseAllConnectionsOfUser(second.User))
	for _, notice := range notices {
		select {
		case reason := <-notice:
			equal(t, reason.Code, amqp.ConnectionForced)
		case <-time.After(patience):
			t.Fatal("a connection is still open")
		}
	}
}
