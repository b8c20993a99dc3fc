package examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** Connects before each example, and afterwards removes what the example declared. */
abstract class Example {
    private final List<String> queues = new ArrayList<>();
    private final List<String> exchanges = new ArrayList<>();

    Connection connection;
    Channel channel;

    @BeforeEach
    void connect() throws Exception {
        var factory = new ConnectionFactory();
        factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/%2F"));
        connection = factory.newConnection();
        channel = connection.createChannel();
    }

    @AfterEach
    void cleanUp() throws Exception {
        if (connection == null) {
            return;
        }
        // A failed example may have lost its channel, so this takes a new one.
        try (Connection closing = connection; Channel cleaner = closing.createChannel()) {
            for (String queue : queues) {
                cleaner.queueDelete(queue);
            }
            for (String exchange : exchanges) {
                cleaner.exchangeDelete(exchange);
            }
        }
    }

    /** Declares a queue that outlives connections and restarts, under a name that no other run uses. */
    String durableQueue(String prefix) throws IOException {
        String name = prefix + "-" + UUID.randomUUID();
        channel.queueDeclare(name, true, false, false, null);
        queues.add(name);
        return name;
    }

    /** Declares an exchange under a name that no other run uses. */
    String exchange(String prefix, BuiltinExchangeType type) throws IOException {
        String name = prefix + "-" + UUID.randomUUID();
        channel.exchangeDeclare(name, type);
        exchanges.add(name);
        return name;
    }

    /** Consumes from a new queue, which the broker names and which goes away with the connection. */
    Inbox subscribe(String exchange, String... bindingKeys) throws IOException {
        String queue = channel.queueDeclare().getQueue();
        for (String key : bindingKeys) {
            channel.queueBind(queue, exchange, key);
        }
        var inbox = new Inbox();
        channel.basicConsume(queue, true, inbox, consumerTag -> { });
        return inbox;
    }

    static byte[] bytes(String text) {
        return text.getBytes(UTF_8);
    }

    static String text(byte[] body) {
        return new String(body, UTF_8);
    }
}
