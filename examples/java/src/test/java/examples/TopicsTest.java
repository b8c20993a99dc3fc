package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.rabbitmq.client.BuiltinExchangeType;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A topic exchange matches patterns of dotted words, in which * is one word and # is any number. */
class TopicsTest extends Example {
    @Test
    void subscribersGetOneCopyOfWhatTheirPatternsMatch() throws Exception {
        String events = exchange("events", BuiltinExchangeType.TOPIC);
        Inbox europe = subscribe(events, "*.eu.*");
        Inbox billing = subscribe(events, "invoice.#", "#.paid");

        // The last message goes to both, so one that went astray would show up before it.
        for (String key : List.of("order.eu.placed", "invoice.us.paid", "order.eu", "order.eu.paid")) {
            channel.basicPublish(events, key, null, bytes(key));
        }

        assertEquals(List.of("order.eu.placed", "order.eu.paid"), europe.takeTexts(2));
        assertEquals(List.of("invoice.us.paid", "order.eu.paid"), billing.takeTexts(2));
    }
}
