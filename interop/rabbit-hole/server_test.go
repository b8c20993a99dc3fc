package interop

import (
	"strconv"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

func TestOverviewAndNodes(t *testing.T) {
	overview := try(api.Overview()).must(t)
	has(t, pick(overview.ExchangeTypes, func(e rabbithole.ExchangeType) string { return e.Name }), "topic")
	has(t, try(api.EnabledProtocols()).must(t), "amqp")
	equal(t, try(api.ProtocolPorts()).must(t)["amqp"], rabbithole.Port(amqpURI.Port))

	has(t, pick(try(api.ListNodes()).must(t), func(n rabbithole.NodeInfo) string { return n.Name }), overview.Node)
	node := try(api.GetNode(overview.Node)).must(t)
	pid := try(strconv.Atoi(string(node.OsPid))).must(t)
	if !node.IsRunning || pid <= 0 || node.MemUsed <= 0 || node.DiskFree <= 0 || node.FdTotal <= 0 {
		t.Fatalf("a node without its figures: %+v", node)
	}
	change(t)(api.RebalanceQueues())
}

func TestClusterName(t *testing.T) {
	original := *try(api.GetClusterName()).must(t)
	t.Cleanup(func() { change(t)(api.SetClusterName(original)) })
	change(t)(api.SetClusterName(rabbithole.ClusterName{Name: "warren"}))
	equal(t, try(api.GetClusterName()).must(t).Name, "warren")
}

func TestHealthChecks(t *testing.T) {
	equal(t, try(api.HealthCheckAlarms()).must(t).Status, "ok")
	equal(t, try(api.HealthCheckLocalAlarms()).must(t).Status, "ok")
	equal(t, try(api.HealthCheckVirtualHosts()).must(t).Status, "ok")
	equal(t, try(api.HealthCheckNodeIsQuorumCritical()).must(t).Status, "ok")
	equal(t, try(api.HealthCheckCertificateExpiration(1, rabbithole.DAYS)).must(t).Status, "ok")
	equal(t, try(api.HealthCheckProtocolListener(rabbithole.AMQP091)).must(t).Status, "ok")
	equal(t, try(api.HealthCheckPortListener(uint(amqpURI.Port))).must(t).Status, "ok")

	failed := try(api.HealthCheckPortListener(1)).must(t)
	equal(t, failed.Missing, 1)
	has(t, failed.Ports, uint(amqpURI.Port))
}

func TestFeatureFlags(t *testing.T) {
	change(t)(api.EnableFeatureFlag("stream_queue"))
	flags := try(api.ListFeatureFlags()).must(t)
	states := pick(flags, func(f rabbithole.FeatureFlag) string { return f.Name + " " + string(f.State) })
	has(t, states, "stream_queue enabled")

	deprecated := try(api.ListDeprecatedFeatures()).must(t)
	for _, used := range try(api.ListDeprecatedFeaturesUsed()).must(t) {
		has(t, deprecated, used)
	}
}
