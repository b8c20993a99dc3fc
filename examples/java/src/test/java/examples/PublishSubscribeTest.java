package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.rabbitmq.client.BuiltinExchangeType;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A fanout exchange gives every subscriber its own copy. */
class PublishSubscribeTest extends Example {
    @Test
    void everySubscriberGetsEveryMessage() throws Exception {
        String news = exchange("news", BuiltinExchangeType.FANOUT);
        Inbox screen = subscribe(news, "");
        Inbox archive = subscribe(news, "");

        channel.basicPublish(news, "", null, bytes("first"));
        channel.basicPublish(news, "", null, bytes("second"));

        assertEquals(List.of("first", "second"), screen.takeTexts(2));
        assertEquals(List.of("first", "second"), archive.takeTexts(2));
    }
}
