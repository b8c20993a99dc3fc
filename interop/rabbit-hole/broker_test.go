// Package interop drives the broker at HTTP_URL and AMQP_URL with rabbit-hole.
package interop

import (
	"crypto/rand"
	"errors"
	"log"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	patience = 30 * time.Second
	password = "first secret"
)

var (
	api        *rabbithole.Client
	amqpURI    amqp.URI
	everything = rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}
)

type table = map[string]any

func TestMain(m *testing.M) {
	address, err := url.Parse(os.Getenv("HTTP_URL"))
	if err != nil || address.User == nil || os.Getenv("AMQP_URL") == "" {
		log.Fatal("HTTP_URL, with an administrator's name and password, and AMQP_URL must be set")
	}
	if amqpURI, err = amqp.ParseURI(os.Getenv("AMQP_URL")); err != nil {
		log.Fatal(err)
	}
	secret, _ := address.User.Password()
	api, err = rabbithole.NewClient(address.Scheme+"://"+address.Host, address.User.Username(), secret)
	if err != nil {
		log.Fatal(err)
	}
	api.SetTimeout(patience)
	m.Run()
}

// result holds what a call returned, since Go cannot pass both that and t to one function.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(t *testing.T) T {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	return r.value
}

func (r result[T]) mustFail(t *testing.T, status int) {
	t.Helper()
	var answer rabbithole.ErrorResponse
	if !errors.As(r.err, &answer) || answer.StatusCode != status || answer.Reason == "" {
		t.Fatalf("got %v, want status %d with a reason", r.err, status)
	}
}

// change also checks the status, because rabbit-hole takes a 404 to a DELETE for success.
func change(t *testing.T) func(*http.Response, error) *http.Response {
	return func(response *http.Response, err error) *http.Response {
		t.Helper()
		try(response, err).must(t).Body.Close()
		if response.StatusCode >= 300 {
			t.Fatalf("%s %s: %s", response.Request.Method, response.Request.URL, response.Status)
		}
		return response
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

// soon waits for statistics, which lag on RabbitMQ.
func soon[T any](t *testing.T, read func() T, want T) {
	t.Helper()
	got := read()
	for deadline := time.Now().Add(patience); !reflect.DeepEqual(got, want) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
		got = read()
	}
	equal(t, got, want)
}

func has[T any](t *testing.T, items []T, want T) {
	t.Helper()
	if !slices.ContainsFunc(items, func(item T) bool { return reflect.DeepEqual(item, want) }) {
		t.Fatalf("%+v is not among %+v", want, items)
	}
}

// pick gives one field of each item, sorted.
func pick[T any](items []T, field func(T) string) []string {
	picked := []string{}
	for _, item := range items {
		picked = append(picked, field(item))
	}
	slices.Sort(picked)
	return picked
}

func newVhost(t *testing.T) string {
	name := "hole/" + rand.Text()
	change(t)(api.PutVhost(name, rabbithole.VhostSettings{}))
	t.Cleanup(func() { try(api.DeleteVhost(name)).must(t).Body.Close() })
	return name
}

func newUser(t *testing.T, tags ...string) string {
	name := "hole-" + rand.Text()
	change(t)(api.PutUser(name, rabbithole.UserSettings{Password: password, Tags: tags}))
	t.Cleanup(func() { try(api.DeleteUser(name)).must(t).Body.Close() })
	return name
}

func newQueue(t *testing.T, vhost, name string) {
	change(t)(api.DeclareQueue(vhost, name, rabbithole.QueueSettings{Durable: true}))
}

func dial(t *testing.T, vhost, user string) (*amqp.Connection, error) {
	uri := amqpURI
	uri.Vhost, uri.Username, uri.Password = vhost, user, password
	connection, err := amqp.Dial(uri.String())
	if err == nil {
		t.Cleanup(func() { connection.Close() })
	}
	return connection, err
}

func routed(t *testing.T, vhost, exchange, key string) bool {
	t.Helper()
	message := rabbithole.PublishOptions{RoutingKey: key, Payload: "hello", PayloadEncoding: "string", Properties: table{"delivery_mode": 2}}
	return try(api.PublishToExchange(vhost, exchange, message)).must(t).Routed
}
