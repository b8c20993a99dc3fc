module leveret/interop/rabbit-hole

go 1.25

require (
	github.com/michaelklishin/rabbit-hole/v3 v3.5.0
	github.com/rabbitmq/amqp091-go v1.17.0
)
