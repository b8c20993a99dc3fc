package interop

import (
	"net/http"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

func shortQueues(vhost string) rabbithole.Policy {
	definition := rabbithole.PolicyDefinition{"max-length": 5.0}
	return rabbithole.Policy{Vhost: vhost, Name: "short", Pattern: "^q", ApplyTo: "queues", Priority: 2, Definition: definition}
}

func TestPolicy(t *testing.T) {
	vhost := newVhost(t)
	newQueue(t, vhost, "q")
	policy := shortQueues(vhost)
	change(t)(api.PutPolicy(vhost, policy.Name, policy))
	equal(t, *try(api.GetPolicy(vhost, policy.Name)).must(t), policy)
	has(t, try(api.ListPolicies()).must(t), policy)
	soon(t, func() string { return try(api.GetQueue(vhost, "q")).must(t).Policy }, policy.Name)

	policy.Definition = rabbithole.PolicyDefinition{"max-length": "many"}
	try(api.PutPolicy(vhost, policy.Name, policy)).mustFail(t, http.StatusBadRequest)
	change(t)(api.DeletePolicy(vhost, policy.Name))
	equal(t, len(try(api.ListPoliciesIn(vhost)).must(t)), 0)
}

func TestOperatorPolicy(t *testing.T) {
	vhost := newVhost(t)
	policy := rabbithole.OperatorPolicy(shortQueues(vhost))
	change(t)(api.PutOperatorPolicy(vhost, policy.Name, policy))
	equal(t, *try(api.GetOperatorPolicy(vhost, policy.Name)).must(t), policy)
	has(t, try(api.ListOperatorPolicies()).must(t), policy)

	change(t)(api.DeleteOperatorPolicy(vhost, policy.Name))
	equal(t, len(try(api.ListOperatorPoliciesIn(vhost)).must(t)), 0)
}

func TestRuntimeParameter(t *testing.T) {
	vhost := newVhost(t)
	const component, name = "vhost-limits", "limits"
	parameter := rabbithole.RuntimeParameter{Component: component, Vhost: vhost, Name: name, Value: table{"max-queues": 7.0}}
	change(t)(api.PutRuntimeParameter(component, vhost, name, parameter.Value))
	equal(t, *try(api.GetRuntimeParameter(component, vhost, name)).must(t), parameter)
	has(t, try(api.ListRuntimeParameters()).must(t), parameter)
	has(t, try(api.ListRuntimeParametersFor(component)).must(t), parameter)

	change(t)(api.DeleteRuntimeParameter(component, vhost, name))
	equal(t, len(try(api.ListRuntimeParametersIn(component, vhost)).must(t)), 0)
}

func TestGlobalParameter(t *testing.T) {
	parameter := rabbithole.GlobalRuntimeParameter{Name: t.Name(), Value: table{"zones": []any{"a", "b"}}}
	change(t)(api.PutGlobalParameter(parameter.Name, parameter.Value))
	equal(t, *try(api.GetGlobalParameter(parameter.Name)).must(t), parameter)
	has(t, try(api.ListGlobalParameters()).must(t), parameter)

	change(t)(api.DeleteGlobalParameter(parameter.Name))
	try(api.GetGlobalParameter(parameter.Name)).mustFail(t, http.StatusNotFound)
}

func TestDefinitionsOfAVhostAreCopied(t *testing.T) {
	original, copied := newVhost(t), newVhost(t)
	newQueue(t, original, "q")
	change(t)(api.DeclareExchange(original, "x", rabbithole.ExchangeSettings{Type: "fanout", Durable: true}))
	change(t)(api.DeclareBinding(original, rabbithole.BindingInfo{Source: "x", Destination: "q", DestinationType: "queue"}))
	change(t)(api.PutPolicy(original, "short", shortQueues(original)))

	change(t)(api.UploadVhostDefinitions(try(api.ListVhostDefinitions(original)).must(t), copied))
	equal(t, routed(t, copied, "x", ""), true)
	equal(t, try(api.ListPoliciesIn(copied)).must(t), []rabbithole.Policy{shortQueues(copied)})
}

func TestUploadedDefinitionsAreExported(t *testing.T) {
	vhost := newVhost(t)
	queue := rabbithole.QueueInfo{Vhost: vhost, Name: "q", Durable: true, Arguments: table{"x-queue-type": "classic"}}
	change(t)(api.UploadDefinitions(&rabbithole.ExportedDefinitions{
		Queues:    &[]rabbithole.QueueInfo{queue},
		Exchanges: &[]rabbithole.ExchangeInfo{},
		Bindings:  &[]rabbithole.BindingInfo{},
		Policies:  &[]rabbithole.PolicyDefinition{},
	}))
	exported := try(api.ListDefinitions()).must(t)
	has(t, pick(*exported.Queues, func(q rabbithole.QueueInfo) string { return q.Vhost + " " + q.Name }), vhost+" q")
	has(t, pick(*exported.Users, userName), api.Username)
}
