package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.junit.jupiter.api.Test;

/** One producer, one queue, one consumer. */
class SimpleQueueTest extends Example {
    @Test
    void messagesArriveInOrder() throws Exception {
        String queue = durableQueue("hello");

        // The default exchange, "", routes to the queue that the routing key names.
        channel.basicPublish("", queue, null, bytes("Hello"));
        channel.basicPublish("", queue, null, bytes("World"));

        var inbox = new Inbox();
        channel.basicConsume(queue, true, inbox, consumerTag -> { });
        assertEquals(List.of("Hello", "World"), inbox.takeTexts(2));
    }
}
