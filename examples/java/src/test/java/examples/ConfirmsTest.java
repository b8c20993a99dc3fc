package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.BuiltinExchangeType;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.Return;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** The broker confirms each message that it has dealt with, and returns a mandatory one that has no queue. */
class ConfirmsTest extends Example {
    @Test
    void confirmedMessagesAreInTheQueue() throws Exception {
        String queue = durableQueue("orders");
        channel.confirmSelect();

        for (int order = 0; order < 100; order++) {
            channel.basicPublish("", queue, MessageProperties.PERSISTENT_TEXT_PLAIN, bytes("order " + order));
        }

        assertTrue(channel.waitForConfirms());
        assertEquals(100, channel.messageCount(queue));
    }

    @Test
    void anUnroutableMessageIsReturnedBeforeItIsConfirmed() throws Exception {
        String orders = exchange("orders", BuiltinExchangeType.DIRECT);
        var returns = new LinkedBlockingQueue<Return>();
        channel.addReturnListener(returns::add);
        channel.confirmSelect();

        boolean mandatory = true;
        channel.basicPublish(orders, "nowhere", mandatory, null, bytes("lost order"));

        assertTrue(channel.waitForConfirms());
        Return returned = returns.remove();
        assertEquals(AMQP.NO_ROUTE, returned.getReplyCode());
        assertEquals("lost order", text(returned.getBody()));
    }
}
