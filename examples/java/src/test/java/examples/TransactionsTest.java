package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.GetResponse;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** On a transactional channel, publishes and acknowledgements take effect at the commit, or not at all. */
class TransactionsTest extends Example {
    @Test
    void onlyCommittedMessagesArrive() throws Exception {
        String queue = durableQueue("ledger");
        channel.txSelect();

        publish(queue, "mistake");
        channel.txRollback();

        publish(queue, "debit");
        publish(queue, "credit");
        assertNull(channel.basicGet(queue, true));
        channel.txCommit();

        assertEquals("debit", text(channel.basicGet(queue, true).getBody()));
        assertEquals("credit", text(channel.basicGet(queue, true).getBody()));
        assertNull(channel.basicGet(queue, true));
    }

    @Test
    void aMessageMovesBetweenQueuesInOneCommit() throws Exception {
        String pending = durableQueue("pending");
        String done = durableQueue("done");
        channel.txSelect();
        publish(pending, "payment");
        channel.txCommit();

        GetResponse payment = channel.basicGet(pending, false);
        channel.basicAck(payment.getEnvelope().getDeliveryTag(), false);
        publish(done, text(payment.getBody()));
        channel.txCommit();

        // Closing the channel would put the message back, had the acknowledgement not been committed.
        channel.close();
        Channel observer = connection.createChannel();
        assertNull(observer.basicGet(pending, true));
        assertEquals("payment", text(observer.basicGet(done, true).getBody()));
    }

    private void publish(String queue, String body) throws IOException {
        channel.basicPublish("", queue, MessageProperties.PERSISTENT_TEXT_PLAIN, bytes(body));
    }
}
