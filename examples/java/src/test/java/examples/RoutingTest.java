package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.rabbitmq.client.BuiltinExchangeType;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A direct exchange sends a message to the queues that are bound with its routing key. */
class RoutingTest extends Example {
    @Test
    void subscribersGetOnlyTheirSeverities() throws Exception {
        String logs = exchange("logs", BuiltinExchangeType.DIRECT);
        Inbox pager = subscribe(logs, "error");
        Inbox console = subscribe(logs, "info", "error");

        // The last message goes to both, so one that went astray would show up before it.
        channel.basicPublish(logs, "debug", null, bytes("polling"));
        channel.basicPublish(logs, "info", null, bytes("started"));
        channel.basicPublish(logs, "error", null, bytes("disk full"));

        assertEquals(List.of("disk full"), pager.takeTexts(1));
        assertEquals(List.of("started", "disk full"), console.takeTexts(2));
    }
}
