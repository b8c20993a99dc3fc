package interop

import (
	"net/http"
	"net/url"
	"path"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

func queueName(q rabbithole.QueueInfo) string { return q.Name }

func ends(b rabbithole.BindingInfo) string { return b.Source + ">" + b.Destination }

func TestQueueReadsBackAsDeclared(t *testing.T) {
	vhost := newVhost(t)
	arguments := table{"x-queue-type": "quorum", "x-message-ttl": 60000.0, "x-single-active-consumer": true}
	change(t)(api.DeclareQueue(vhost, "a b/c", rabbithole.QueueSettings{Type: "quorum", Durable: true, Arguments: arguments}))
	queue := try(api.GetQueue(vhost, "a b/c")).must(t)
	equal(t, []any{queue.Vhost, queue.Type, queue.Durable, queue.Arguments}, []any{vhost, "quorum", true, arguments})
	has(t, pick(try(api.ListQueues()).must(t), queueName), "a b/c")
	try(api.DeclareQueue(vhost, "a b/c", rabbithole.QueueSettings{Durable: true})).mustFail(t, http.StatusBadRequest)

	change(t)(api.DeleteQueue(vhost, "a b/c"))
	try(api.GetQueue(vhost, "a b/c")).mustFail(t, http.StatusNotFound)
}

func TestPurgeMakesAQueueDeletable(t *testing.T) {
	vhost := newVhost(t)
	newQueue(t, vhost, "q")
	equal(t, routed(t, vhost, "amq.default", "q"), true)
	soon(t, func() int { return try(api.GetQueue(vhost, "q")).must(t).MessagesReady }, 1)
	onlyIdle := rabbithole.QueueDeleteOptions{IfEmpty: true, IfUnused: true}
	try(api.DeleteQueue(vhost, "q", onlyIdle)).mustFail(t, http.StatusBadRequest)

	change(t)(api.PurgeQueue(vhost, "q"))
	change(t)(api.DeleteQueue(vhost, "q", onlyIdle))
	equal(t, len(try(api.ListQueuesIn(vhost)).must(t)), 0)
}

func TestPagesOfQueues(t *testing.T) {
	vhost := newVhost(t)
	for _, name := range []string{"job-1", "job-2", "job-3", "mail"} {
		newQueue(t, vhost, name)
	}
	query := url.Values{"page": {"2"}, "page_size": {"2"}, "name": {"^job"}, "use_regex": {"true"}}
	page := try(api.PagedListQueuesWithParametersIn(vhost, query)).must(t)
	equal(t, []int{page.Page, page.PageCount, page.FilteredCount, page.TotalCount}, []int{2, 2, 3, 4})
	equal(t, pick(page.Items, queueName), []string{"job-3"})
}

func TestExchange(t *testing.T) {
	vhost := newVhost(t)
	arguments := table{"alternate-exchange": "amq.fanout"}
	change(t)(api.DeclareExchange(vhost, "x", rabbithole.ExchangeSettings{Type: "topic", Durable: true, Arguments: arguments}))
	exchange := try(api.GetExchange(vhost, "x")).must(t)
	equal(t, []any{exchange.Type, exchange.Durable, exchange.Arguments}, []any{"topic", true, arguments})
	fullName := func(e rabbithole.ExchangeInfo) string { return e.Vhost + " " + e.Name }
	has(t, pick(try(api.ListExchanges()).must(t), fullName), vhost+" x")
	has(t, pick(try(api.ListExchangesIn(vhost)).must(t), fullName), vhost+" x")

	change(t)(api.DeleteExchange(vhost, "x"))
	try(api.GetExchange(vhost, "x")).mustFail(t, http.StatusNotFound)
}

func TestBindingIsDeletedByTheKeyInItsLocation(t *testing.T) {
	vhost := newVhost(t)
	newQueue(t, vhost, "q")
	outer := rabbithole.BindingInfo{Source: "amq.topic", Destination: "amq.fanout", DestinationType: "exchange", RoutingKey: "order.#"}
	inner := rabbithole.BindingInfo{Source: "amq.fanout", Destination: "q", DestinationType: "queue", Arguments: table{"note": "n"}}
	for _, binding := range []*rabbithole.BindingInfo{&outer, &inner} {
		location := change(t)(api.DeclareBinding(vhost, *binding)).Header.Get("Location")
		binding.PropertiesKey = try(url.PathUnescape(path.Base(location))).must(t)
		binding.Vhost = vhost
	}
	equal(t, routed(t, vhost, "amq.topic", "order.new"), true)

	has(t, try(api.ListBindings()).must(t), inner)
	equal(t, try(api.ListQueueBindingsBetween(vhost, "amq.fanout", "q")).must(t), []rabbithole.BindingInfo{inner})
	equal(t, pick(try(api.ListQueueBindings(vhost, "q")).must(t), ends), []string{">q", ends(inner)})
	equal(t, pick(try(api.ListExchangeBindingsWithSource(vhost, "amq.topic")).must(t), ends), []string{ends(outer)})
	equal(t, pick(try(api.ListExchangeBindingsWithDestination(vhost, "amq.fanout")).must(t), ends), []string{ends(outer)})
	equal(t, pick(try(api.ListExchangeBindingsBetween(vhost, "amq.topic", "amq.fanout")).must(t), ends), []string{ends(outer)})

	change(t)(api.DeleteBinding(vhost, outer))
	change(t)(api.DeleteBinding(vhost, inner))
	equal(t, pick(try(api.ListBindingsIn(vhost)).must(t), ends), []string{">q"})
	equal(t, routed(t, vhost, "amq.topic", "order.new"), false)
}
